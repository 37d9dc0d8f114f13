#include "tools/jobs/ranges.h"

#include "base/io.h"
#include "base/key.h"
#include "base/limits.h"
#include "base/trim.h"
#include "tools/import/csv_row.h"
#include "tools/jobs/plan.h"
#include "tools/key_list.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

/* The file is read with each in turn. */
static const char separators[] = "\t,;| ";

enum { TITLE_ROWS_MAX = 20, FILE_MEBIBYTES_MAX = 256 };

typedef struct {
    GRegex *start, *stop, *last;
} Headings;

static Headings headings_new(void)
{
    return (Headings){
        g_regex_new("^#? *(start|begin|from|first)[ _-]?(key|row)?$", G_REGEX_CASELESS, 0, NULL),
        g_regex_new("^(stop|end|to)[ _-]?(key|row)?$", G_REGEX_CASELESS, 0, NULL),
        g_regex_new("^last[ _-]?(key|row)?$", G_REGEX_CASELESS, 0, NULL)};
}

static void headings_clear(Headings *headings)
{
    g_regex_unref(headings->start);
    g_regex_unref(headings->stop);
    g_regex_unref(headings->last);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Headings, headings_clear)

typedef struct {
    Slice text;
    char separator;
    GArray *ranges;
    const Headings *headings;
    bool has_header, is_above_header;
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

static bool find_heading(const CsvRow *row, const GRegex *pattern, size_t *cell)
{
    for (*cell = 0; *cell < row->cells->len; ++*cell)
        if (g_regex_match(pattern, row->cells->pdata[*cell], 0, NULL))
            return true;
    return false;
}

/* Files that were joined have a header each. */
static bool take_header(Reading *reading, const CsvRow *row)
{
    size_t start, stop;
    if (row->fault || !find_heading(row, reading->headings->start, &start))
        return false;
    bool has_stop = find_heading(row, reading->headings->stop, &stop);
    if (!has_stop && !find_heading(row, reading->headings->last, &stop))
        return false;
    if (!has_stop)
        error_set(&reading->failure, EINVAL,
                  "a range excludes its stop, so give the key after the last, and call that column \"stop\"");
    reading->start_cell = start;
    reading->stop_cell = stop;
    reading->is_above_header = false;
    return reading->has_header = true;
}

static bool is_blank_or_comment(const CsvRow *row)
{
    const char *first = row->filled ? row->cells->pdata[0] : "#";
    return (*first == '#' && (!first[1] || first[1] == ' ' || row->filled == 1)) ||
           (row->filled == 1 && g_str_has_prefix(first, "```"));
}

/* A spreadsheet saves a title as it would a range with an open bound. Without a header, only the first range
 * may therefore have no start, and only the last no stop. */
static bool check_last_was_no_title(Reading *reading, GError **error)
{
    const GArray *ranges = reading->ranges;
    const ListedRange *last = ranges->len ? &g_array_index(ranges, ListedRange, ranges->len - 1) : NULL;
    if (reading->has_header || !last || (*last->stop && (*last->start || ranges->len == 1)))
        return true;
    reading->line = last->line;
    return error_set(error, EINVAL,
                     "this is either a title or a range with an open bound; add a header with the "
                     "cells \"start\" and \"stop\"");
}

static bool take_range(Reading *reading, const CsvRow *row, GError **error)
{
    if (row->fault)
        return error_set(error, EINVAL, "%s",
                         row->fault == CSV_ROW_NOT_UTF8 ? "this is not UTF-8; save the file as that"
                                                        : "a quote is not closed, or the line is too long");
    if (is_blank_or_comment(row))
        return true;
    if (reading->is_above_header)
        return row->filled == 1 || reading->separator == ' ' ||
               error_set(error, EINVAL, "this row is above the header; move it below, or remove it");
    if (row->cells->len <= MAX(reading->start_cell, reading->stop_cell))
        return error_set(error, EINVAL, "a range takes a start and a stop, with a tab or a comma between");
    if (!check_last_was_no_title(reading, error))
        return false;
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
    reading->is_above_header = reading->has_header;
    input = input_of_bytes(reading->text, 1);
    while (!reading->failure && input_at(&input, 0) != INPUT_END) {
        g_auto(CsvRow) row = next_row(reading, &input);
        if (!take_header(reading, &row))
            take_range(reading, &row, &reading->failure);
    }
}

static GArray *parse(const char *path, Slice text, GError **error)
{
    g_auto(Headings) headings = headings_new();
    g_autoptr(GError) failure = NULL;
    uint64_t furthest = 0;
    for (const char *separator = separators; *separator; separator++) {
        g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(ListedRange));
        g_array_set_clear_func(ranges, range_clear);
        Reading reading = {
            .text = text, .headings = &headings, .separator = *separator, .ranges = ranges, .stop_cell = 1};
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

GArray *ranges_read(const char *path, GError **error)
{
    g_auto(Fd) file = open(path, O_RDONLY | O_CLOEXEC);
    int failure = file < 0 ? errno : 0;
    g_auto(Input) input = input_of_file(file);
    if (!failure && input_fill(&input, FILE_MEBIBYTES_MAX * MIB + 1))
        error_set(error, E2BIG, "%s: a file of ranges may have at most %d MiB", path, FILE_MEBIBYTES_MAX);
    else if (failure || (failure = input.failure))
        error_set(error, failure, "cannot read %s: %s", path, g_strerror(failure));
    else
        return parse(path, trim_byte_order_mark(input.ahead), error);
    return NULL;
}
