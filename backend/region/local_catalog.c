/* The catalog interface on the local store. */
#include "region/internal.h"

#include "base/error.h"

enum { COUNTER_VERSION = 1, FIRST_NUMBER = 2 };

static GPtrArray *local_schemas(Catalog *catalog, G_GNUC_UNUSED GError **error)
{
    Host *host = HOST_OF(catalog, catalog_interface);
    WITH_SHARED(&host->lock);
    GPtrArray *schemas = g_ptr_array_new_with_free_func((GDestroyNotify)schema_unref);
    GHashTableIter each;
    g_hash_table_iter_init(&each, host->tables);
    for (HostedTable *table; g_hash_table_iter_next(&each, NULL, (void **)&table);)
        g_ptr_array_add(schemas, schema_ref(table->schema));
    return schemas;
}

static bool local_take_numbers(Catalog *catalog, Counter counter, uint64_t count, uint64_t *first,
                               GError **error)
{
    Host *host = HOST_OF(catalog, catalog_interface);
    WITH_MUTEX(&host->counter_lock);
    g_autoptr(GByteArray) key = catalog_key(KEY_COUNTER, counter);
    g_autoptr(GBytes) stored = NULL;
    if (!store_get(host->store, NULL, slice_of_array(key), &stored, error))
        return false;
    Reader in = reader_of(slice_of_bytes(stored));
    if (stored && !take_version(&in, COUNTER_VERSION, "counter", error))
        return false;
    *first = stored ? take_varint(&in) : FIRST_NUMBER;
    g_autoptr(GByteArray) record = g_byte_array_new();
    put_u8(record, COUNTER_VERSION);
    put_varint(record, *first + count);
    g_autoptr(StoreBatch) batch = store_batch_new(host->store, true);
    store_put(batch, slice_of_array(key), slice_of_array(record));
    return reader_finish(&in, "counter", error) && store_commit(batch, error);
}

static bool local_put_schema(Catalog *catalog, Schema *schema, GError **error)
{
    Host *host = HOST_OF(catalog, catalog_interface);
    g_autoptr(Region) existing = host_region_at(host, schema->id, "");
    uint64_t id = 0;
    if (!existing && !local_take_numbers(catalog, COUNTER_REGION, 1, &id, error))
        return false;
    g_autoptr(Region) first = existing ? NULL : region_new(schema->id, id, "", "");
    g_autoptr(GByteArray) key = catalog_key(KEY_SCHEMA, schema->id);
    g_autoptr(GBytes) record = schema_encode(schema);
    g_autoptr(StoreBatch) batch = store_batch_new(host->store, existing != NULL);
    store_put(batch, slice_of_array(key), slice_of_bytes(record));
    if (first)
        region_store(batch, first, &first->info, 0);
    if (!store_commit(batch, error))
        return false;
    WITH_EXCLUSIVE(&host->lock);
    host_set_schema(host, schema);
    if (first)
        host_add_region(host, first);
    return true;
}

static bool purge(Store *store, uint32_t table, GError **error)
{
    const char last_kinds[] = {KEY_SHEETS, KEY_REGION, KEY_PURGE, 0};
    g_autofree char *kinds = g_strconcat(ALL_SPACES, last_kinds, NULL);
    for (const char *kind = kinds; *kind; kind++) {
        g_autoptr(GByteArray) start = catalog_key(*kind, table), stop = catalog_key(*kind, table + 1);
        if (!records_erase_stretch(slice_of_array(start), slice_of_array(stop), store, error))
            return false;
    }
    return true;
}

bool catalog_finish_purges(Host *host, GError **error)
{
    g_autoptr(Cursor) cursor = store_cursor_over(host->store, NULL, KEY_PURGE);
    for (; cursor_valid(cursor); cursor_next(cursor)) {
        Reader key = reader_of(cursor_key(cursor));
        take_u8(&key);
        uint32_t table = take_be32(&key);
        if (!reader_finish(&key, "purge", error) || !purge(host->store, table, error))
            return false;
    }
    return cursor_finish(cursor, error);
}

static GPtrArray *regions_of(Host *host, uint32_t id)
{
    GPtrArray *regions = g_ptr_array_new_with_free_func((GDestroyNotify)region_unref);
    const HostedTable *table = g_hash_table_lookup(host->tables, GUINT_TO_POINTER(id));
    for (GTreeNode *node = table ? g_tree_node_first(table->regions) : NULL; node;
         node = g_tree_node_next(node))
        g_ptr_array_add(regions, region_ref(g_tree_node_value(node)));
    return regions;
}

static GPtrArray *list_regions(Host *host, uint32_t table)
{
    WITH_SHARED(&host->lock);
    return regions_of(host, table);
}

static bool forget_table(Host *host, uint32_t table, GError **error)
{
    WITH_MUTEX(&host->resize_lock);
    g_autoptr(GByteArray) schema = catalog_key(KEY_SCHEMA, table);
    g_autoptr(GByteArray) marker = catalog_key(KEY_PURGE, table);
    g_autoptr(StoreBatch) batch = store_batch_new(host->store, true);
    store_delete(batch, slice_of_array(schema));
    store_put(batch, slice_of_array(marker), slice_of("", 0));
    if (!store_commit(batch, error))
        return false;
    g_autoptr(GPtrArray) regions = list_regions(host, table);
    for (size_t i = 0; i < regions->len; i++) {
        Region *region = regions->pdata[i];
        region_hold(region, &(RegionRef){.epoch = region->info.epoch, .holder = HOST_HOLDER}, true, NULL);
    }
    WITH_EXCLUSIVE(&host->lock);
    for (size_t i = 0; i < regions->len; i++) {
        host_remove_region(host, regions->pdata[i]);
        region_release(regions->pdata[i], false);
    }
    g_hash_table_remove(host->tables, GUINT_TO_POINTER(table));
    return true;
}

static bool local_remove_table(Catalog *catalog, uint32_t table, GError **error)
{
    Host *host = HOST_OF(catalog, catalog_interface);
    return forget_table(host, table, error) && purge(host->store, table, error);
}

static RegionMap *local_region_map(Catalog *catalog, uint32_t table, bool settled, GError **error)
{
    Host *host = HOST_OF(catalog, catalog_interface);
    if (settled) /* the map is true even if a split fails, and the background thread logs that */
        resize_settle(host, NULL);
    WITH_SHARED(&host->lock);
    g_autoptr(GPtrArray) regions = regions_of(host, table);
    if (!regions->len) {
        error_set(error, ENOENT, "the table is gone");
        return NULL;
    }
    RegionMap *map = region_map_new(regions->len);
    for (size_t i = 0; i < regions->len; i++) {
        RegionInfo *info = &map->regions[i];
        *info = region_info(regions->pdata[i]);
        info->start = g_strdup(info->start);
        info->stop = g_strdup(info->stop);
    }
    return map;
}

static bool local_pin_cut(Catalog *catalog, uint32_t table, const char *key, GError **error)
{
    return resize_pin_cut(HOST_OF(catalog, catalog_interface), table, key, error);
}

Catalog local_catalog(void)
{
    return (Catalog){
        .schemas = local_schemas,
        .put_schema = local_put_schema,
        .remove_table = local_remove_table,
        .region_map = local_region_map,
        .pin_cut = local_pin_cut,
        .take_numbers = local_take_numbers,
    };
}
