/* Sorts more records than fit in memory. Keys compare byte by byte, and equal ones keep their order.
 *
 * What does not fit goes, sorted, to a nameless file in $TMPDIR, on a thread of the sorter's own.
 * One thread uses a sorter at a time. After an error of that file, such as ENOSPC, only free it. */
#pragma once

#include "base/bytes.h"

typedef struct Sorter Sorter;

/* It takes about `memory_bytes`, and more only for records that are larger than a small part of that. */
Sorter *sorter_new(size_t memory_bytes);
void sorter_free(Sorter *sorter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sorter, sorter_free)

/* Copies both. Errors: also E2BIG if they come to over a GiB. */
bool sorter_add(Sorter *sorter, Slice key, Slice value, GError **error);

/* Gives the next record, which is borrowed until the next call, or a key without data at the end.
 * Nothing can be added after the first call. */
bool sorter_next(Sorter *sorter, Slice *key, Slice *value, GError **error);
