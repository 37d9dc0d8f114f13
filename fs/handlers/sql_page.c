/* One page of a table's rows, merged from a scan of each column. */
#include "base/error.h"
#include "fs/handlers/sql.h"
#include "fs/handlers/sql_cells.h"

#include <string.h>

#define PAGE_BYTES (2 * MIB)        /* a page ends with the row that takes it past this */
#define INLINE_BYTES_MAX (16 * MIB) /* a row's further cells count as large */
#define SMALL_CELL_BYTES_MAX (64 * KIB)
enum { PAGE_CELLS_MAX = 65536, FIRST_SCAN_ROWS = 16, SCAN_ROWS_MAX = 512, PULSE_MICROSECONDS = 500000 };

/* The scan of one stored column. */
typedef struct {
    uint32_t column;
    GPtrArray *rows;
    size_t position;
    size_t asked;    /* rows, by the last scan */
    const Row *cell; /* at the key being written, or NULL */
    bool is_hidden;  /* there */
} Lane;

typedef struct {
    CellColumn column;
    size_t lane;
} Output;

typedef struct {
    Call *call;
    Cells cells;
    char *start, *stop;
    bool has_ancestors;
    GArray *lanes, *outputs;
    size_t rows_left;
    gint64 deadline, next_pulse;
    GByteArray *out, *row;
} Page;

static void lane_clear(void *lane)
{
    g_clear_pointer(&((Lane *)lane)->rows, g_ptr_array_unref);
}

static void page_clear(Page *page)
{
    cells_clear(&page->cells);
    g_free(page->start);
    g_free(page->stop);
    g_array_unref(page->lanes);
    g_array_unref(page->outputs);
    g_byte_array_unref(page->out);
    g_byte_array_unref(page->row);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Page, page_clear)

static Lane *lane_at(const Page *page, size_t index)
{
    return &g_array_index(page->lanes, Lane, index);
}

static size_t add_lane(Page *page, uint32_t column)
{
    for (size_t i = 0; i < page->lanes->len; i++)
        if (lane_at(page, i)->column == column)
            return i;
    return g_array_append_vals(page->lanes, &(Lane){.column = column}, 1)->len - 1;
}

static bool choose_columns(Page *page, GError **error)
{
    const json_t *names = json_object_get(page->call->request, "columns");
    if (json_array_size(names) > COLUMNS_MAX)
        return error_set(error, E2BIG, "a page has at most %d columns", COLUMNS_MAX);
    for (size_t i = 0; i < json_array_size(names); i++) {
        Output output;
        if (!cells_find_column(&page->cells, json_array_get(names, i), &output.column, error))
            return false;
        output.lane = add_lane(page, output.column.stored);
        g_array_append_val(page->outputs, output);
    }
    if (!json_is_true(json_object_get(page->call->request, "all_rows")))
        return true;
    const Schema *schema = page->cells.schema;
    for (size_t i = 0; i < schema->columns->len; i++) {
        const Column *column = &g_array_index(schema->columns, Column, i);
        if (cells_show_column(&page->cells, column))
            add_lane(page, column->id);
    }
    return true;
}

/* Scans grow, so that a sparse column is not read far past the page's end. */
static bool lane_scan(const Page *page, Lane *lane, const char *start, GError **error)
{
    lane->asked = CLAMP(MIN(lane->asked * 4, page->rows_left + 1), FIRST_SCAN_ROWS, SCAN_ROWS_MAX);
    lane->position = 0;
    lane_clear(lane);
    lane->rows =
        row_scan(page->cells.services->tables, &(RowPath){page->cells.schema->id, lane->column, start},
                 page->stop, lane->asked, error);
    return lane->rows != NULL;
}

static const Row *lane_head(const Lane *lane)
{
    return lane->rows && lane->position < lane->rows->len ? lane->rows->pdata[lane->position] : NULL;
}

static bool lane_advance(const Page *page, Lane *lane, GError **error)
{
    if (++lane->position < lane->asked)
        return true;
    g_autofree char *next = key_after(((const Row *)lane->rows->pdata[lane->position - 1])->key);
    return lane_scan(page, lane, next, error);
}

/* Takes `row`, which may be NULL, for the lane's part in the row being written. */
static bool lane_look(Page *page, Lane *lane, const Row *row, GError **error)
{
    bool may = false;
    if (row && !cells_may_read(&page->cells, lane->column, row, &may, error))
        return false;
    lane->cell = may ? row : NULL;
    lane->is_hidden = false;
    return !row || may || !page->has_ancestors || page->cells.caller->uid == 0 ||
           cells_is_withheld(&page->cells, lane->column, row, &lane->is_hidden, error);
}

static bool lane_shows(const Lane *lane)
{
    return lane->cell || lane->is_hidden;
}

static bool put_cell(Page *page, const Output *output, GError **error)
{
    const Lane *lane = lane_at(page, output->lane);
    const Row *cell = lane->cell;
    g_autoptr(GBytes) bytes = NULL;
    g_autoptr(GError) cause = NULL;
    uint64_t most = page->row->len < INLINE_BYTES_MAX ? SMALL_CELL_BYTES_MAX : 0;
    if (cell && !cells_read(&page->cells, output->column, cell, most, &bytes, &cause) &&
        error_code(cause) != EFBIG)
        return error_move(error, &cause);
    CellMark absence = lane->is_hidden ? CELL_HIDDEN : cause ? CELL_LARGE : CELL_MISSING;
    put_varint(page->row, bytes ? CELL_PRESENT + g_bytes_get_size(bytes) : absence);
    put_raw(page->row, slice_of_bytes(bytes));
    return true;
}

