/* Reading a small file whole while others may be writing it. */
#pragma once

#include "table/access.h"

/* `entry` is what a scan found at `path`: a regular file that the caller may read. Gives its content, or that
 * of a successor that the caller may read, as it was at one moment; `*bytes` is NULL if there is neither.
 * A file that never rests is given as it comes, as read() would. The caller unrefs `*bytes`.
 * Errors: EFBIG past `most` bytes. They name the row. */
bool read_steadily(Tables *tables, const Access *access, const RowPath *path, const Entry *entry,
                   uint64_t most, GBytes **bytes, GError **error);
