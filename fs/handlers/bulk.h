/* The daemon's side of the commands that choose, delete and move rows. */
#pragma once

#include "fs/control.h"

json_t *handle_select(Call *call, GError **error);
json_t *handle_delete(Call *call, GError **error);
json_t *handle_move(Call *call, GError **error);

/* Parses TABLE/COLUMN[/KEY], from which `path` borrows its key. `text` may be NULL.
 * Errors: EINVAL, ENOENT, EACCES. */
bool find_in_column(Tables *tables, Access *access, const char *text, RowPath *path, GError **error);
