/* The daemon's side of tools/load/sink.h.
 *
 * A request has "table", "family", "umask", "qualifiers" (names) and "pre_split" (keys, for a new table), and
 * may have "sync". Its bytes are rows in key order: a key and a zero byte, the number of cells, and for each
 * a qualifier's index and a sized value. With no rows, it checks what can be known without them. The answer
 * lists the refused rows, each as "row" and "cause". */
#include "base/error.h"
#include "fs/control.h"
#include "fs/notice.h"
#include "table/define.h"
#include "table/ingest.h"

#include <string.h>
#include <sys/stat.h>

enum { NOTICES_MAX = 16 }; /* for one batch */

typedef struct {
    Call *call;
    Tables *tables;
    Access *access;
    char *table, *family;
    NewRow directory;
    GPtrArray *keys;
    GArray *columns; /* of LoadedColumn: one for each qualifier, until find_columns() drops the unused */
} Load;

static void column_clear(void *column)
{
    g_free(((LoadedColumn *)column)->cells);
}

static char *text_in(const json_t *value)
{
    char *text = json_exact_get(value);
    return text ? text : g_strdup("");
}

static Load load_of(Call *call)
{
    Load load = {
        .call = call,
        .tables = call->services->tables,
        .access = access_new(call->services->tables, call->caller),
        .table = text_in(json_object_get(call->request, "table")),
        .family = text_in(json_object_get(call->request, "family")),
        .directory = {.mode = ACCESSPERMS,
                      .uid = call->caller->uid,
                      .gid = call->caller->gid,
                      .umask = json_integer_value(json_object_get(call->request, "umask")) & ACCESSPERMS},
        .keys = g_ptr_array_new(),
        .columns = g_array_new(false, true, sizeof(LoadedColumn)),
    };
    g_array_set_clear_func(load.columns, column_clear);
    g_array_set_size(load.columns,
                     MIN(json_array_size(json_object_get(call->request, "qualifiers")), COLUMNS_MAX));
    return load;
}

static void load_clear(Load *load)
{
    access_free(load->access);
    g_free(load->table);
    g_free(load->family);
    g_ptr_array_unref(load->keys);
    g_array_unref(load->columns);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Load, load_clear)

static void take_cell(Load *load, Reader *in)
{
    size_t index = take_varint(in);
    LoadedCell cell = {load->keys->len - 1, take_sized(in)};
    if ((in->failed |= index >= load->columns->len))
        return;
    LoadedColumn *column = &g_array_index(load->columns, LoadedColumn, index);
    size_t count = column->count++;
    if ((count & (count - 1)) == 0) /* it doubles at each power of two */
        column->cells = g_renew(LoadedCell, column->cells, MAX(2 * count, 1));
    in->failed |= count && column->cells[count - 1].row == cell.row;
    column->cells[count] = cell;
}

static bool take_rows(Load *load, GError **error)
{
    Reader in = reader_of(load->call->blob);
    for (const char *previous = ""; in.rest.size && !in.failed;) {
        const char *key = (const char *)in.rest.data;
        take_raw(&in, strnlen(key, in.rest.size) + 1);
        if ((in.failed = in.failed || key_compare(previous, key) >= 0 || !key_validate(key, NULL)))
            break;
        g_ptr_array_add(load->keys, (char *)(previous = key));
        for (size_t count = take_varint(&in); count > 0 && !in.failed; count--)
            take_cell(load, &in);
    }
    return !in.failed || error_set(error, EBADMSG, "the rows of a load are malformed");
}

static bool create_table(const Load *load, GError **error)
{
    const json_t *keys = json_object_get(load->call->request, "pre_split");
    g_autoptr(GPtrArray) cuts = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < MIN(json_array_size(keys), PRE_SPLIT_KEYS_MAX); i++)
        g_ptr_array_add(cuts, text_in(json_array_get(keys, i)));
    g_ptr_array_add(cuts, NULL);
    g_autoptr(GError) cause = NULL;
    if (!table_create(load->tables, load->table, NULL, &load->directory, &cause)) {
        g_autoptr(Schema) rival = tables_schema_named(load->tables, load->table, NULL);
        return rival || error_move(error, &cause);
    }
    load->call->forget_schemas(load->call->data);
    g_autoptr(Schema) schema = tables_schema_named(load->tables, load->table, error);
    return schema && table_pre_split(load->tables, schema->id, (const char *const *)cuts->pdata, error);
}

/* Creates it only for rows to store, so `*schema` may be NULL. */
static bool find_table(const Load *load, Schema **schema, GError **error)
{
    const RowPath root = {ROOT_TABLE, TABLE_COLUMN, ""};
    if (load->call->services->read_only)
        return error_set(error, EROFS, "the mount is read-only");
    if (!access_check(load->access, &root, X_OK, error))
        return false;
    if (!(*schema = tables_schema_named(load->tables, load->table, NULL))) {
        if (!access_check(load->access, &root, W_OK | X_OK, error))
            return false;
        if (!load->keys->len)
            return true;
        if (!create_table(load, error) || !(*schema = tables_schema_named(load->tables, load->table, error)))
            return false;
    }
    if ((*schema)->id < FIRST_USER_TABLE)
        return error_set(error, EPERM, "the registry takes its records from `regionfs import`");
    return access_check(load->access, &(RowPath){(*schema)->id, TABLE_COLUMN, ""}, X_OK, error);
}

