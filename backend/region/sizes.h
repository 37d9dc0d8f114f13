/* What each record adds to its region's size. Errors: EIO for a damaged entry. */
#pragma once

#include "region/records.h"

bool space_has_size(Space space);
bool size_of_record(const Address *address, Slice record, RegionSize *size, GError **error);

/* Calls `visit` in key order for each record that has a size, in every column. A sheet counts
 * as one, at its last key. */
typedef void (*SizeVisitor)(void *data, const char *key, RegionSize size);
bool sizes_walk(const Records *records, KeyRange range, SizeVisitor visit, void *data, GError **error);

bool sizes_sum(const Records *records, KeyRange range, RegionSize *sum, GError **error);

/* Feeds a range to a cutter of region/split.h. */
bool sizes_feed(const Records *records, KeyRange range, Cutter *cutter, GError **error);

/* NULL unless the range has another size than `recorded`. The caller frees the words that say so. */
char *sizes_compare(const Records *records, KeyRange range, RegionSize recorded, RegionSize *counted);
