/* The region interface on the local store. */
#include "region/internal.h"

#include "base/error.h"
#include "region/lower.h"

/* One call's stay in a region, or in a snapshot. */
typedef struct {
    Host *host;
    Records records;
    Region *region;
} Visit;

static bool visit_start(Visit *visit, RegionService *service, const RegionRef *ref, bool to_write,
                        GError **error)
{
    Host *host = HOST_OF(service, regions_interface);
    *visit = (Visit){.host = host, .records = {.store = host->store, .table = ref->table}};
    if (ref->snapshot && to_write)
        return error_set(error, EROFS, "a snapshot cannot be changed");
    if (ref->snapshot) {
        WITH_SHARED(&host->lock);
        visit->records.snapshot = g_hash_table_lookup(host->snapshots, GSIZE_TO_POINTER(ref->snapshot));
        return visit->records.snapshot || error_set(error, EIO, "the snapshot has been closed");
    }
    g_autoptr(Region) region = host_region(host, ref->region, error);
    if (!region || !region_enter(region, ref, to_write, error))
        return false;
    visit->region = g_steal_pointer(&region);
    return true;
}

static void visit_end(Visit *visit)
{
    if (visit->region) {
        region_leave(visit->region);
        region_unref(visit->region);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Visit, visit_end)

static bool local_get(RegionService *service, const RegionRef *ref, const Address *address, GBytes **value,
                      GError **error)
{
    g_auto(Visit) visit = {0};
    return visit_start(&visit, service, ref, false, error) &&
           records_get(&visit.records, address, value, error);
}

static bool local_scan(RegionService *service, const RegionRef *ref, const Scan *scan, GPtrArray *found,
                       GError **error)
{
    g_auto(Visit) visit = {0};
    return visit_start(&visit, service, ref, false, error) &&
           records_scan(&visit.records, scan, found, error);
}

static bool local_read(RegionService *service, const RegionRef *ref, const Address *address, uint64_t offset,
                       void *buffer, size_t size, GError **error)
{
    g_autoptr(GByteArray) body = address_encode(ref->table, address);
    g_auto(Visit) visit = {0};
    return visit_start(&visit, service, ref, false, error) &&
           body_read(visit.records.store, visit.records.snapshot, slice_of_array(body), offset, buffer, size,
                     error);
}

static GArray *local_map(RegionService *service, const RegionRef *ref, const Address *address, Span *range,
                         GError **error)
{
    g_autoptr(GByteArray) body = address_encode(ref->table, address);
    g_auto(Visit) visit = {0};
    if (!visit_start(&visit, service, ref, false, error))
        return NULL;
    return body_map(visit.records.store, visit.records.snapshot, slice_of_array(body), range, error);
}

static void account(const Visit *visit, const GArray *mutations, const RegionSize *changes, RegionSize size)
{
    Region *region = visit->region;
    for (size_t i = 0; region->changes && i < mutations->len; i++) {
        if (!changes[i].entries && !changes[i].bytes && !changes[i].rows)
            continue;
        SizeChange change = {g_strdup(g_array_index(mutations, Mutation, i).address.key), changes[i]};
        g_array_append_val(region->changes, change);
    }
    region->sequence++;
    WITH_MUTEX(&region->lock);
    uint64_t weight_before = region_size_weight(region->info.size);
    region->info.size = size;
    resize_note_change(visit->host, region, weight_before);
}

static bool local_apply(RegionService *service, const RegionRef *ref, const Batch *batch, GError **error)
{
    g_auto(Visit) visit = {0};
    if (!visit_start(&visit, service, ref, true, error))
        return false;
    if (batch->expects_no_feed && host_has_feed(visit.host, ref->table))
        return error_set(error, ERESTART, "the table has gained a feed");
    Region *region = visit.region;
    WITH_MUTEX(&region->writing);
    g_auto(Lowered) lowered = {0};
    if (!batch_lower(&visit.records, batch, &lowered, error))
        return false;
    batch = lowered.batch;
    g_autoptr(StoreBatch) staged = store_batch_new(visit.host->store, batch->use_reserve);
    g_autofree RegionSize *changes = g_new0(RegionSize, batch->mutations->len);
    if (!records_stage(&visit.records, batch, staged, changes, error))
        return false;
    if (!batch->mutations->len)
        return true;
    RegionInfo info = region_info(region);
    for (size_t i = 0; i < batch->mutations->len; i++)
        region_size_add(&info.size, changes[i]);
    /* The size commits with the change, so it is right after any crash. */
    region_store(staged, region, &info, region->sequence + 1);
    if (!store_commit(staged, error))
        return false;
    account(&visit, batch->mutations, changes, info.size);
    return true;
}

static bool local_hold(RegionService *service, const RegionRef *ref, bool to_finish, GError **error)
{
    g_autoptr(Region) region = host_region(HOST_OF(service, regions_interface), ref->region, error);
    return region && region_hold(region, ref, to_finish, error);
}

static void local_release(RegionService *service, const RegionRef *ref, bool unfinished)
{
    g_autoptr(Region) region = host_region(HOST_OF(service, regions_interface), ref->region, NULL);
    region_release(region, unfinished);
}

static uint64_t local_open_snapshot(RegionService *service, G_GNUC_UNUSED GError **error)
{
    Host *host = HOST_OF(service, regions_interface);
    StoreSnapshot *snapshot = store_snapshot(host->store);
    WITH_EXCLUSIVE(&host->lock);
    g_hash_table_insert(host->snapshots, GSIZE_TO_POINTER(++host->last_snapshot), snapshot);
    return host->last_snapshot;
}

static StoreSnapshot *take_snapshot(Host *host, uint64_t number)
{
    WITH_EXCLUSIVE(&host->lock);
    void *snapshot = NULL;
    g_hash_table_steal_extended(host->snapshots, GSIZE_TO_POINTER(number), NULL, &snapshot);
    return snapshot;
}

static void local_close_snapshot(RegionService *service, uint64_t number)
{
    Host *host = HOST_OF(service, regions_interface);
    store_release(host->store, take_snapshot(host, number));
}

static bool local_audit(RegionService *service, const RegionRef *ref, const Audit *audit, GError **error)
{
    g_auto(Visit) visit = {0};
    return visit_start(&visit, service, ref, false, error) &&
           host_audit(visit.host, visit.records.snapshot, ref->table, audit, error);
}

static bool local_sync(RegionService *service, GError **error)
{
    return store_sync(HOST_OF(service, regions_interface)->store, error);
}

static bool local_space(RegionService *service, DiskSpace *space, GError **error)
{
    return store_space(HOST_OF(service, regions_interface)->store, space, error);
}

RegionService local_service(void)
{
    return (RegionService){
        .get = local_get,
        .scan = local_scan,
        .read = local_read,
        .map = local_map,
        .apply = local_apply,
        .hold = local_hold,
        .release = local_release,
        .open_snapshot = local_open_snapshot,
        .close_snapshot = local_close_snapshot,
        .audit = local_audit,
        .sync = local_sync,
        .space = local_space,
    };
}
