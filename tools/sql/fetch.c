#include "tools/sql/fetch.h"

#include <string.h>

enum { FIRST_PAGE_ROWS = 64 };

GStrv fetch_names(Client *client, const char *table, GError **error)
{
    g_autoptr(json_t) request = json_pack("{s:o*}", "table", table ? json_exact(table) : NULL);
    g_autoptr(json_t) result = client_call(client, "sql-names", request, (Slice){0}, NULL, NULL, error);
    if (!result)
        return NULL;
    GStrv names = g_new0(char *, json_array_size(result) + 1);
    for (size_t i = 0; i < json_array_size(result); i++)
        names[i] = json_exact_get(json_array_get(result, i));
    return names;
}

static bool append_bytes(G_GNUC_UNUSED const json_t *item, Slice blob, void *bytes,
                         G_GNUC_UNUSED GError **error)
{
    put_raw(bytes, blob);
    return true;
}

static GBytes *fetch(const Fetcher *fetcher, const char *call, json_t *request, char **next, GError **error)
{
    json_object_set_new(request, "table", json_exact(fetcher->table));
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    g_autoptr(json_t) result =
        client_call(fetcher->client, call, request, (Slice){0}, append_bytes, bytes, error);
    if (next)
        *next = json_exact_get(json_object_get(result, "next"));
    return result ? g_byte_array_free_to_bytes(g_steal_pointer(&bytes)) : NULL;
}

GBytes *fetcher_get_page(Fetcher *fetcher, KeyRange range, char **next, GError **error)
{
    unsigned rows = MAX(fetcher->rows, FIRST_PAGE_ROWS);
    fetcher->rows = MIN(rows * 4, PAGE_ROWS_MAX);
    json_t *columns = json_array();
    for (const char *const *name = fetcher->columns; *name; name++)
        json_array_append_new(columns, json_exact(*name));
    g_autoptr(json_t) request = json_pack(
        "{s:o, s:o, s:o, s:i, s:b, s:b}", "columns", columns, "start", json_exact(range.start), "stop",
        json_exact(range.stop), "rows", rows, "all_rows", fetcher->all_rows, "ancestors", fetcher->ancestors);
    if (fetcher->deadline)
        json_object_set_new(request, "microseconds",
                            json_integer(fetcher->deadline - g_get_monotonic_time()));
    return fetch(fetcher, "sql-page", request, next, error);
}

GBytes *fetcher_get_cell(const Fetcher *fetcher, size_t column, const char *key, GError **error)
{
    g_autoptr(json_t) request =
        json_pack("{s:o, s:o}", "column", json_exact(fetcher->columns[column]), "key", json_exact(key));
    return fetch(fetcher, "sql-cell", request, NULL, error);
}

const char *fetcher_decode_row(const Fetcher *fetcher, Slice row, PagedCell *cells, GError **error)
{
    Reader in = reader_of(row);
    Slice key = take_raw(&in, row.size ? strnlen((const char *)row.data, row.size) + 1 : 1);
    for (size_t i = 0; fetcher->columns[i]; i++) {
        uint64_t tag = take_varint(&in);
        cells[i] = (PagedCell){MIN(tag, CELL_PRESENT), take_raw(&in, tag - MIN(tag, CELL_PRESENT))};
    }
    return reader_finish(&in, "row", error) ? (const char *)key.data : NULL;
}
