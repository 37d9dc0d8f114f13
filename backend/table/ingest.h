/* Storing many rows of small cells, with one commit for all that share a region.
 *
 * Cells go into sheets (region/sheet.h), which costs no look-up. One that is too large for that, needs an
 * ACL, or has been changed as a file since it was loaded, is written as a file. */
#pragma once

#include "table/access.h"

typedef struct {
    size_t row; /* an index into the keys */
    Slice value;
} LoadedCell;

typedef struct {
    uint32_t id;
    LoadedCell *cells; /* with rising rows */
    size_t count;
} LoadedColumn;

/* Everything is borrowed. Keep it to a few MiB. */
typedef struct {
    uint32_t table;
    const Caller *caller;
    uint32_t umask;
    const char *const *keys; /* valid, and rising */
    size_t key_count;
    const LoadedColumn *columns; /* no two alike */
    size_t column_count;
    /* Told of each row that is left out: the caller may not write it, or a directory or file is in its way.
     */
    void (*refused)(void *data, size_t row, const char *cause);
    void *data;
} Ingestion;

/* Creates or replaces the cells, each row atomically, and makes the directories above them. It takes the
 * right to write to those directories. After an error, the rows that were stored stay. */
bool rows_ingest(Tables *tables, const Ingestion *ingestion, GError **error);