/* SQL could not tell apart two qualifiers that differ only in letter case. Returns 0 if there is none. */
static uint32_t column_like(const Schema *schema, const char *name, size_t family_size)
{
    const Column *exact = schema_column_named(schema, name);
    for (size_t i = 0; !exact && i < schema->columns->len; i++) {
        const Column *column = &g_array_index(schema->columns, Column, i);
        if (strncmp(column->name, name, family_size) == 0 && g_ascii_strcasecmp(column->name, name) == 0)
            return column->id;
    }
    return exact ? exact->id : 0;
}

static uint32_t find_column(const Load *load, uint32_t table, const json_t *qualifier, GError **error)
{
    g_autofree char *text = text_in(qualifier);
    g_autofree char *name = g_strconcat(load->family, ":", text, NULL);
    for (;;) {
        g_autoptr(Schema) schema = tables_schema(load->tables, table, error);
        uint32_t id = schema ? column_like(schema, name, strlen(load->family)) : 0;
        if (id || !schema ||
            !access_check(load->access, &(RowPath){table, TABLE_COLUMN, ""}, W_OK | X_OK, error))
            return id;
        g_autoptr(GError) cause = NULL;
        if (!column_create(load->tables, table, name, &load->directory, &cause) &&
            error_code(cause) != EEXIST)
            return error_move(error, &cause);
        load->call->forget_schemas(load->call->data);
    }
}

static bool find_columns(Load *load, uint32_t table, GError **error)
{
    const json_t *qualifiers = json_object_get(load->call->request, "qualifiers");
    g_autoptr(GHashTable) found = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < load->columns->len; i++) {
        LoadedColumn *column = &g_array_index(load->columns, LoadedColumn, i);
        if (!column->cells)
            continue;
        if (!(column->id = find_column(load, table, json_array_get(qualifiers, i), error)))
            return false;
        if (!g_hash_table_add(found, GUINT_TO_POINTER(column->id)))
            return error_set(error, EINVAL, "two qualifiers of a load name one column");
    }
    for (size_t i = load->columns->len; i > 0; i--)
        if (!g_array_index(load->columns, LoadedColumn, i - 1).cells)
            g_array_remove_index(load->columns, i - 1);
    return true;
}

static void note_refusal(void *refusals, size_t row, const char *cause)
{
    json_array_append_new(refusals,
                          json_pack("{s:I,s:o}", "row", (json_int_t)row, "cause", json_exact(cause)));
}

/* Each notice passes over all the kernel's inodes. One for the whole table would cost its images their pages.
 */
static void tell_kernel(const Load *load, uint32_t table)
{
    const char *first = load->keys->pdata[0], *last = load->keys->pdata[load->keys->len - 1];
    g_autofree char *root = key_ancestor(first, key_common_depth(first, last));
    g_autoptr(Schema) schema = tables_schema(load->tables, table, NULL);
    if (load->columns->len > NOTICES_MAX || (schema && schema->columns->len == load->columns->len)) {
        notice_rows_changed(load->call->services, &(RowPath){table, TABLE_COLUMN, root});
        return;
    }
    for (size_t i = 0; i < load->columns->len; i++)
        notice_rows_changed(load->call->services,
                            &(RowPath){table, g_array_index(load->columns, LoadedColumn, i).id, root});
}

static bool store_rows(Load *load, uint32_t table, json_t *refusals, GError **error)
{
    if (!find_columns(load, table, error))
        return false;
    const char *const *keys = (const char *const *)load->keys->pdata;
    Ingestion ingestion = {.table = table,
                           .caller = load->call->caller,
                           .umask = load->directory.umask,
                           .keys = keys,
                           .key_count = load->keys->len,
                           .columns = (const LoadedColumn *)load->columns->data,
                           .column_count = load->columns->len,
                           .refused = note_refusal,
                           .data = refusals};
    bool stored = rows_ingest(load->tables, &ingestion, error);
    tell_kernel(load, table);
    return stored;
}

static json_t *handle_load(Call *call, GError **error)
{
    g_auto(Load) load = load_of(call);
    g_autoptr(Schema) schema = NULL;
    g_autoptr(json_t) refusals = json_array();
    bool is_done = take_rows(&load, error) && find_table(&load, &schema, error) &&
                   (!schema || !load.keys->len || store_rows(&load, schema->id, refusals, error)) &&
                   (!json_is_true(json_object_get(call->request, "sync")) || tables_sync(load.tables, error));
    return is_done ? g_steal_pointer(&refusals) : NULL;
}

const NamedHandler load_handlers[] = {{"load", handle_load}, {0}};
