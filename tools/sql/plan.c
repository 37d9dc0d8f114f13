#include "tools/sql/plan.h"

#include "tools/sql/engine.h"

#include <string.h>

/* Only their order matters: a key, a probe, a range, everything. */
enum { ALL_ROWS = 1000000, ROWS_PER_PROBE = 10, SHRINK_PER_BOUND = 16, COST_PER_START = 10 };

static bool has_collation(sqlite3_index_info *info, int constraint, const char *name)
{
    return g_ascii_strcasecmp(sqlite3_vtab_collation(info, constraint), name) == 0;
}

static bool is_exact_equality(sqlite3_index_info *info, int constraint)
{
    return info->aConstraint[constraint].op == SQLITE_INDEX_CONSTRAINT_EQ &&
           (has_collation(info, constraint, "BINARY") || has_collation(info, constraint, CELL_COLLATION) ||
            has_collation(info, constraint, KEY_COLLATION));
}

static bool find_bound(sqlite3_index_info *info, int constraint, BoundKind *kind)
{
    switch (info->aConstraint[constraint].op) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
        *kind = BOUND_EQUAL;
        return is_exact_equality(info, constraint);
    case SQLITE_INDEX_CONSTRAINT_GLOB:
        *kind = BOUND_GLOB;
        return true;
    case SQLITE_INDEX_CONSTRAINT_LIKE:
        *kind = BOUND_LIKE;
        return true;
    case SQLITE_INDEX_CONSTRAINT_GE:
        *kind = BOUND_AT_LEAST;
        break;
    case SQLITE_INDEX_CONSTRAINT_GT:
        *kind = BOUND_ABOVE;
        break;
    case SQLITE_INDEX_CONSTRAINT_LE:
        *kind = BOUND_AT_MOST;
        break;
    case SQLITE_INDEX_CONSTRAINT_LT:
        *kind = BOUND_BELOW;
        break;
    default:
        return false;
    }
    return has_collation(info, constraint, KEY_COLLATION);
}

static bool rejects_null(int operation)
{
    static const char operations[] = {SQLITE_INDEX_CONSTRAINT_EQ,     SQLITE_INDEX_CONSTRAINT_NE,
                                      SQLITE_INDEX_CONSTRAINT_GE,     SQLITE_INDEX_CONSTRAINT_GT,
                                      SQLITE_INDEX_CONSTRAINT_LE,     SQLITE_INDEX_CONSTRAINT_LT,
                                      SQLITE_INDEX_CONSTRAINT_GLOB,   SQLITE_INDEX_CONSTRAINT_LIKE,
                                      SQLITE_INDEX_CONSTRAINT_REGEXP, SQLITE_INDEX_CONSTRAINT_ISNOTNULL};
    return memchr(operations, operation, sizeof operations) != NULL;
}

static bool is_join(sqlite3_index_info *info, int constraint)
{
    sqlite3_value *constant;
    return is_exact_equality(info, constraint) && !sqlite3_vtab_in(info, constraint, -1) &&
           sqlite3_vtab_rhs_value(info, constraint, &constant) != SQLITE_OK;
}

/* SQLite also offers conditions that need not hold, such as those of a LEFT JOIN on its left table. It finds
 * that out only for a plan that takes them as arguments, so each that a plan relies on must be taken. */
static int take(sqlite3_index_info *info, int constraint, int *arguments)
{
    info->aConstraintUsage[constraint].argvIndex = *arguments + 1;
    return (*arguments)++;
}

/* With these operators, SQLite 3.40 overlooks even that. */
static bool may_be_for_match_only(int operation)
{
    return operation == SQLITE_INDEX_CONSTRAINT_NE || operation == SQLITE_INDEX_CONSTRAINT_ISNOTNULL ||
           operation == SQLITE_INDEX_CONSTRAINT_GLOB || operation == SQLITE_INDEX_CONSTRAINT_LIKE ||
           operation == SQLITE_INDEX_CONSTRAINT_REGEXP;
}

Plan plan_choose(sqlite3_index_info *info, bool has_outer_join)
{
    Plan plan = {info->colUsed, true, g_array_new(false, false, sizeof(BoundKind)), NO_PROBE, 0};
    int join = -1, not_null = -1, arguments = 0;
    int64_t rows = ALL_ROWS;
    for (int i = 0; i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        BoundKind kind;
        if (!constraint->usable || (has_outer_join && may_be_for_match_only(constraint->op)))
            continue;
        if (constraint->iColumn > KEY_COLUMN) {
            /* Taking an IN would cost a pass for each of its values. */
            if (not_null < 0 && rejects_null(constraint->op) && !sqlite3_vtab_in(info, i, -1))
                not_null = i;
            join = join < 0 && is_join(info, i) ? i : join;
        } else if (constraint->iColumn == KEY_COLUMN && find_bound(info, i, &kind)) {
            int argument = take(info, i, &arguments);
            g_array_append_val(plan.kinds, kind);
            rows = kind == BOUND_EQUAL ? 1 : MAX(rows / SHRINK_PER_BOUND, MIN(rows, 2 * ROWS_PER_PROBE));
            if (kind == BOUND_EQUAL) {
                plan.probe_column = KEY_COLUMN;
                plan.probe_argument = argument;
            }
        }
    }
    if (plan.probe_column == NO_PROBE && join >= 0) {
        plan.probe_column = info->aConstraint[join].iColumn;
        plan.probe_argument = take(info, join, &arguments);
        rows = ROWS_PER_PROBE;
    } else if (not_null >= 0) {
        take(info, not_null, &arguments);
    }
    plan.all_rows = not_null < 0;
    info->estimatedRows = rows;
    info->estimatedCost = (double)(rows + COST_PER_START);
    info->orderByConsumed =
        info->nOrderBy == 1 && info->aOrderBy[0].iColumn == KEY_COLUMN && !info->aOrderBy[0].desc;
    return plan;
}

void plan_clear(Plan *plan)
{
    g_array_unref(plan->kinds);
}

bool plan_uses(const Plan *plan, int column)
{
    enum { LAST_BIT = 63 }; /* stands for all further columns */
    return plan->used >> MIN(column, LAST_BIT) & 1;
}

/* A number gives no bound: it equals the keys 7 and 007 alike. */
Bounds plan_bounds(const Plan *plan, sqlite3_value **arguments)
{
    Bounds bounds = {0};
    for (size_t i = 0; i < plan->kinds->len; i++) {
        int type = sqlite3_value_type(arguments[i]);
        const char *text = type == SQLITE_TEXT ? (const char *)sqlite3_value_text(arguments[i]) : NULL;
        if (type == SQLITE_NULL)
            bounds_narrow(&bounds, BOUND_BELOW, "");
        else if (text && strlen(text) == (size_t)sqlite3_value_bytes(arguments[i]))
            bounds_narrow(&bounds, g_array_index(plan->kinds, BoundKind, i), text);
    }
    return bounds;
}