static bool put_row(Page *page, const char *key, GError **error)
{
    g_byte_array_set_size(page->row, 0);
    put_raw(page->row, slice_of(key, strlen(key) + 1));
    for (size_t i = 0; i < page->outputs->len; i++)
        if (!put_cell(page, &g_array_index(page->outputs, Output, i), error))
            return false;
    put_sized(page->out, slice_of_array(page->row));
    return true;
}

static bool put_ancestor(Page *page, const char *key, GError **error)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)row_free);
    bool is_shown = false;
    for (size_t i = 0; i < page->lanes->len; i++) {
        Lane *lane = lane_at(page, i);
        Row *row;
        if (!cells_find(&page->cells, lane->column, key, &row, error))
            return false;
        if (row)
            g_ptr_array_add(found, row);
        if (!lane_look(page, lane, row, error))
            return false;
        is_shown |= lane_shows(lane);
    }
    return !is_shown || put_row(page, key, error);
}

static bool put_ancestors(Page *page, GError **error)
{
    for (unsigned depth = 1; depth < key_depth(page->start); depth++) {
        g_autofree char *key = key_ancestor(page->start, depth);
        if (!put_ancestor(page, key, error))
            return false;
    }
    return true;
}

static bool start_lanes(Page *page, GError **error)
{
    for (size_t i = 0; i < page->lanes->len; i++) {
        Lane *lane = lane_at(page, i);
        bool may;
        if (!cells_may_list(&page->cells, lane->column, "", &may, error) ||
            (may && !lane_scan(page, lane, page->start, error)))
            return false;
        if (!may && page->has_ancestors)
            return error_set(error, EACCES, "you may not list the column %s, which the condition reads",
                             schema_column(page->cells.schema, lane->column)->name);
    }
    return true;
}

static char *least_key(const Page *page)
{
    const char *least = NULL;
    for (size_t i = 0; i < page->lanes->len; i++) {
        const Row *head = lane_head(lane_at(page, i));
        if (head && (!least || key_compare(head->key, least) < 0))
            least = head->key;
    }
    return g_strdup(least);
}

/* Writes the row at `key` if the caller may see it, and moves past it. */
static bool take_key(Page *page, const char *key, bool *is_shown, GError **error)
{
    *is_shown = false;
    for (size_t i = 0; i < page->lanes->len; i++) {
        Lane *lane = lane_at(page, i);
        const Row *head = lane_head(lane);
        if (!lane_look(page, lane, head && g_str_equal(head->key, key) ? head : NULL, error))
            return false;
        *is_shown |= lane_shows(lane);
    }
    if (*is_shown && !put_row(page, key, error))
        return false;
    for (size_t i = 0; i < page->lanes->len; i++) {
        const Row *head = lane_head(lane_at(page, i));
        if (head && g_str_equal(head->key, key) && !lane_advance(page, lane_at(page, i), error))
            return false;
    }
    return true;
}

static bool keep_time(Page *page, GError **error)
{
    gint64 now = g_get_monotonic_time();
    if (now > page->deadline)
        return error_set(error, ETIMEDOUT, "the query has used up its time");
    if (now < page->next_pulse)
        return true;
    page->next_pulse = now + PULSE_MICROSECONDS;
    return call_send_item(page->call, NULL, (Slice){0}, error);
}

/* A page ends only after a row that it shows, since `*next` would give any other's key away. */
static bool merge(Page *page, char **next, GError **error)
{
    for (;;) {
        g_autofree char *key = least_key(page);
        bool is_shown;
        if (!key)
            return true;
        if (!keep_time(page, error) || !take_key(page, key, &is_shown, error))
            return false;
        if (is_shown && (!--page->rows_left || page->out->len > PAGE_BYTES)) {
            *next = key_after(key);
            return true;
        }
    }
}

static char *bound_in(const json_t *request, const char *name)
{
    char *bound = json_exact_get(json_object_get(request, name));
    return bound ? bound : g_strdup("");
}

json_t *handle_sql_page(Call *call, GError **error)
{
    const json_t *request = call->request, *time = json_object_get(request, "microseconds");
    gint64 now = g_get_monotonic_time();
    g_auto(Page) page = {
        .call = call,
        .start = bound_in(request, "start"),
        .stop = bound_in(request, "stop"),
        .has_ancestors = json_is_true(json_object_get(request, "ancestors")),
        .lanes = g_array_new(false, false, sizeof(Lane)),
        .outputs = g_array_new(false, false, sizeof(Output)),
        .deadline = time ? now + CLAMP(json_integer_value(time), -1, G_MAXINT64 - now) : G_MAXINT64,
        .next_pulse = now + PULSE_MICROSECONDS,
        .out = g_byte_array_new(),
        .row = g_byte_array_new(),
    };
    g_array_set_clear_func(page.lanes, lane_clear);
    if (!cells_open(&page.cells, call, error) || !choose_columns(&page, error))
        return NULL;
    json_int_t most = MIN(PAGE_ROWS_MAX, PAGE_CELLS_MAX / MAX(page.lanes->len, 1));
    page.rows_left = CLAMP(json_integer_value(json_object_get(request, "rows")), 1, most);
    g_autofree char *next = NULL;
    if ((page.has_ancestors && (!key_validate(page.start, error) || !put_ancestors(&page, error))) ||
        !start_lanes(&page, error) || !merge(&page, &next, error) ||
        !call_send_item(call, NULL, slice_of_array(page.out), error))
        return NULL;
    return json_pack("{s:o*}", "next", next ? json_exact(next) : NULL);
}
