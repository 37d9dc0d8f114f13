#include "tools/sql/walk.h"

#include "base/error.h"
#include "tools/sql/stash.h"

#include <string.h>

/* Each look-up of a key pays for copying a few rows. So a join soon stops asking for a small table, or for a
 * large one that it goes through in order, and is little slower where the copy is of no use. */
enum { ROWS_PER_LOOK_UP = 8, ROWS_PER_COPY = 512 };

/* The rows of a range, as far as they have been fetched. */
typedef struct {
    Bounds rest;
    bool is_complete;
    Stash *stash; /* NULL until it has any */
} Copy;

static void copy_clear(Copy *copy)
{
    bounds_clear(&copy->rest);
    g_clear_pointer(&copy->stash, stash_free);
    copy->is_complete = false;
}

struct Walk {
    Plan plan;
    Fetcher table;

    /* SQLite asks for many plans and runs few, so the first pass makes these three. */
    Fetcher fetcher;
    GPtrArray *columns; /* those that the plan uses */
    size_t *places;     /* by SQLite's number of a column: its index among them */

    Bounds bounds;
    GBytes *page;
    bool is_whole; /* the page has all of `bounds` */
    Reader unread;
    char *next;

    Bounds long_bounds; /* the last that took more than a page */
    bool has_long_bounds;
    Copy long_copy;

    Copy ahead;      /* of the whole table, for look-ups of keys */
    unsigned credit; /* rows that they have paid for */

    Stash *reading; /* one of those two, or NULL if rows come from the page */

    Slice row; /* empty at the end */
    const char *key;
    PagedCell *cells;
};

Walk *walk_new(Plan plan, const Fetcher *table)
{
    return g_memdup2(&(Walk){.plan = plan, .table = *table}, sizeof(Walk));
}

void walk_free(Walk *walk)
{
    plan_clear(&walk->plan);
    g_clear_pointer(&walk->columns, g_ptr_array_unref);
    g_free(walk->places);
    bounds_clear(&walk->bounds);
    g_bytes_unref(walk->page);
    g_free(walk->next);
    bounds_clear(&walk->long_bounds);
    copy_clear(&walk->long_copy);
    copy_clear(&walk->ahead);
    g_free(walk->cells);
    g_free(walk);
}

static void choose_columns(Walk *walk)
{
    int count = (int)g_strv_length((char **)walk->table.columns);
    walk->columns = g_ptr_array_new_null_terminated(1, NULL, true);
    walk->places = g_new0(size_t, count + 1);
    for (int column = 1; column <= count; column++)
        if (plan_uses(&walk->plan, column)) {
            walk->places[column] = walk->columns->len;
            g_ptr_array_add(walk->columns, (char *)walk->table.columns[column - 1]);
        }
    walk->cells = g_new(PagedCell, walk->columns->len);
    walk->fetcher = walk->table;
    walk->fetcher.columns = (const char *const *)walk->columns->pdata;
    walk->fetcher.all_rows = walk->plan.all_rows;
}

static bool fetch_page(Walk *walk, const char *start, GError **error)
{
    char *next = NULL;
    GBytes *page =
        fetcher_get_page(&walk->fetcher, (KeyRange){start, bounds_range(&walk->bounds).stop}, &next, error);
    g_bytes_unref(walk->page);
    g_free(walk->next);
    walk->page = page;
    walk->next = next;
    walk->unread = reader_of(slice_of_bytes(page));
    return page != NULL;
}

static bool take_row(Walk *walk, GError **error)
{
    if (walk->reading)
        return stash_next(walk->reading, &walk->row, error);
    if (!walk->unread.rest.size && walk->next && !fetch_page(walk, walk->next, error))
        return false;
    walk->row = walk->unread.rest.size ? take_sized(&walk->unread) : (Slice){0};
    return true;
}

bool walk_next(Walk *walk, GError **error)
{
    return take_row(walk, error) &&
           (!walk->row.size ||
            (walk->key = fetcher_decode_row(&walk->fetcher, walk->row, walk->cells, error)));
}

bool walk_has_ended(const Walk *walk)
{
    return !walk->row.size;
}

/* `*large` keeps the bytes of a cell that came apart from its row. */
static bool read_column(Walk *walk, int column, Slice *bytes, GBytes **large, GError **error)
{
    if (column == KEY_COLUMN) {
        *bytes = slice_of(walk->key, strlen(walk->key));
        return true;
    }
    const PagedCell *cell = &walk->cells[walk->places[column]];
    if (cell->mark == CELL_LARGE &&
        !(*large = fetcher_get_cell(&walk->fetcher, walk->places[column], walk->key, error)))
        return false;
    *bytes = cell->mark == CELL_LARGE ? slice_of_bytes(*large) : cell->bytes;
    return true;
}

