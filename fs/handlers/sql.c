/* The daemon's side of `regionfs sql` and --where. */
#include "fs/handlers/sql.h"
#include "base/error.h"
#include "fs/handlers/sql_cells.h"
#include "table/peers.h"

static json_t *name_tables(const Call *call, GError **error)
{
    g_autoptr(Access) access = access_new(call->services->tables, call->caller);
    if (!access_check(access, &(RowPath){ROOT_TABLE, TABLE_COLUMN, ""}, R_OK | X_OK, error))
        return NULL;
    g_autoptr(GPtrArray) schemas = tables_list(call->services->tables);
    json_t *names = json_array();
    for (size_t i = 0; i < schemas->len; i++)
        json_array_append_new(names, json_exact(((const Schema *)schemas->pdata[i])->name));
    return names;
}

static json_t *handle_names(Call *call, GError **error)
{
    if (!peers_catch_up(call->services->tables, error))
        return NULL;
    if (!json_object_get(call->request, "table"))
        return name_tables(call, error);
    g_auto(Cells) cells = {0};
    if (!cells_open(&cells, call, error))
        return NULL;
    g_auto(GStrv) columns = cells_column_names(&cells);
    json_t *names = json_array();
    for (char **name = columns; *name; name++)
        json_array_append_new(names, json_exact(*name));
    return names;
}

static json_t *handle_cell(Call *call, GError **error)
{
    g_autofree char *key = json_exact_get(json_object_get(call->request, "key"));
    g_auto(Cells) cells = {0};
    CellColumn column;
    g_autoptr(FoundCell) cell = NULL;
    g_autoptr(GBytes) bytes = NULL;
    bool may = false;
    bool is_sent = (key || error_set(error, EINVAL, "the request has no key")) && key_validate(key, error) &&
                   cells_open(&cells, call, error) &&
                   cells_find_column(&cells, json_object_get(call->request, "column"), &column, error) &&
                   cells_find(&cells, column.stored, key, &cell, error) &&
                   (!cell || cells_may_read(&cells, column.stored, cell, &may, error)) &&
                   (!may || cells_read(&cells, column, cell, SQL_CELL_BYTES_MAX, &bytes, error)) &&
                   call_send_item(call, NULL, slice_of_bytes(bytes), error);
    return is_sent ? json_null() : NULL;
}

const NamedHandler sql_handlers[] = {
    {"sql-names", handle_names},
    {"sql-page", handle_sql_page},
    {"sql-cell", handle_cell},
    {0},
};
