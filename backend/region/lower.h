/* Turning what a batch does to entries into what it does to stored records, where the entries are in sheets.
 * A primary does this once and its backups get the result, so that all copies hold the same records.
 * Errors and locking are those of region/records.h. */
#pragma once

#include "region/records.h"

/* Starts zeroed. */
typedef struct {
    const Batch *batch; /* the result, for records_stage(); it borrows from the original */
    Batch rewritten;
    GStringChunk *keys;
    GPtrArray *values;
} Lowered;

/* A put or a delete takes its entry out of its sheet, and a merge becomes puts and deletes of sheets.
 * Errors: EAGAIN as for records_stage(); EEXIST if a merge meets an entry that is in no sheet. */
bool batch_lower(const Records *records, const Batch *batch, Lowered *lowered, GError **error);

void lowered_clear(Lowered *lowered);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lowered, lowered_clear)

/* Cuts in two each sheet that has cells on both sides of `key`, in one commit out of the reserve. This must
 * come before `key` becomes a region's bound. `*moved` is the size of the new sheets before it. */
bool records_cut_sheets(const Records *records, const char *key, RegionSize *moved, GError **error);
