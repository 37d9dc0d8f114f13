/* --where: a SQL condition over `key` and the columns of a table, such as "meta:age > 60".
 *
 * A row with no cell in a column takes that of its nearest ancestor key. Only the columns that the condition
 * names are read. One thread uses a Where at a time. */
#pragma once

#include "tools/client.h"

typedef struct Where Where;

/* Borrows `client`, and makes calls on it here and in where_holds(). So to test keys from inside an
 * ItemHandler, give it a connection of its own.
 * Errors: EINVAL for a malformed condition or an unknown column; ENOENT or EACCES for the table. */
Where *where_open(Client *client, const char *table, const char *condition, GError **error);
void where_free(Where *where);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Where, where_free)

/* `key` need not exist in any column. Keys may come in any order, but cells are fetched a page at a time, so
 * key order is much the fastest. The condition does not hold where it needs a cell that the caller may not
 * read. Errors: those of client_call() and predicate_test(); EFBIG for a cell past SQL_CELL_BYTES_MAX; EACCES
 * for a column that the caller may not list. */
bool where_holds(Where *where, const char *key, bool *holds, GError **error);

/* Each is borrowed, and NULL if there has been none: the first cell or directory (TABLE/COLUMN/KEY) that was
 * needed and is closed to the caller; a warning about the first text that was compared with a number. */
const char *where_first_hidden(const Where *where);
const char *where_doubt(const Where *where);
