/* SQLite, set up so that a statement can only read the virtual tables that it is given.
 * One thread uses a connection at a time. */
#pragma once

#include "tools/sql/value.h"

#include <sqlite3.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close_v2)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

#define KEY_COLLATION "key_order"

/* It orders as BINARY does. With that, SQLite would put 7 for the cell 007 throughout a condition that has
 * "column = 7" in it, also in "column LIKE '0%'". */
#define CELL_COLLATION "cell_order"

/* With the functions of docs/sql.md, and those collations. */
sqlite3 *engine_open(GError **error);

/* For an authorizer of the caller's own to end with. */
int engine_authorize(void *data, int action, const char *first, const char *second, const char *database,
                     const char *view);

/* `sql` is from dialect_translate(). Errors: EINVAL unless it is exactly one SELECT. */
sqlite3_stmt *engine_prepare(sqlite3 *db, const char *sql, GError **error);

/* Sets `error` from the connection's last failure, and returns false. */
bool engine_fail(sqlite3 *db, GError **error);

/* Declares a virtual table with the columns `names`, whose values come from engine_give_cell(). `key` is the
 * index of the one that holds keys, or -1. Returns SQLite's status. */
int engine_declare(sqlite3 *db, const char *const *names, int key, bool is_primary);

/* Each copies the bytes. */
void engine_give_cell(sqlite3_context *context, Slice cell);
void engine_give_text(sqlite3_context *context, Slice text);
int engine_bind_cell(sqlite3_stmt *statement, int parameter, Slice cell);

/* Borrowed until the statement's next step. */
SqlValue engine_column(sqlite3_stmt *statement, int column);
