#include "tools/sql/walk.h"

#include "base/error.h"
#include "tools/sql/stash.h"

#include <string.h>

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
    Stash *stash; /* NULL, or all of `long_bounds` */
    bool is_in_stash;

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
    g_clear_pointer(&walk->stash, stash_free);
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
    if (walk->is_in_stash)
        return stash_next(walk->stash, &walk->row, error);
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
    if (cell->is_large &&
        !(*large = fetcher_get_cell(&walk->fetcher, walk->places[column], walk->key, error)))
        return false;
    *bytes = cell->is_large ? slice_of_bytes(*large) : cell->bytes;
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
    walk->is_in_stash = false;
    if (walk->is_whole && bounds_equal(bounds, &walk->bounds)) {
        walk->unread = reader_of(slice_of_bytes(walk->page));
        return true;
    }
    bounds_copy(&walk->bounds, bounds);
    walk->fetcher.rows = 0;
    bool is_fetched = fetch_page(walk, bounds_range(bounds).start, error);
    walk->is_whole = is_fetched && !walk->next;
    return is_fetched;
}

static bool fill_stash(Walk *walk, GError **error)
{
    g_autoptr(Stash) stash = stash_new(error);
    if (!stash || !start_fetching(walk, &walk->long_bounds, error))
        return false;
    for (int column = walk->plan.probe_column; walk_next(walk, error);) {
        g_autoptr(GBytes) large = NULL;
        Slice probe = {0};
        if (walk_has_ended(walk))
            return stash_seal(stash, error) && (walk->stash = g_steal_pointer(&stash));
        if ((column != NO_PROBE && !read_column(walk, column, &probe, &large, error)) ||
            !stash_add(stash, walk->row, probe, column == KEY_COLUMN, error))
            break;
    }
    return false;
}

bool walk_start(Walk *walk, sqlite3_value **arguments, GError **error)
{
    if (!walk->columns)
        choose_columns(walk);
    g_auto(Bounds) bounds = plan_bounds(&walk->plan, arguments);
    if (walk->has_long_bounds && bounds_equal(&bounds, &walk->long_bounds)) {
        if (!walk->stash && !fill_stash(walk, error))
            return false;
        walk->is_in_stash = true;
        bool has_probe = walk->plan.probe_column != NO_PROBE;
        return stash_find(walk->stash, has_probe ? arguments[walk->plan.probe_argument] : NULL, error) &&
               walk_next(walk, error);
    }
    if (!start_fetching(walk, &bounds, error))
        return false;
    if (!walk->is_whole) {
        bounds_copy(&walk->long_bounds, &bounds);
        walk->has_long_bounds = true;
        g_clear_pointer(&walk->stash, stash_free);
    }
    return walk_next(walk, error);
}
