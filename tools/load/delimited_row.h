/* One row of a CSV or TSV file. Unlike tools/import/csv_row.h it copies only cells with escapes, since a load
 * reads gigabytes, and keeps the spaces inside quotes, since a cell must come out as it went in. */
#pragma once

#include "tools/load/line.h"

typedef enum { ROW_WHOLE, ROW_BAD_QUOTE, ROW_TOO_LONG, ROW_TOO_WIDE } RowFault;

/* Starts zeroed, and takes one row after another. */
typedef struct {
    uint64_t lines_max; /* if the caller sets it, a quote that is still open after so many is a fault */
    RowFault fault;
    Slice *cells; /* borrowed until the input moves or the next row is read; none after a fault */
    size_t count;
    size_t width; /* up to the last cell that is not empty */
    Line last;    /* of its lines; after a fault it has only its first */
    uint64_t lines;

    struct CellSpan *spans;
    size_t capacity;
    GByteArray *unescaped;
} DelimitedRow;

/* Reads the row that starts `offset` ahead, and skips nothing. False at the end of the input. Between tabs, a
 * quote that does not enclose a cell is text. */
bool delimited_row_read(DelimitedRow *row, Input *input, size_t offset, char separator);

void delimited_row_clear(DelimitedRow *row);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DelimitedRow, delimited_row_clear)