bool walk_give(Walk *walk, int column, sqlite3_context *context, GError **error)
{
    g_autoptr(GBytes) large = NULL;
    Slice bytes;
    if (column != KEY_COLUMN && !plan_uses(&walk->plan, column))
        return error_set(error, EIO, "SQLite reads a column that it did not ask for");
    if (!read_column(walk, column, &bytes, &large, error))
        return false;
    (column == KEY_COLUMN ? engine_give_text : engine_give_cell)(context, bytes);
    return true;
}

static bool start_fetching(Walk *walk, const Bounds *bounds, GError **error)
{
    walk->reading = NULL;
    if (walk->is_whole && bounds_equal(bounds, &walk->bounds)) {
        walk->unread = reader_of(slice_of_bytes(walk->page));
        return walk_next(walk, error);
    }
    bounds_copy(&walk->bounds, bounds);
    walk->fetcher.rows = 0;
    bool is_fetched = fetch_page(walk, bounds_range(bounds).start, error);
    walk->is_whole = is_fetched && !walk->next;
    return is_fetched && walk_next(walk, error);
}

static bool copy_row(Walk *walk, Stash *stash, Slice row, GError **error)
{
    int column = walk->plan.probe_column;
    g_autoptr(GBytes) large = NULL;
    Slice probe = {0};
    return (walk->key = fetcher_decode_row(&walk->fetcher, row, walk->cells, error)) &&
           (column == NO_PROBE || read_column(walk, column, &probe, &large, error)) &&
           stash_add(stash, row, probe, column == KEY_COLUMN, error);
}

static bool copy_page(Walk *walk, Copy *copy, unsigned rows, GError **error)
{
    if (!copy->stash && !(copy->stash = stash_new(error)))
        return false;
    char *next = NULL;
    walk->fetcher.rows = rows;
    g_autoptr(GBytes) page = fetcher_get_page(&walk->fetcher, bounds_range(&copy->rest), &next, error);
    g_free(copy->rest.start);
    copy->rest.start = next;
    copy->is_complete = !next;
    for (Reader in = reader_of(slice_of_bytes(page)); in.rest.size;)
        if (!copy_row(walk, copy->stash, take_sized(&in), error))
            return false;
    return page != NULL;
}

static bool start_in_copy(Walk *walk, const Copy *copy, sqlite3_value *probe, GError **error)
{
    walk->reading = copy->stash;
    return stash_find(copy->stash, probe, error) && walk_next(walk, error);
}

static bool look_up(Walk *walk, const Bounds *bounds, sqlite3_value *key, GError **error)
{
    Copy *ahead = &walk->ahead;
    if (ahead->is_complete ||
        (ahead->stash && key_compare((const char *)sqlite3_value_text(key), ahead->rest.start) < 0))
        return start_in_copy(walk, ahead, key, error);
    if ((walk->credit += ROWS_PER_LOOK_UP) >= ROWS_PER_COPY) {
        walk->credit = 0;
        if (!copy_page(walk, ahead, ROWS_PER_COPY, error))
            return false;
    }
    return start_fetching(walk, bounds, error);
}

bool walk_start(Walk *walk, sqlite3_value **arguments, GError **error)
{
    if (!walk->columns)
        choose_columns(walk);
    g_auto(Bounds) bounds = plan_bounds(&walk->plan, arguments);
    sqlite3_value *probe = walk->plan.probe_column == NO_PROBE ? NULL : arguments[walk->plan.probe_argument];
    if (probe && sqlite3_value_type(probe) == SQLITE_NULL) {
        walk->row = (Slice){0};
        return true;
    }
    if (walk->plan.probe_column == KEY_COLUMN && sqlite3_value_type(probe) == SQLITE_TEXT)
        return look_up(walk, &bounds, probe, error);
    if (walk->has_long_bounds && bounds_equal(&bounds, &walk->long_bounds)) {
        while (!walk->long_copy.is_complete)
            if (!copy_page(walk, &walk->long_copy, PAGE_ROWS_MAX, error))
                return false;
        return start_in_copy(walk, &walk->long_copy, probe, error);
    }
    if (!start_fetching(walk, &bounds, error))
        return false;
    if (!walk->is_whole) {
        walk->has_long_bounds = true;
        bounds_copy(&walk->long_bounds, &bounds);
        copy_clear(&walk->long_copy);
        bounds_copy(&walk->long_copy.rest, &bounds);
    }
    return true;
}
