/* What each record adds to its region's size. Errors: EIO for a damaged entry. */
#pragma once

#include "region/records.h"

bool space_has_size(Space space);
bool size_of_record(const Address *address, Slice record, RegionSize *size, GError **error);

/* A sheet counts whole, at its last key. */
bool sizes_sum(const Records *records, KeyRange range, RegionSize *sum, GError **error);

/* Feeds a range to a cutter of region/split.h. Its `left` is then as sizes_sum() counts. */
bool sizes_feed(const Records *records, KeyRange range, Cutter *cutter, GError **error);

/* NULL unless the range has another size than `recorded`. The caller frees the words that say so. */
char *sizes_compare(const Records *records, KeyRange range, RegionSize recorded, RegionSize *counted);
