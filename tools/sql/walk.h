/* The passes of one plan over a table. A join starts a pass for each row of its other side, so a range that
 * is asked for again is not fetched again. One pass is under way at a time. */
#pragma once

#include "tools/sql/fetch.h"
#include "tools/sql/plan.h"

typedef struct Walk Walk;

/* Takes over `plan`. `table` has every column but the key, and what it points to must outlive the walk. */
Walk *walk_new(Plan plan, const Fetcher *table);
void walk_free(Walk *walk);

/* Each goes to a row, or to the end. `arguments` are those of xFilter. */
bool walk_start(Walk *walk, sqlite3_value **arguments, GError **error);
bool walk_next(Walk *walk, GError **error);

bool walk_has_ended(const Walk *walk);

/* Answers xColumn for the current row. */
bool walk_give(Walk *walk, int column, sqlite3_context *context, GError **error);
