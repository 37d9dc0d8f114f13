#include "fs/handlers/sql_cells.h"

#include "base/error.h"
#include "fs/handlers/sql.h"
#include "fs/handlers/steady_read.h"
#include "registry/search.h"

#include <string.h>
#include <sys/stat.h>

#define OVERALL_SCORE "score"

static bool is_registry(const Cells *cells)
{
    return cells->schema->id == REGISTRY_TABLE;
}

/* Any search catches up with the records, and tells the weights in force. */
static bool consult_registry(Cells *cells, GError **error)
{
    g_autoptr(Results) results = registry_search(cells->services->registry, cells->caller, "limit:1", error);
    if (results)
        cells->weights = results_weights(results);
    return results != NULL;
}

bool cells_open(Cells *cells, const Call *call, GError **error)
{
    Tables *tables = call->services->tables;
    *cells = (Cells){.services = call->services,
                     .caller = call->caller,
                     .access = access_new(tables, call->caller),
                     .listable = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    g_autofree char *name = json_exact_get(json_object_get(call->request, "table"));
    return access_check(cells->access, &(RowPath){ROOT_TABLE, TABLE_COLUMN, ""}, X_OK, error) &&
           (cells->schema = tables_schema_named(tables, name ? name : "", error)) &&
           access_check(cells->access, &(RowPath){cells->schema->id, TABLE_COLUMN, ""}, R_OK | X_OK, error) &&
           (!is_registry(cells) || consult_registry(cells, error));
}

void cells_clear(Cells *cells)
{
    g_clear_pointer(&cells->access, access_free);
    g_clear_pointer(&cells->schema, schema_unref);
    g_clear_pointer(&cells->listable, g_hash_table_unref);
}

/* Columns */

bool cells_show_column(const Cells *cells, const Column *column)
{
    return is_registry(cells) ? column->id == DESCRIPTION_COLUMN : *column->name != '.';
}

GStrv cells_column_names(const Cells *cells)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    if (!is_registry(cells)) {
        for (size_t i = 0; i < cells->schema->columns->len; i++) {
            const Column *column = &g_array_index(cells->schema->columns, Column, i);
            if (cells_show_column(cells, column))
                g_strv_builder_add(names, column->name);
        }
        return g_strv_builder_end(names);
    }
    g_strv_builder_add(names, "description");
    for (Standard standard = 0; standard < STANDARD_COUNT; standard++) {
        g_autofree char *name = g_strconcat("description:", standard_names[standard], NULL);
        g_strv_builder_add(names, name);
    }
    g_strv_builder_add(names, OVERALL_SCORE);
    return g_strv_builder_end(names);
}

bool cells_find_column(const Cells *cells, const json_t *name, CellColumn *column, GError **error)
{
    g_autofree char *text = json_is_string(name) ? json_exact_get(name) : g_strdup("");
    g_auto(GStrv) computed = is_registry(cells) ? cells_column_names(cells) : NULL;
    for (int i = 0; computed && computed[i]; i++)
        if (g_str_equal(computed[i], text)) {
            *column = (CellColumn){DESCRIPTION_COLUMN, NO_SCORE + i};
            return true;
        }
    const Column *stored = computed ? NULL : schema_column_named(cells->schema, text);
    if (!stored)
        return error_set(error, ENOENT, "the table \"%s\" has no column \"%s\"", cells->schema->name, text);
    *column = (CellColumn){stored->id, NO_SCORE};
    return true;
}

/* Permission */

/* Takes a refusal, or a row that has gone, for an answer. */
static bool decide(GError **cause, bool *may, GError **error)
{
    int code = error_code(*cause);
    *may = !code;
    return !code || code == EACCES || code == ENOENT || error_move(error, cause);
}

bool cells_may_list(Cells *cells, uint32_t column, const char *directory, bool *may, GError **error)
{
    g_autofree char *name = g_strdup_printf("%u/%s", column, directory);
    void *known;
    if (g_hash_table_lookup_extended(cells->listable, name, NULL, &known)) {
        *may = known != NULL;
        return true;
    }
    g_autofree char *parent = key_parent(directory);
    g_autoptr(GError) cause = NULL;
    *may = true;
    if (*directory && !cells_may_list(cells, column, parent, may, error))
        return false;
    if (*may &&
        !access_check(cells->access, &(RowPath){cells->schema->id, column, directory}, R_OK | X_OK, &cause) &&
        !decide(&cause, may, error))
        return false;
    g_hash_table_insert(cells->listable, g_steal_pointer(&name), GINT_TO_POINTER(*may));
    return true;
}

static bool is_cell(const Row *row)
{
    return S_ISREG(row->entry->mode) && !g_str_has_suffix(row->key, UNFINISHED_UPLOAD);
}

bool cells_may_read(Cells *cells, uint32_t column, const Row *row, bool *may, GError **error)
{
    *may = is_cell(row);
    if (!*may || cells->caller->uid == 0)
        return true;
    g_autofree char *directory = key_parent(row->key);
    if (!cells_may_list(cells, column, directory, may, error))
        return false;
    if (!*may)
        return true;
    g_autoptr(GError) cause = NULL;
    if (is_registry(cells))
        registry_check_read(cells->services->registry, cells->access, row->key, &cause);
    else
        access_check_entry(cells->access, &(RowPath){cells->schema->id, column, row->key}, row->entry, R_OK,
                           &cause);
    return decide(&cause, may, error);
}

bool cells_is_withheld(Cells *cells, uint32_t column, const Row *row, bool *is_withheld, GError **error)
{
    g_autofree char *parent = key_parent(row->key);
    bool is_named, is_open = !is_cell(row);
    if (!cells_may_list(cells, column, parent, &is_named, error) ||
        (S_ISDIR(row->entry->mode) && !cells_may_list(cells, column, row->key, &is_open, error)))
        return false;
    *is_withheld = is_named && !is_open;
    return true;
}

/* Reading */

bool cells_find(Cells *cells, uint32_t column, const char *key, FoundCell **row, GError **error)
{
    g_autoptr(GError) cause = NULL;
    Entry *entry =
        row_get(cells->services->tables, &(RowRef){.path = {cells->schema->id, column, key}}, &cause);
    *row = entry ? g_memdup2(&(Row){g_strdup(key), entry}, sizeof(Row)) : NULL;
    return entry || error_code(cause) == ENOENT || error_move(error, &cause);
}

static bool read_score(Cells *cells, int score, const char *id, GBytes **bytes, GError **error)
{
    g_autoptr(GError) cause = NULL;
    Quality quality;
    if (!registry_scores(cells->services->registry, cells->access, id, &quality, &cause))
        return error_code(cause) == ENOENT || error_move(error, &cause);
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(text, sizeof text, "%.12g",
                    score == STANDARD_COUNT ? weights_overall(&cells->weights, &quality)
                                            : quality.score[score]);
    *bytes = g_bytes_new(text, strlen(text));
    return true;
}

bool cells_read(Cells *cells, CellColumn column, const Row *row, uint64_t most, GBytes **bytes,
                GError **error)
{
    *bytes = NULL;
    return column.score != NO_SCORE ? read_score(cells, column.score, row->key, bytes, error)
                                    : read_steadily(cells->services->tables, cells->access,
                                                    &(RowPath){cells->schema->id, column.stored, row->key},
                                                    row->entry, most, bytes, error);
}
