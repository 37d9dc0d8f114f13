/* Stores rows of cells in a family of a mounted table. It takes them in any order and number: they are
 * sorted, outside memory if need be, and go to the daemon in batches. One thread uses a sink at a time. */
#pragma once

#include "base/bytes.h"
#include "base/limits.h"

#define ROW_BYTES_MAX (16 * MIB) /* of all its values */

typedef struct Sink Sink;

/* Where a row came from, for messages. `name` is borrowed until the sink is freed. */
typedef struct {
    const char *name;
    uint64_t line;
} Origin;

typedef struct {
    unsigned qualifier; /* from sink_qualifier() */
    Slice value;        /* an empty one gives an empty cell, which is NULL in SQL */
} SinkCell;

/* A row that is left out whole: its key is no key, an earlier row had the same, it is too large, or the store
 * refused it. Everything is borrowed. */
typedef struct {
    Origin origin;
    const char *key, *cause;
    const SinkCell *cells;
    size_t count;
} Refusal;

typedef void (*RefusalHandler)(const Refusal *refusal, void *data);

/* `target` is MNT/TABLE/FAMILY. The table and the columns are made when the first cell needs them.
 * `on_refusal` is called on the caller's thread, from sink_add() and sink_flush(). */
Sink *sink_open(const char *target, RefusalHandler on_refusal, void *data, GError **error);

/* Drops the rows that were not flushed. */
void sink_free(Sink *sink);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sink, sink_free)

/* If the sink creates the table, it pre-splits it at `keys`, which end with NULL and are copied. */
void sink_pre_split(Sink *sink, const char *const *keys);

/* Makes a key count as repeated also if it is among the last million that earlier flushes stored. With
 * `files_recur`, each flush has a whole file, which may replace its own rows: those with the same pointer as
 * their Origin's name. */
void sink_remember_keys(Sink *sink, bool files_recur);

/* Gives the number that stands for the column FAMILY:`name`. Names that differ only in letter case are one
 * column. Errors: EINVAL or ENAMETOOLONG for a name that no column can have; EMLINK for too many. */
bool sink_qualifier(Sink *sink, const char *name, unsigned *qualifier, GError **error);
const char *sink_qualifier_name(const Sink *sink, unsigned qualifier); /* borrowed */

/* Copies a row, whose cells have different qualifiers. Cells that the store has at its key are replaced.
 * Errors: those of base/sorter.h. */
bool sink_add(Sink *sink, const char *key, const SinkCell *cells, size_t count, Origin origin,
              GError **error);

/* Stores what was added, each row atomically, and returns once it is durable. More may be added afterwards.
 * After an error, only free the sink. */
bool sink_flush(Sink *sink, GError **error);

uint64_t sink_rows_stored(const Sink *sink);
