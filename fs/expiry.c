/* A cell's age counts from its ctime, which no copy carries over: an old scan that `cp -p` brings in must not
 * vanish on arrival. A ctime only moves forward, so a sweep knows when the next one is due. */
#include "fs/expiry.h"

#include "base/worker.h"
#include "fs/removal.h"
#include "table/peers.h"

#include <sys/stat.h>

enum { INTERVAL_MS = 500, ROWS_PER_SCAN = 1000 };
enum { REST_FACTOR = 20 };        /* searching for old cells takes a twentieth of the time at most */
#define REST_MAX G_TIME_SPAN_HOUR /* also for old cells that a rename or a restore brings in */
#define RETRY_TIME (10 * G_TIME_SPAN_SECOND)

struct Expiry {
    const Services *services;
    Worker *worker;
    _Atomic bool is_stopping;
    GHashTable *due; /* from a Schema, referenced, to the real time of its table's next sweep */
};

typedef struct {
    const Expiry *expiry;
    Tables *tables;
    const Schema *schema;
    gint64 due;      /* when the first cell that it has left will be old */
    gint64 searched; /* the time spent in scans */
} Sweep;

/* Whoever lengthens a time to live in a hurry must not wait for the end of a sweep. */
static bool still_holds(const Sweep *sweep, const Column *column, uint64_t ttl)
{
    g_autoptr(Schema) schema = tables_schema(sweep->tables, sweep->schema->id, NULL);
    const Column *current = schema ? schema_column(schema, column->id) : NULL;
    return !sweep->expiry->is_stopping && current && schema_ttl(schema, current) == ttl;
}

static bool sweep_page(Sweep *sweep, const Column *column, uint64_t ttl, const GPtrArray *rows,
                       GError **error)
{
    g_autoptr(GPtrArray) old = g_ptr_array_new();
    gint64 now = g_get_real_time();
    for (size_t i = 0; i < rows->len; i++) {
        const Entry *entry = ((const Row *)rows->pdata[i])->entry;
        gint64 end = (entry->ctime.tv_sec + (gint64)ttl) * G_TIME_SPAN_SECOND + entry->ctime.tv_nsec / 1000;
        if (S_ISDIR(entry->mode))
            continue;
        if (end > now)
            sweep->due = MIN(sweep->due, end);
        else
            g_ptr_array_add(old, rows->pdata[i]);
    }
    size_t removed = 0;
    if (!remove_files(sweep->expiry->services, sweep->schema->id, column->id, old, REMOVE_IDLE, &removed,
                      error))
        return false;
    if (removed < old->len)
        sweep->due = now;
    return true;
}

static bool sweep_column(Sweep *sweep, const Column *column, uint64_t ttl, GError **error)
{
    sweep->due = MIN(sweep->due, g_get_real_time() + (gint64)ttl * G_TIME_SPAN_SECOND);
    for (g_autofree char *start = g_strdup(""); still_holds(sweep, column, ttl);) {
        gint64 began = g_get_monotonic_time();
        g_autoptr(GPtrArray) rows = row_scan(sweep->tables, &(RowPath){sweep->schema->id, column->id, start},
                                             "", ROWS_PER_SCAN, error);
        sweep->searched += g_get_monotonic_time() - began;
        if (!rows || !sweep_page(sweep, column, ttl, rows, error))
            return false;
        if (rows->len < ROWS_PER_SCAN)
            break;
        g_free(start);
        start = key_after(((const Row *)rows->pdata[rows->len - 1])->key);
    }
    return true;
}

/* Returns when to sweep again. */
static gint64 sweep_table(const Expiry *expiry, const Schema *schema)
{
    Sweep sweep = {expiry, expiry->services->tables, schema, G_MAXINT64, 0};
    for (size_t i = 0; i < schema->columns->len; i++) {
        const Column *column = &g_array_index(schema->columns, Column, i);
        uint64_t ttl = schema_ttl(schema, column);
        g_autoptr(GError) error = NULL;
        if (ttl == AGE_NEVER ||
            (peers_catch_up(sweep.tables, &error) && sweep_column(&sweep, column, ttl, &error)))
            continue;
        g_prefix_error(&error, "%s/%s: ", schema->name, column->name);
        worker_report("cannot remove old cells yet", error);
        sweep.due = MIN(sweep.due, g_get_real_time() + RETRY_TIME);
    }
    gint64 now = g_get_real_time();
    return MIN(MAX(sweep.due, now + REST_FACTOR * sweep.searched), now + REST_MAX);
}

static GHashTable *schedule_new(void)
{
    return g_hash_table_new_full(NULL, NULL, (GDestroyNotify)schema_unref, g_free);
}

/* A table whose settings have changed has another Schema, and so is due at once. */
static void sweep_due_tables(void *data)
{
    Expiry *expiry = data;
    g_autoptr(GHashTable) before = g_steal_pointer(&expiry->due);
    g_autoptr(GPtrArray) schemas = tables_list(expiry->services->tables);
    expiry->due = schedule_new();
    for (size_t i = 0; i < schemas->len && !expiry->is_stopping; i++) {
        Schema *schema = schemas->pdata[i];
        if (!schema_has_ttl(schema))
            continue;
        const gint64 *known = g_hash_table_lookup(before, schema);
        gint64 due = known && *known > g_get_real_time() ? *known : sweep_table(expiry, schema);
        g_hash_table_insert(expiry->due, schema_ref(schema), g_memdup2(&due, sizeof due));
    }
}

Expiry *expiry_start(const Services *services)
{
    Expiry *expiry = g_new(Expiry, 1);
    *expiry = (Expiry){.services = services, .due = schedule_new()};
    expiry->worker = worker_start("expiry", INTERVAL_MS, sweep_due_tables, expiry);
    return expiry;
}

void expiry_stop(Expiry *expiry)
{
    expiry->is_stopping = true;
    worker_stop(expiry->worker);
    g_hash_table_unref(expiry->due);
    g_free(expiry);
}
