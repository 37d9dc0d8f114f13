/* How one use of a table in a query is read: what of its conditions the regions can take. SQLite still checks
 * every condition itself, so a plan may give too many rows. */
#pragma once

#include "tools/sql/bounds.h"

#include <sqlite3.h>
#include <stdint.h>

enum { KEY_COLUMN = 0, NO_PROBE = -1 };

typedef struct {
    uint64_t used; /* as SQLite's colUsed */
    bool all_rows; /* no condition rules out a row that has none of the used columns */
    GArray *kinds; /* a BoundKind for each of the first arguments */
    /* The column that a join compares for equality, and the argument that has the other side. */
    int probe_column, probe_argument;
} Plan;

/* Answers xBestIndex, for a query that may have an outer join or has none. The caller clears the plan. */
Plan plan_choose(sqlite3_index_info *info, bool has_outer_join);
void plan_clear(Plan *plan);

bool plan_uses(const Plan *plan, int column);

/* `arguments` are those of xFilter. The caller clears the result. */
Bounds plan_bounds(const Plan *plan, sqlite3_value **arguments);
