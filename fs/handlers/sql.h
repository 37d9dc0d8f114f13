/* The calls through which SQL reads a store as its caller. Names and keys travel as json_exact().
 *
 * "sql-names" gives an array of the tables or, with "table", of its columns.
 * "sql-cell" takes "table", "column" and "key", and sends that cell as an item's bytes, or nothing.
 * "sql-page" takes "table", "columns", "start", "stop" and "rows", and sends about that many rows as an
 * item's bytes. Its result has "next", the start of the next page, unless the range has ended. It may also
 * take: "all_rows"      to send the rows whose cells are all in other columns too "ancestors"     to send the
 * rows at the ancestors of "start" first "microseconds"  after which it fails with ETIMEDOUT
 *
 * A row is sized bytes: its key with a NUL, and for each column a varint, CELL_MISSING, CELL_LARGE, or
 * CELL_PRESENT plus the count of the bytes that follow. */
#pragma once

#include "base/limits.h"

#define SQL_CELL_BYTES_MAX (64 * MIB)

enum { CELL_MISSING, CELL_LARGE /* fetch it with "sql-cell" */, CELL_PRESENT };
enum { PAGE_ROWS_MAX = 4096 };
