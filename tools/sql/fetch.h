/* Fetching a table's rows from the daemon, a page at a time. Errors are those of client_call(). */
#pragma once

#include "base/key.h"
#include "fs/handlers/sql.h"
#include "tools/client.h"

/* Everything in it is borrowed. */
typedef struct {
    Client *client;
    const char *table;
    const char *const *columns; /* ends with NULL */
    bool all_rows, ancestors;   /* as in fs/handlers/sql.h */
    gint64 deadline;            /* on g_get_monotonic_time()'s clock, or 0 */
    unsigned rows;              /* to ask for next; pages grow from 0, so that a few rows come quickly */
} Fetcher;

typedef struct {
    CellMark mark;
    Slice bytes; /* those of a large cell come from fetcher_get_cell() */
} PagedCell;

/* The tables or, unless `table` is NULL, its columns. The caller frees them. */
GStrv fetch_names(Client *client, const char *table, GError **error);

/* Returns rows for take_sized(). `*next` is where the range goes on, or NULL. The caller frees both. */
GBytes *fetcher_get_page(Fetcher *fetcher, KeyRange range, char **next, GError **error);

/* `column` is an index into the fetcher's. A cell that has gone meanwhile is empty. The caller unrefs it. */
GBytes *fetcher_get_cell(const Fetcher *fetcher, size_t column, const char *key, GError **error);

/* Fills a cell for each of the fetcher's columns, and returns the key. All borrow from `row`.
 * Errors: EIO. */
const char *fetcher_decode_row(const Fetcher *fetcher, Slice row, PagedCell *cells, GError **error);
