#include "table/internal.h"

#include "cluster/admission.h"
#include "cluster/client.h"

#include <string.h>

enum { INODES_PER_RESERVATION = 4096 };

static Tables *tables_new(RegionService *regions, Catalog *catalog)
{
    Tables *tables = g_new(Tables, 1);
    *tables = (Tables){
        .regions = regions,
        .catalog = catalog,
        .schemas = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)schema_unref),
        .names = g_hash_table_new(g_str_hash, g_str_equal),
        .maps = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)region_map_unref),
        .unique = (uint64_t)g_random_int() << 31 | 1,
    };
    shared_lock_init(&tables->cache_lock);
    shared_lock_init(&tables->spanning);
    shared_lock_init(&tables->observer_lock);
    return tables;
}

void tables_cache_schema(Tables *tables, uint32_t table, Schema *schema)
{
    WITH_EXCLUSIVE(&tables->cache_lock);
    const Schema *old = g_hash_table_lookup(tables->schemas, GUINT_TO_POINTER(table));
    if (old && g_hash_table_lookup(tables->names, old->name) == old)
        g_hash_table_remove(tables->names, old->name);
    if (!schema) {
        g_hash_table_remove(tables->schemas, GUINT_TO_POINTER(table));
        g_hash_table_remove(tables->maps, GUINT_TO_POINTER(table));
        return;
    }
    g_hash_table_insert(tables->schemas, GUINT_TO_POINTER(table), schema_ref(schema));
    if (table != ROOT_TABLE)
        g_hash_table_replace(tables->names, schema->name, schema);
}

static GList *cached_tables(Tables *tables)
{
    WITH_SHARED(&tables->cache_lock);
    return g_hash_table_get_keys(tables->schemas);
}

/* Takes in what other processes of a cluster have done to the schemas. */
static void refresh_schemas(Tables *tables)
{
    Atlas *atlas = tables->cluster && !tables->snapshot ? cluster_atlas(tables->cluster) : NULL;
    if (!atlas || tables->schemas_version == atlas_schemas_version(atlas))
        return;
    WITH_MUTEX(&tables->refresh_lock);
    uint64_t version = atlas_schemas_version(atlas);
    g_autoptr(GList) known = cached_tables(tables);
    for (const GList *each = known; each; each = each->next) {
        g_autoptr(Schema) schema = atlas_schema(atlas, GPOINTER_TO_UINT(each->data));
        if (!schema)
            tables_cache_schema(tables, GPOINTER_TO_UINT(each->data), NULL);
    }
    g_autoptr(GPtrArray) schemas = atlas_schemas(atlas);
    for (size_t i = 0; i < schemas->len; i++)
        tables_cache_schema(tables, ((Schema *)schemas->pdata[i])->id, schemas->pdata[i]);
    tables->schemas_version = version;
}

/* A table that cannot be put in order is no reason to withhold the others, or its own readable rows. */
static void recover_table(Tables *tables, const Schema *schema)
{
    g_autoptr(GError) error = NULL;
    if (!intents_finish(tables, schema->id, &error) || !orphans_drop(tables, schema->id, &error))
        g_warning("cannot finish what was under way in the table %s: %s", schema->name, error->message);
}

static bool load_schemas(Tables *tables, bool recover, GError **error)
{
    g_autoptr(GPtrArray) schemas = tables->catalog->schemas(tables->catalog, error);
    for (size_t i = 0; schemas && i < schemas->len; i++) {
        Schema *schema = schemas->pdata[i];
        tables_cache_schema(tables, schema->id, schema);
        g_autoptr(RegionMap) map = route_map(tables, schema->id, error);
        if (!map)
            return false;
        if (recover)
            recover_table(tables, schema);
    }
    return schemas != NULL;
}

Tables *tables_open_embedded(const char *directory, const StoreOptions *options, GError **error)
{
    Host *host = host_open(directory, options, error);
    if (!host)
        return NULL;
    Tables *tables = tables_new(host_regions(host), host_catalog(host));
    tables->host = host;
    if (load_schemas(tables, true, error) && define_recover(tables, error))
        return tables;
    tables_close(tables, NULL);
    return NULL;
}

bool tables_is_url(const char *location)
{
    return strstr(location, "://") || g_str_has_prefix(location, "etcd:"); /* a typo must make no store */
}

/* A region with an unfinished change says so itself, and peers_sweep() does the rest of recovery. */
static Tables *open_cluster(const char *url, const StoreOptions *options, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_join(
        &(ClusterOptions){url, options->key_file, admission_role(options->purpose), options->wait_seconds},
        error);
    if (!cluster || !admission_check(cluster_atlas(cluster), options->purpose, error))
        return NULL;
    Tables *tables = tables_new(cluster_regions(cluster), cluster_catalog(cluster));
    tables->schemas_version = UINT64_MAX;
    peers_start(tables, cluster_atlas(cluster), cluster_session(cluster), options);
    tables->cluster = g_steal_pointer(&cluster);
    if (options->purpose == PURPOSE_RESTORE || define_recover(tables, error))
        return tables;
    tables_close(tables, NULL);
    return NULL;
}

