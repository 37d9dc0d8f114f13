#include "fs/collector.h"

#include "base/error.h"
#include "base/worker.h"
#include "table/feed.h"

/* It leaves writers half of the time, and lets the mount end soon. */
#define COLLECTING_TIME (COLLECTOR_INTERVAL_MS * G_TIME_SPAN_MILLISECOND)

void collector_run(void *tables)
{
    g_autoptr(GPtrArray) schemas = tables_list(tables);
    gint64 deadline = g_get_monotonic_time() + COLLECTING_TIME;
    for (size_t i = 0; i < schemas->len; i++) {
        const Schema *schema = schemas->pdata[i];
        g_autoptr(GError) error = NULL;
        FeedSpan span;
        bool has_more;
        /* Expiry comes first, so that a watcher that keeps up sees even an event that is old on arrival. */
        if (!schema->feed.seconds ||
            (feed_expire(tables, schema->id, &error) &&
             feed_collect(tables, schema->id, deadline - g_get_monotonic_time(), &span, &has_more, &error)) ||
            error_code(error) == ENOENT || error_code(error) == ENODATA)
            continue;
        g_prefix_error(&error, "%s: ", schema->name);
        worker_report("cannot collect a table's changes yet", error);
    }
}
