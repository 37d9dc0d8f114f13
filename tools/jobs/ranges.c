#include "tools/jobs/ranges.h"

#include "base/key.h"
#include "base/trim.h"
#include "tools/import/csv_row.h"
#include "tools/jobs/plan.h"
#include "tools/key_list.h"

#include <inttypes.h>
#include <string.h>

/* The file is read with each in turn. */
static const char separators[] = "\t,;| ";

enum { TITLE_ROWS_MAX = 20 };

typedef struct {
    Slice text;
    char separator;
    GArray *ranges;
    bool has_header;
    size_t start_cell, stop_cell;
    uint64_t line; /* how far it got */
    GError *failure;
} Reading;

static void range_clear(void *data)
{
    ListedRange *range = data;
    g_free(range->start);
    g_free(range->stop);
}

static bool find_heading(const CsvRow *row, const char *pattern, size_t *cell)
{
    for (*cell = 0; *cell < row->cells->len; ++*cell)
        if (g_regex_match_simple(pattern, row->cells->pdata[*cell], G_REGEX_CASELESS, 0))
            return true;
    return false;
}

static bool take_header(Reading *reading, const CsvRow *row)
{
    size_t start, stop;
    if (row->fault || !find_heading(row, "^#? *(start|begin|from)[ _-]?(key|row)?$", &start) ||
        !find_heading(row, "^(stop|end|to)[ _-]?(key|row)?$", &stop))
        return false;
    reading->start_cell = start;
    reading->stop_cell = stop;
    return reading->has_header = true;
}

static bool take_range(Reading *reading, const CsvRow *row, GError **error)
{
    if (row->fault)
        return error_set(error, EINVAL, "%s",
                         row->fault == CSV_ROW_NOT_UTF8 ? "this is not UTF-8; save the file as that"
                                                        : "a quote is not closed, or the line is too long");
    if (!row->filled)
        return true;
    if (row->cells->len <= MAX(reading->start_cell, reading->stop_cell))
        return error_set(error, EINVAL, "a range takes a start and a stop, with a tab or a comma between");
    ListedRange range = {key_tidy(row->cells->pdata[reading->start_cell]),
                         key_tidy(row->cells->pdata[reading->stop_cell]), reading->line};
    g_array_append_val(reading->ranges, range);
    if (!reading->has_header && row->filled > !!*range.start + !!*range.stop + 0U)
        return error_set(error, EINVAL,
                         "there are more than two cells; name the start and the stop in a header");
    if (reading->ranges->len > TASKS_MAX)
        return error_set(error, E2BIG, "there may be at most %d ranges", TASKS_MAX);
    if ((*range.start && !key_validate(range.start, error)) ||
        (*range.stop && !key_validate(range.stop, error)))
        return false;
    return key_is_before(range.start, range.stop) ||
           error_set(error, EINVAL,
                     "the stop \"%s\" does not come after the start \"%s\"; a range excludes its stop",
                     range.stop, range.start);
}

static CsvRow next_row(Reading *reading, Input *input)
{
    reading->line = input->line;
    CsvRow row = csv_row_read(input, 0, reading->separator);
    input_skip(input, row.end);
    /* Keys may be lined up with any number of spaces. */
    for (size_t i = row.cells->len; reading->separator == ' ' && !row.fault && i > 0; i--)
        if (!*(char *)row.cells->pdata[i - 1])
            g_ptr_array_remove_index(row.cells, i - 1);
    return row;
}

static void read_ranges(Reading *reading)
{
    g_auto(Input) input = input_of_bytes(reading->text, 1);
    for (int i = 0; i < TITLE_ROWS_MAX && !reading->has_header && input_at(&input, 0) != INPUT_END; i++) {
        g_auto(CsvRow) row = next_row(reading, &input);
        take_header(reading, &row);
    }
    if (!reading->has_header)
        input = input_of_bytes(reading->text, 1);
    while (!reading->failure && input_at(&input, 0) != INPUT_END) {
        g_auto(CsvRow) row = next_row(reading, &input);
        take_range(reading, &row, &reading->failure);
    }
}

GArray *ranges_read(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    size_t size;
    if (!g_file_get_contents(path, &text, &size, error))
        return NULL;
    g_autoptr(GError) failure = NULL;
    uint64_t furthest = 0;
    for (const char *separator = separators; *separator; separator++) {
        g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(ListedRange));
        g_array_set_clear_func(ranges, range_clear);
        Reading reading = {.text = trim_byte_order_mark(slice_of(text, size)),
                           .separator = *separator,
                           .ranges = ranges,
                           .stop_cell = 1};
        read_ranges(&reading);
        g_autoptr(GError) cause = reading.failure;
        if (!cause && ranges->len)
            return g_steal_pointer(&ranges);
        uint64_t progress = reading.has_header ? UINT64_MAX : reading.line + ranges->len;
        if (progress > furthest || !failure) {
            furthest = progress;
            g_clear_error(&failure);
            error_set(&failure, EINVAL, "%s:%" PRIu64 ": %s", path, MAX(reading.line, 1),
                      cause ? cause->message : "there is no range");
        }
        if (reading.has_header)
            break;
    }
    error_move(error, &failure);
    return NULL;
}
