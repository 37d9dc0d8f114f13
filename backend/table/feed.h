/* The changes to a table's files, numbered, for those who watch it. A table that has no feed pays nothing.
 *
 * A change commits together with a trace, in the region of its row. Any mount may then collect traces: it
 * numbers them, appends them to the feed and deletes them, all in one change. So nothing is lost or repeated,
 * and writers share no counter. table_set_feed() starts a feed, and its first collection makes sure that no
 * later change lacks its trace.
 *
 * Errors: ENODATA if the table has no feed. See table/tables.h for the others, and for locking. */
#pragma once

#include "table/row.h"

#define FEED_SECONDS_DEFAULT (UINT64_C(7) * 24 * 3600)
#define FEED_EVENTS_MAX 10000000

typedef enum { EVENT_PUT, EVENT_DELETE } EventKind;

typedef struct {
    EventKind kind;
    uint64_t time; /* nanoseconds since 1970, by the writer's clock */
    uint32_t column;
    const char *column_name;
    const char *key;
    uint64_t size;

    /* Who may be told of it once its directory has gone. Known for most deletions and for loaded cells. */
    uint64_t directory; /* the inode number of the one that it was in, or 0 */
    bool was_public;    /* everyone could list that, and those above it in its column */
} Event;

typedef struct {
    uint64_t identity;    /* it changes with a stop, a restore, and the renaming of a column */
    uint64_t first, next; /* the numbers of the oldest event that is kept, and of the next to come */
} FeedSpan;

/* Appends the changes made so far, or for about `microseconds`. `*has_more` says that time ran out. */
bool feed_collect(Tables *tables, uint32_t table, gint64 microseconds, FeedSpan *span, bool *has_more,
                  GError **error);

/* Shows `visit` some events, from the number `*position` on, which it advances before each. It must lie below
 * a `next` that feed_collect() gave. The event is borrowed. Errors: ERANGE if it is no longer kept. */
typedef bool (*EventVisitor)(const Event *event, void *data, GError **error);
bool feed_read(Tables *tables, uint32_t table, uint64_t *position, EventVisitor visit, void *data,
               GError **error);

/* Deletes some of the events that are too old or too many. */
bool feed_expire(Tables *tables, uint32_t table, GError **error);

/* Ends the feed if there is one, and deletes its events. */
bool feed_stop(Tables *tables, uint32_t table, GError **error);
