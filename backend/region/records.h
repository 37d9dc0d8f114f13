/* The records of tables in one store: what an embedded host and a cluster's node both do to them.
 *
 * Errors and the meaning of a snapshot are those of store/store.h. The caller lets one batch at a time change
 * a range of keys; reading is safe beside anything. */
#pragma once

#include "base/key.h"
#include "region/service.h"
#include "region/split.h"
#include "store/body.h"

/* The first byte of a store's keys that lie in no region. */
enum {
    KEY_COUNTER = 'c', /* embedded, + a Counter: its next number */
    KEY_NODE = 'j',    /* a node: its cluster and its name */
    KEY_COPY = 'k',    /* a node, + table, start: what it has of a range */
    KEY_PURGE = 'p',   /* embedded, + table: it was removed, and its records are being deleted */
    KEY_REGION = 'r',  /* embedded, + table, region: its start, epoch and size */
    KEY_SCHEMA = 't',  /* embedded, + table */
    KEY_SHEETS = 'u',  /* + table, column: it has had a sheet */
};

/* One table of a store, at one moment. */
typedef struct {
    Store *store;
    const StoreSnapshot *snapshot;
    uint32_t table;
} Records;

/* As the region interface's get and scan. */
bool records_get(const Records *records, const Address *address, GBytes **value, GError **error);
bool records_scan(const Records *records, const Scan *scan, GPtrArray *found, GError **error);

/* Errors: EAGAIN if an expectation does not hold. Unless it is NULL, `known` gets the values that were found,
 * from stored key to GBytes or NULL. */
bool records_check(const Records *records, const GArray *expectations, GHashTable *known, GError **error);

/* Takes a batch that region/lower.h has lowered, here or on another node.
 * Checks its expectations and adds its mutations to `staged`. Unless it is NULL, `changes` gets what
 * each adds to the region's size. Errors: EAGAIN if an expectation does not hold. */
bool records_stage(const Records *records, const Batch *batch, StoreBatch *staged, RegionSize *changes,
                   GError **error);

/* Raises `*column` to the first from it on that has a record of `space`, or else to ALL_COLUMNS. */
bool records_find_column(const Records *records, Space space, uint32_t *column, GError **error);

/* A range of row keys is one stretch of stored keys for each space and column. */
typedef bool (*StretchVisitor)(Slice start, Slice stop, void *data, GError **error);
bool records_each_stretch(const Records *records, const char *spaces, KeyRange range, StretchVisitor visit,
                          void *data, GError **error);

/* The key of the body whose chunk the cursor stands on, borrowed from the cursor. */
Slice cursor_body(const Cursor *cursor);
void cursor_pass_body(Cursor *cursor);

/* Deletes stored keys in several commits, out of the reserve. Large bodies go in the background. */
bool records_erase_stretch(Slice start, Slice stop, void *store, GError **error);

/* The two halves of an audit. With ALL_COLUMNS, `range` must be open. Bodies are those of every table. */
bool records_walk(const Records *records, KeyRange range, const Audit *audit, GError **error);
bool records_audit_bodies(const Records *records, const Audit *audit, GError **error);
