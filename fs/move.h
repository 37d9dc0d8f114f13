/* Renaming a key in several columns at once, behind the kernel's back. */
#pragma once

#include "fs/services.h"

/* Atomic, also across a crash. Files that are open follow. `columns` holds uint32_t ids, and in each `from`
 * and the directory above `to` must exist. Permission is not checked.
 * The caller then tells the kernel of `to`, as fs/notice.h says.
 * Errors: those of rows_rename(). Locking: as for fs/notice.h. */
bool move_rows(const Services *services, uint32_t table, const GArray *columns, const char *from,
               const char *to, GError **error);
