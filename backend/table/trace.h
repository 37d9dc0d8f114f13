/* What a change leaves for table/feed.h. Each call does nothing unless the table has a feed, and leaves out
 * directories and columns whose names start with a dot. Only table/ includes this. */
#pragma once

#include "table/change.h"
#include "table/feed.h"

/* The columns of a table's notes. The registry's own have lower numbers. */
enum {
    NOTE_TRACE = 100, /* row key, time */
    NOTE_FEED_HEAD,
    NOTE_FEED, /* "", the number after its last event */
};

/* Decides whether the change is traced. If not, it commits only while the table has no feed. */
void trace_begin(Change *change);
void trace_end(Change *change);

/* For a name that is new to the row. */
void trace_put(Change *change, const RowPath *path, const Entry *entry);

/* For the name by which the change has looked for the row. */
void trace_update(Change *change, const RowPath *path, const Entry *entry);

/* These three read directories, so the caller must hold no region. */
void trace_removal(Change *change, const RowPath *path);          /* of a name that the change has read */
void trace_sheet(Change *change, uint32_t column, GBytes *sheet); /* whose cells lie in one region */
bool trace_is_public(Change *change, const RowPath *directory);

/* For the rows that leave a renamed directory, in key order. Start with that one's trace_is_public(). */
typedef struct {
    bool is_public;
    char *closed; /* the last directory below it that was not */
} MoveTrace;
void trace_departure(Change *change, MoveTrace *move, const RowPath *path, const Entry *entry);
void move_trace_clear(MoveTrace *move);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MoveTrace, move_trace_clear)

/* A trace and a page of the feed are both a version and then at least one event. */
GByteArray *events_start(void);
void events_put(GByteArray *out, const Event *event);

/* Appends to an array of Event, which borrow from `record`. Errors: EIO, ENOTSUP. */
bool events_decode(Slice record, GArray *events, GError **error);