Tables *tables_open(const char *location, const StoreOptions *options, GError **error)
{
    return tables_is_url(location) ? open_cluster(location, options, error)
                                   : tables_open_embedded(location, options, error);
}

struct Cluster *tables_cluster(const Tables *tables)
{
    return tables->cluster;
}

bool tables_close(Tables *tables, GError **error)
{
    bool closed = true;
    peers_stop(tables);
    if (tables->snapshot) {
        tables->regions->close_snapshot(tables->regions, tables->snapshot);
    } else if (tables->cluster) {
        closed = tables_sync(tables, error);
        cluster_leave(tables->cluster);
    } else {
        closed = host_close(tables->host, error);
    }
    g_hash_table_unref(tables->maps);
    g_hash_table_unref(tables->names);
    g_hash_table_unref(tables->schemas);
    g_free(tables);
    return closed;
}

static uint64_t open_snapshot(Tables *tables, GError **error)
{
    WITH_EXCLUSIVE(&tables->spanning);
    return tables->regions->open_snapshot(tables->regions, error);
}

static bool finish_all_intents(Tables *tables, GError **error)
{
    g_autoptr(GPtrArray) schemas = tables->catalog->schemas(tables->catalog, error);
    for (size_t i = 0; schemas && i < schemas->len; i++)
        if (!intents_finish(tables, ((const Schema *)schemas->pdata[i])->id, error))
            return false;
    return schemas != NULL;
}

/* An embedded view reads the live catalog, since any region's number will do for its snapshot. */
Tables *tables_snapshot(Tables *tables, GError **error)
{
    g_auto(Turn) turn = {0};
    if (!turn_take(&turn, tables, error))
        return NULL;
    uint64_t snapshot;
    for (g_autoptr(GError) cause = NULL; !(snapshot = open_snapshot(tables, &cause)); g_clear_error(&cause))
        if (error_code(cause) == EINPROGRESS ? !finish_all_intents(tables, error)
                                             : !error_move(error, &cause))
            return NULL;
    Tables *view =
        tables_new(tables->regions,
                   tables->cluster ? cluster_snapshot_catalog(tables->cluster, snapshot) : tables->catalog);
    view->cluster = tables->cluster;
    view->snapshot = snapshot;
    if (load_schemas(view, false, error))
        return view;
    tables_close(view, NULL);
    return NULL;
}

bool tables_sync(Tables *tables, GError **error)
{
    return tables->regions->sync(tables->regions, error);
}

bool tables_space(Tables *tables, DiskSpace *space, GError **error)
{
    return tables->regions->space(tables->regions, space, error);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(Schema *const *)a)->name, (*(Schema *const *)b)->name);
}

GPtrArray *tables_list(Tables *tables)
{
    refresh_schemas(tables);
    WITH_SHARED(&tables->cache_lock);
    GPtrArray *schemas = g_ptr_array_new_with_free_func((GDestroyNotify)schema_unref);
    GHashTableIter each;
    g_hash_table_iter_init(&each, tables->names);
    for (void *schema; g_hash_table_iter_next(&each, NULL, &schema);)
        g_ptr_array_add(schemas, schema_ref(schema));
    g_ptr_array_sort(schemas, compare_names);
    return schemas;
}

Schema *tables_schema(Tables *tables, uint32_t table, GError **error)
{
    refresh_schemas(tables);
    WITH_SHARED(&tables->cache_lock);
    Schema *schema = g_hash_table_lookup(tables->schemas, GUINT_TO_POINTER(table));
    if (!schema)
        error_set(error, ENOENT, "the table is gone");
    return schema ? schema_ref(schema) : NULL;
}

Schema *tables_schema_named(Tables *tables, const char *name, GError **error)
{
    refresh_schemas(tables);
    WITH_SHARED(&tables->cache_lock);
    Schema *schema = g_hash_table_lookup(tables->names, name);
    if (!schema)
        error_set(error, ENOENT, "there is no table \"%s\"", name);
    return schema ? schema_ref(schema) : NULL;
}

RegionMap *tables_regions(Tables *tables, uint32_t table, GError **error)
{
    if (tables->snapshot)
        return route_map(tables, table, error);
    return tables->catalog->region_map(tables->catalog, table, true, error);
}

bool tables_take_inodes(Tables *tables, uint64_t count, uint64_t *first, GError **error)
{
    WITH_MUTEX(&tables->inode_lock);
    if (tables->inodes_left < count) {
        uint64_t reserved = MAX(count, INODES_PER_RESERVATION);
        if (!tables->catalog->take_numbers(tables->catalog, COUNTER_INODE, reserved, &tables->next_inode,
                                           error))
            return false;
        tables->inodes_left = reserved;
    }
    tables->inodes_left -= count;
    *first = tables->next_inode;
    tables->next_inode += count;
    return true;
}

bool tables_take_inode(Tables *tables, uint64_t *ino, GError **error)
{
    return tables_take_inodes(tables, 1, ino, error);
}

struct timespec time_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now;
}
