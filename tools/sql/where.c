/* A window holds the cells from some key on, and those of that key's ancestors. A subtree is one range, so it
 * then holds the ancestors of every key that lies in it. */
#include "tools/sql/where.h"

#include "base/error.h"
#include "tools/sql/fetch.h"
#include "tools/sql/predicate.h"

#include <string.h>

struct Where {
    Predicate *predicate;
    char *table;
    GStrv columns; /* those that the condition reads */
    size_t count;
    Fetcher fetcher;

    char *start, *next; /* of the window; NULL before the first, and if it reaches the table's end */
    GBytes *page;
    GHashTable *rows;  /* from a key in `page` to its PagedCells */
    Slice *values;     /* the key, then every column of the table */
    size_t *positions; /* of `columns` in `values` */

    char *hidden, *doubt;
};

static bool bind_columns(Where *where, Client *client, GError **error)
{
    g_auto(GStrv) stored = fetch_names(client, where->table, error);
    if (!stored)
        return false;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "key");
    for (char **name = stored; *name; name++)
        if (g_ascii_strcasecmp(*name, "key") != 0)
            g_strv_builder_add(builder, *name);
    g_auto(GStrv) all = g_strv_builder_end(builder);
    if (!predicate_bind(where->predicate, (const char *const *)all, error))
        return false;
    where->positions = g_new(size_t, g_strv_length(all));
    for (size_t i = 1; all[i]; i++)
        if (g_strv_contains(predicate_fields(where->predicate), all[i])) {
            g_strv_builder_add(builder, all[i]);
            where->positions[where->count++] = i;
        }
    where->columns = g_strv_builder_end(builder);
    where->values = g_new0(Slice, g_strv_length(all));
    return true;
}

Where *where_open(Client *client, const char *table, const char *condition, GError **error)
{
    g_autoptr(Where) where = g_new0(Where, 1);
    where->table = g_strdup(table);
    where->rows = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    if (!(where->predicate = predicate_new_for_rows(condition, error)) || !bind_columns(where, client, error))
        return NULL;
    where->fetcher = (Fetcher){client, where->table, (const char *const *)where->columns, .ancestors = true};
    return g_steal_pointer(&where);
}

static void close_window(Where *where)
{
    g_hash_table_remove_all(where->rows);
    g_clear_pointer(&where->page, g_bytes_unref);
    g_clear_pointer(&where->start, g_free);
    g_clear_pointer(&where->next, g_free);
}

void where_free(Where *where)
{
    close_window(where);
    g_hash_table_unref(where->rows);
    g_clear_pointer(&where->predicate, predicate_free);
    g_free(where->table);
    g_strfreev(where->columns);
    g_free(where->positions);
    g_free(where->values);
    g_free(where->hidden);
    g_free(where->doubt);
    g_free(where);
}

static bool move_window(Where *where, const char *key, GError **error)
{
    bool is_behind = where->start && key_compare(key, where->start) < 0;
    if (where->start && !is_behind && (!where->next || key_compare(key, where->next) < 0))
        return true;
    if (is_behind)
        where->fetcher.rows = 0; /* keys out of order would waste large pages */
    close_window(where);
    if (!(where->page = fetcher_get_page(&where->fetcher, (KeyRange){key, ""}, &where->next, error)))
        return false;
    for (Reader in = reader_of(slice_of_bytes(where->page)); in.rest.size;) {
        g_autofree PagedCell *cells = g_new(PagedCell, where->count);
        const char *found = fetcher_decode_row(&where->fetcher, take_sized(&in), cells, error);
        if (!found)
            return false;
        g_hash_table_insert(where->rows, (char *)found, g_steal_pointer(&cells));
    }
    where->start = g_strdup(key);
    return true;
}

/* Fills in the values that are still missing from the row at `key`. `large` keeps their bytes. */
static bool inherit(Where *where, const char *key, GPtrArray *large, bool *is_hidden, GError **error)
{
    const PagedCell *cells = g_hash_table_lookup(where->rows, key);
    for (size_t i = 0; cells && i < where->count; i++) {
        Slice *value = &where->values[where->positions[i]];
        if (value->data || cells[i].mark == CELL_MISSING)
            continue;
        *is_hidden |= cells[i].mark == CELL_HIDDEN;
        if (cells[i].mark == CELL_HIDDEN && !where->hidden)
            where->hidden = g_strjoin("/", where->table, where->columns[i], key, NULL);
        GBytes *bytes = cells[i].mark == CELL_LARGE ? fetcher_get_cell(&where->fetcher, i, key, error) : NULL;
        if (cells[i].mark == CELL_LARGE && !bytes)
            return false;
        if (bytes)
            g_ptr_array_add(large, bytes);
        Slice found = bytes ? slice_of_bytes(bytes) : cells[i].bytes;
        *value = found.size ? found : slice_of("", 0);
    }
    return true;
}

static bool test(Where *where, const char *key, bool *holds, GError **error)
{
    if (!predicate_test(where->predicate, where->values, holds, error)) {
        g_prefix_error(error, "in the condition, at %s: ", key);
        return false;
    }
    const char *text = predicate_first_non_number(where->predicate);
    if (text && !where->doubt)
        where->doubt = g_strdup_printf(
            "at %s, \"%s\" is no number; such cells count as NULL where they are compared with one", key,
            text);
    return true;
}

bool where_holds(Where *where, const char *key, bool *holds, GError **error)
{
    g_autoptr(GPtrArray) large = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    if (where->count && !move_window(where, key, error))
        return false;
    where->values[0] = slice_of(key, strlen(key));
    for (size_t i = 0; i < where->count; i++)
        where->values[where->positions[i]] = (Slice){0};
    bool is_hidden = false;
    g_autofree char *ancestor = g_strdup(key);
    for (char *end = ancestor + strlen(ancestor); end; end = strrchr(ancestor, '/')) {
        *end = '\0';
        if (!inherit(where, ancestor, large, &is_hidden, error))
            return false;
    }
    *holds = false;
    return is_hidden || test(where, key, holds, error);
}

const char *where_first_hidden(const Where *where)
{
    return where->hidden;
}

const char *where_doubt(const Where *where)
{
    return where->doubt;
}
