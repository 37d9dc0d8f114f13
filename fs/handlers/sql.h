/* The calls through which SQL reads a store as its caller. Names and keys travel as json_exact().
 *
 * "sql-names" gives an array of the tables or, with "table", of its columns.
 * "sql-cell" takes "table", "column" and "key", and sends that cell as an item's bytes, or nothing.
 * "sql-page" takes "table", "columns", "start", "stop" and "rows", and sends about that many rows as an
 * item's bytes. Its result has "next", the start of the next page, unless the range has ended.
 *
 * A page's options:
 * - "all_rows" also sends the rows whose cells are all in other columns.
 * - "ancestors" is for --where. It sends the rows at the ancestors of "start" first. It marks as CELL_HIDDEN
 *   the files and directories that the caller can list but not open, and fails if a column is one.
 * - "microseconds" is the time after which it fails with ETIMEDOUT.
 *
 * A row is sized bytes: its key with a NUL, and for each column a varint, which is one of the marks below or
 * CELL_PRESENT plus the count of the bytes that follow. */
#pragma once

#include "base/limits.h"

#define SQL_CELL_BYTES_MAX (64 * MIB)

/* What the name of a row ends with until an upload has made it whole. It sorts beside the final name, so the
 * bytes land in the row's own region. */
#define UNFINISHED_UPLOAD ".regionfs-upload~"

typedef enum { CELL_MISSING, CELL_HIDDEN, CELL_LARGE /* fetch it with "sql-cell" */, CELL_PRESENT } CellMark;
enum { PAGE_ROWS_MAX = 4096 };
