/* Rows that a join would otherwise fetch again for every row of its other side, kept in a temporary file
 * with an index on the column that it compares. Errors are those of engine_fail(). */
#pragma once

#include "tools/sql/engine.h"

typedef struct Stash Stash;

Stash *stash_new(GError **error);
void stash_free(Stash *stash);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stash, stash_free)

/* `probe` is the key if `is_key`, and else a cell. It ends any reading. */
bool stash_add(Stash *stash, Slice row, Slice probe, bool is_key, GError **error);

/* Starts on the rows whose probe equals `value`, or on all if that is NULL, in the order of adding. */
bool stash_find(Stash *stash, sqlite3_value *value, GError **error);

/* `*row` is empty at the end, and borrowed until the next call. */
bool stash_next(Stash *stash, Slice *row, GError **error);
