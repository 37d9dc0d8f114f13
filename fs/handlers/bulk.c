#include "fs/handlers/bulk.h"

#include "base/error.h"

bool find_in_column(Tables *tables, Access *access, const char *text, RowPath *path, GError **error)
{
    return access_check(access, &(RowPath){ROOT_TABLE, TABLE_COLUMN, ""}, X_OK, error) &&
           row_path_parse(tables, text ? text : "", path, error) &&
           (path->column != TABLE_COLUMN || error_set(error, EINVAL, "the request names no column"));
}

const NamedHandler bulk_handlers[] = {
    {"select", handle_select}, {"delete", handle_delete}, {"move", handle_move}, {0}};
