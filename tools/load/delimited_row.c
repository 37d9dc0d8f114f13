#include "tools/load/delimited_row.h"

#include "base/trim.h"

#include <errno.h>
#include <string.h>

enum { CELLS_MAX = 16384 }; /* as in a spreadsheet */

/* Offsets, since reading another line may move the input. */
typedef struct CellSpan {
    size_t start, end;
    bool is_quoted, has_escapes;
} CellSpan;

static size_t skip_spaces(const Input *input, size_t at, size_t end, char separator)
{
    while (at < end && input->ahead.data[at] == ' ' && separator != ' ')
        at++;
    return at;
}

static size_t find_byte(const Input *input, size_t at, size_t end, char byte)
{
    const uint8_t *found = memchr(input->ahead.data + at, byte, end - at);
    return found ? (size_t)(found - input->ahead.data) : end;
}

/* Follows the quote at `*at` to the end of its cell, and leaves `*at` there. After false nothing has changed.
 */
static bool read_quoted(DelimitedRow *row, Input *input, char separator, size_t *at, CellSpan *span)
{
    Line line = row->last;
    uint64_t lines = row->lines;
    CellSpan found = {.start = *at + 1, .is_quoted = true};
    for (size_t from = found.start;; found.has_escapes = true) {
        found.end = find_byte(input, from, line.end, '"');
        if (found.end == line.end) {
            from = line.next;
            if (lines++ == row->lines_max || !line_find(input, from, &line) || line.is_too_long)
                return false;
        } else if (found.end + 1 < line.end && input->ahead.data[found.end + 1] == '"') {
            from = found.end + 2;
        } else {
            break;
        }
    }
    size_t end = skip_spaces(input, found.end + 1, line.end, separator);
    if (end < line.end && input->ahead.data[end] != (uint8_t)separator)
        return false;
    row->last = line;
    row->lines = lines;
    *at = end;
    *span = found;
    return true;
}

static RowFault find_spans(DelimitedRow *row, Input *input, size_t at, char separator)
{
    for (;; at++) {
        if (row->count == CELLS_MAX)
            return ROW_TOO_WIDE;
        if (row->count == row->capacity) {
            row->capacity = 2 * row->capacity + 16;
            row->spans = g_renew(CellSpan, row->spans, row->capacity);
            row->cells = g_renew(Slice, row->cells, row->capacity);
        }
        CellSpan *span = &row->spans[row->count++];
        at = skip_spaces(input, at, row->last.end, separator);
        bool has_quote = at < row->last.end && input->ahead.data[at] == '"';
        if (!has_quote || !read_quoted(row, input, separator, &at, span)) {
            if (has_quote && separator != '\t')
                return ROW_BAD_QUOTE;
            *span = (CellSpan){.start = at, .end = find_byte(input, at, row->last.end, separator)};
            at = span->end;
        }
        if (at == row->last.end)
            return ROW_WHOLE;
    }
}

/* Where rows end with a CR, so do the lines inside cells, and that is the system's doing. */
static Slice unescape(Slice text, bool has_foreign_breaks, uint8_t *out)
{
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        bool is_break = has_foreign_breaks && text.data[i] == '\r';
        out[size++] = is_break ? '\n' : text.data[i];
        i += text.data[i] == '"' || (is_break && i + 1 < text.size && text.data[i + 1] == '\n');
    }
    return slice_of(out, size);
}

static bool may_have_spaces(Slice text)
{
    return text.size && ((int8_t)text.data[0] <= ' ' || (int8_t)text.data[text.size - 1] <= ' ');
}

bool delimited_row_read(DelimitedRow *row, Input *input, size_t offset, char separator)
{
    Line first;
    if (!line_find(input, offset, &first))
        return false;
    row->last = first;
    row->lines = 1;
    row->count = row->width = 0;
    row->fault = first.is_too_long ? ROW_TOO_LONG : find_spans(row, input, offset, separator);
    if (row->fault) {
        row->last = first;
        row->lines = 1;
        row->count = 0;
        return row->fault != ROW_BAD_QUOTE || input->failure != ECANCELED;
    }
    const Line *ending = row->last.next > row->last.end ? &row->last : &first;
    bool has_foreign_breaks = row->lines > 1 && input->ahead.data[ending->end] == '\r';
    for (size_t i = 0; i < row->count; i++) {
        const CellSpan *span = &row->spans[i];
        Slice text = {input->ahead.data + span->start, span->end - span->start};
        if (span->has_escapes) {
            row->unescaped = row->unescaped ? row->unescaped : g_byte_array_new();
            text = unescape(text, has_foreign_breaks,
                            g_byte_array_set_size(row->unescaped, row->last.end)->data + span->start);
        }
        row->cells[i] = !span->is_quoted && may_have_spaces(text) ? trim_spaces(text) : text;
        if (row->cells[i].size)
            row->width = i + 1;
    }
    return true;
}

void delimited_row_clear(DelimitedRow *row)
{
    g_free(row->cells);
    g_free(row->spans);
    g_clear_pointer(&row->unescaped, g_byte_array_unref);
}
