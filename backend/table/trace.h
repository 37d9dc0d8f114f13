/* What a change leaves for table/feed.h. Each call does nothing unless the table has a feed, and leaves out
 * directories and columns whose names start with a dot. Only table/ includes this. */
#pragma once

#include "table/change.h"
#include "table/feed.h"

/* The columns of a table's notes. The registry's own have lower numbers. */
enum {
    NOTE_TRACE = 100 /* row key, time */,
    NOTE_FEED_HEAD,
    NOTE_FEED /* "", the number after its last event */
};

void trace_row(Change *change, const RowPath *path, const Entry *entry, EventKind kind);

/* For a name that the change has read. */
void trace_removal(Change *change, const RowPath *path);

/* For the cells of a sheet, which lie in one region. */
void trace_sheet(Change *change, uint32_t column, GBytes *sheet);

/* A trace and a page of the feed are both a version and then events. */
GByteArray *events_start(void);
void events_put(GByteArray *out, const Event *event);

/* Appends to an array of Event, which borrow from `record`. Errors: EIO, ENOTSUP. */
bool events_decode(Slice record, GArray *events, GError **error);
