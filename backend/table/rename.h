/* Renaming inside a table, from any column to any other. */
#pragma once

#include "table/names.h"

/* Atomic, also across a crash. `flags` are renameat2()'s RENAME_NOREPLACE and RENAME_EXCHANGE.
 * With `keep`, a replaced file stays until row_release(). While a directory moves, calls that reach its
 * regions wait.
 *
 * Errors: those of rename(). EXDEV between tables, and past RENAME_ROWS_MAX rows. */
bool row_rename(Tables *tables, const RowName *from, const RowName *to, unsigned flags, bool keep,
                GError **error);

/* Renames from[i] to to[i], all in one atomic change. No two pairs may be in the same column of the table,
 * and no name is replaced. Errors: as above. */
bool rows_rename(Tables *tables, const RowName *from, const RowName *to, size_t count, GError **error);
