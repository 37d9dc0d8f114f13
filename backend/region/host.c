#include "region/internal.h"

#include "base/error.h"

enum { RESIZE_INTERVAL_MS = 500 };

static void hosted_table_free(void *data)
{
    HostedTable *table = data;
    schema_unref(table->schema);
    g_tree_unref(table->regions);
    g_free(table);
}

static HostedTable *hosted_table(Host *host, uint32_t id)
{
    return g_hash_table_lookup(host->tables, GUINT_TO_POINTER(id));
}

bool host_has_feed(Host *host, uint32_t table)
{
    WITH_SHARED(&host->lock);
    const HostedTable *hosted = hosted_table(host, table);
    return hosted && hosted->schema->feed.seconds;
}

void host_set_schema(Host *host, Schema *schema)
{
    HostedTable *table = hosted_table(host, schema->id);
    if (!table) {
        table = g_new(HostedTable, 1);
        *table = (HostedTable){schema_ref(schema), g_tree_new((GCompareFunc)key_compare)};
        g_hash_table_insert(host->tables, GUINT_TO_POINTER(schema->id), table);
        return;
    }
    SplitRule old = table->schema->split, rule = schema->split;
    schema_unref(table->schema);
    table->schema = schema_ref(schema);
    if (old.policy == rule.policy && old.region_bytes == rule.region_bytes &&
        old.keep_together == rule.keep_together)
        return;
    for (GTreeNode *node = g_tree_node_first(table->regions); node; node = g_tree_node_next(node))
        resize_note_rule(host, g_tree_node_value(node), rule);
}

void host_add_region(Host *host, Region *region)
{
    HostedTable *table = hosted_table(host, region->table);
    g_hash_table_insert(host->regions, &region->info.id, region_ref(region));
    g_tree_insert(table->regions, region->info.start, region);
    resize_note_rule(host, region, table->schema->split);
}

static void mark_gone(Region *region)
{
    WITH_MUTEX(&region->lock);
    region->gone = true;
}

void host_remove_region(Host *host, Region *region)
{
    mark_gone(region);
    g_tree_remove(hosted_table(host, region->table)->regions, region->info.start);
    g_hash_table_remove(host->regions, &region->info.id);
}

Region *host_region(Host *host, uint64_t id, GError **error)
{
    WITH_SHARED(&host->lock);
    Region *region = g_hash_table_lookup(host->regions, &id);
    if (!region)
        error_set(error, EREMCHG, "the region is gone");
    return region ? region_ref(region) : NULL;
}

Region *host_region_at(Host *host, uint32_t table, const char *key)
{
    WITH_SHARED(&host->lock);
    const HostedTable *hosted = hosted_table(host, table);
    if (!hosted)
        return NULL;
    GTreeNode *after = g_tree_upper_bound(hosted->regions, key);
    return region_ref(
        g_tree_node_value(after ? g_tree_node_previous(after) : g_tree_node_last(hosted->regions)));
}

Region *host_region_before(Host *host, const Region *region)
{
    WITH_SHARED(&host->lock);
    const HostedTable *table = hosted_table(host, region->table);
    GTreeNode *before = g_tree_node_previous(g_tree_lookup_node(table->regions, region->info.start));
    return before ? region_ref(g_tree_node_value(before)) : NULL;
}

static bool load_schemas(Host *host, GError **error)
{
    g_autoptr(Cursor) cursor = store_cursor_over(host->store, NULL, KEY_SCHEMA);
    for (; cursor_valid(cursor); cursor_next(cursor)) {
        g_autoptr(GBytes) record = cursor_value(cursor, error);
        g_autoptr(Schema) schema = record ? schema_decode(slice_of_bytes(record), error) : NULL;
        if (!schema)
            return false;
        host_set_schema(host, schema);
    }
    return cursor_finish(cursor, error);
}

static bool load_regions(Host *host, GError **error)
{
    g_autoptr(Cursor) cursor = store_cursor_over(host->store, NULL, KEY_REGION);
    for (; cursor_valid(cursor); cursor_next(cursor)) {
        g_autoptr(GBytes) record = cursor_value(cursor, error);
        g_autoptr(Region) region =
            record ? region_decode(cursor_key(cursor), slice_of_bytes(record), error) : NULL;
        if (!region)
            return false;
        if (hosted_table(host, region->table)) /* else its table is being purged */
            host_add_region(host, region);
    }
    return cursor_finish(cursor, error);
}

/* A record holds only its region's start, so that regions cannot overlap or leave a gap. */
static bool set_stops(Host *host, GError **error)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, host->tables);
    for (HostedTable *table; g_hash_table_iter_next(&each, NULL, (void **)&table);) {
        Region *region = g_tree_lookup(table->regions, "");
        if (!region)
            return error_set(error, EIO, "the table %s has lost its first region; restore a backup",
                             table->schema->name);
        for (GTreeNode *node = g_tree_node_first(table->regions); (node = g_tree_node_next(node));) {
            g_free(region->info.stop);
            region->info.stop = g_strdup(g_tree_node_key(node));
            region = g_tree_node_value(node);
        }
    }
    return true;
}

static bool refuse_node(Host *host, const char *directory, GError **error)
{
    g_autoptr(Cursor) cursor = store_cursor_over(host->store, NULL, KEY_NODE);
    if (cursor_valid(cursor))
        return error_set(error, EINVAL, "%s belongs to a node of a cluster; name the cluster's URL instead",
                         directory);
    return cursor_finish(cursor, error);
}

static void resize_in_background(void *host)
{
    g_autoptr(GError) error = NULL;
    if (!resize_settle(host, &error))
        worker_report("cannot split or merge a region", error);
}

Host *host_open(const char *directory, const StoreOptions *options, GError **error)
{
    Store *store = store_open(directory, options, error);
    if (!store)
        return NULL;
    Host *host = g_new(Host, 1);
    *host = (Host){
        .regions_interface = local_service(),
        .catalog_interface = local_catalog(),
        .store = store,
        .tables = g_hash_table_new_full(NULL, NULL, NULL, hosted_table_free),
        .regions = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)region_unref),
        .snapshots = g_hash_table_new(NULL, NULL),
        .due = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)region_unref, NULL),
    };
    shared_lock_init(&host->lock);
    if (!refuse_node(host, directory, error) || !load_schemas(host, error) || !load_regions(host, error) ||
        !set_stops(host, error) || !catalog_finish_purges(host, error)) {
        host_close(host, NULL);
        return NULL;
    }
    host->resizer = worker_start("resize", RESIZE_INTERVAL_MS, resize_in_background, host);
    return host;
}

bool host_close(Host *host, GError **error)
{
    worker_stop(host->resizer);
    bool closed = store_close(host->store, error);
    g_hash_table_unref(host->due);
    g_hash_table_unref(host->snapshots);
    g_hash_table_unref(host->tables);
    g_hash_table_unref(host->regions);
    g_free(host);
    return closed;
}

RegionService *host_regions(Host *host)
{
    return &host->regions_interface;
}

Catalog *host_catalog(Host *host)
{
    return &host->catalog_interface;
}
