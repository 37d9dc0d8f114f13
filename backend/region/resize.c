/* Splitting and merging. A region is a range of keys in one store, so each is one small commit. */
#include "region/internal.h"

#include "base/error.h"
#include "base/metrics.h"
#include "region/lower.h"

#include <string.h>

static bool is_too_large(const Region *region)
{
    return region_size_weight(region->info.size) > MAX(region->region_bytes, region->retry_weight);
}

static void add_due(Host *host, Region *region)
{
    WITH_MUTEX(&host->due_lock);
    g_hash_table_add(host->due, region_ref(region));
}

void resize_note_change(Host *host, Region *region, uint64_t weight_before)
{
    uint64_t weight = region_size_weight(region->info.size);
    region->retry_weight = MIN(region->retry_weight, weight + weight / 8);
    if (is_too_large(region)) {
        add_due(host, region);
        worker_wake(host->resizer);
    } else if (weight < weight_before &&
               split_should_merge(region->info.size, (RegionSize){0}, region->region_bytes)) {
        add_due(host, region);
    }
}

void resize_note_rule(Host *host, Region *region, SplitRule rule)
{
    WITH_MUTEX(&region->lock);
    region->region_bytes = rule.region_bytes;
    region->retry_weight = 0;
    add_due(host, region);
}

static bool hold(Region *region, GError **error)
{
    return region_hold(region, &(RegionRef){.epoch = region->info.epoch, .holder = HOST_HOLDER}, false,
                       error);
}

static void set_info(Region *region, RegionInfo info)
{
    WITH_MUTEX(&region->lock);
    if (info.stop != region->info.stop)
        g_free(region->info.stop);
    region->info.stop = info.stop;
    region->info.epoch = info.epoch;
    region->info.pinned = info.pinned;
    region->info.size = info.size;
    region->retry_weight = 0;
}

/* A look at a region while writes go on. What they change is noted, so sizes still come out exact. */
typedef struct {
    Host *host;
    Region *region;
    StoreSnapshot *snapshot;
    RegionSize size;
} Survey;

static void size_change_clear(void *change)
{
    g_free(((SizeChange *)change)->key);
}

static Survey survey_start(Host *host, Region *region)
{
    WITH_MUTEX(&region->writing);
    region->changes = g_array_new(false, false, sizeof(SizeChange));
    g_array_set_clear_func(region->changes, size_change_clear);
    return (Survey){host, region, store_snapshot(host->store), region_info(region).size};
}

static void survey_end(Survey *survey)
{
    store_release(survey->host->store, survey->snapshot);
    WITH_MUTEX(&survey->region->writing);
    g_clear_pointer(&survey->region->changes, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Survey, survey_end)

static bool commit_cut(Host *host, Region *left, Region *right, RegionSize left_size, GError **error)
{
    RegionSize moved;
    if (!records_cut_sheets(&(Records){host->store, NULL, left->table}, right->info.start, &moved, error))
        return false;
    region_size_add(&left_size, moved);
    for (size_t i = 0; i < left->changes->len; i++) {
        const SizeChange *change = &g_array_index(left->changes, SizeChange, i);
        if (key_compare(change->key, right->info.start) < 0)
            region_size_add(&left_size, change->change);
    }
    right->sequence = left->sequence;
    right->info.size = left->info.size;
    region_size_subtract(&right->info.size, left_size);
    RegionInfo info = left->info;
    info.epoch++;
    info.size = left_size;

    g_autoptr(StoreBatch) batch = store_batch_new(host->store, true);
    region_store(batch, left, &info, left->sequence);
    region_store(batch, right, &right->info, right->sequence);
    if (!store_commit(batch, error))
        return false;
    WITH_EXCLUSIVE(&host->lock);
    info.stop = g_strdup(right->info.start);
    set_info(left, info);
    host_add_region(host, right);
    tally_add(TALLY_SPLITS);
    return true;
}

/* `left_size` is what lay before `key` when the survey started. Returns the new region. */
static Region *cut(const Survey *survey, const char *key, RegionSize left_size, bool pinned, GError **error)
{
    Region *left = survey->region;
    Catalog *catalog = host_catalog(survey->host);
    uint64_t id;
    if (!catalog->take_numbers(catalog, COUNTER_REGION, 1, &id, error) || !hold(left, error))
        return NULL;
    Region *right = region_new(left->table, id, key, left->info.stop);
    right->info.pinned = pinned;
    if (!commit_cut(survey->host, left, right, left_size, error))
        g_clear_pointer(&right, region_unref);
    region_release(left, false);
    return right;
}

static SplitRule rule_of(Host *host, const Region *region)
{
    WITH_SHARED(&host->lock);
    return ((const HostedTable *)g_hash_table_lookup(host->tables, GUINT_TO_POINTER(region->table)))
        ->schema->split;
}

/* Adds both halves to `work`, since either may still be too large. */
static bool split(Host *host, Region *region, GPtrArray *work, GError **error)
{
    SplitRule rule = rule_of(host, region);
    g_auto(Survey) survey = survey_start(host, region);
    g_auto(Cutter) cutter = cutter_start(rule, survey.size);
    if (cutter.total <= rule.region_bytes)
        return true;
    bool walked = sizes_feed(&(Records){host->store, survey.snapshot, region->table},
                             (KeyRange){region->info.start, region->info.stop}, &cutter, error);
    if (!walked || !cutter.cut) {
        WITH_MUTEX(&region->lock);
        region->retry_weight = cutter.total + cutter.total / 8;
        return walked;
    }
    Region *right = cut(&survey, cutter.cut, cutter.left, false, error);
    if (right) {
        g_ptr_array_add(work, right);
        g_ptr_array_add(work, region_ref(region));
    }
    return right != NULL;
}

static bool should_merge(Region *left, Region *right, uint64_t region_bytes)
{
    if (!left || !right)
        return false;
    RegionInfo a = region_info(left), b = region_info(right);
    return !b.pinned && split_should_merge(a.size, b.size, region_bytes);
}

static bool commit_merge(Host *host, Region *left, Region *right, GError **error)
{
    RegionInfo info = left->info;
    info.epoch++;
    region_size_add(&info.size, right->info.size);
    uint64_t sequence = MAX(left->sequence, right->sequence);
    g_autoptr(GByteArray) key = region_key(right);
    g_autoptr(StoreBatch) batch = store_batch_new(host->store, true);
    region_store(batch, left, &info, sequence);
    store_delete(batch, slice_of_array(key));
    if (!store_commit(batch, error))
        return false;
    WITH_EXCLUSIVE(&host->lock);
    left->sequence = sequence;
    info.stop = g_strdup(right->info.stop);
    set_info(left, info);
    host_remove_region(host, right);
    tally_add(TALLY_MERGES);
    return true;
}

static bool merge(Host *host, Region *left, Region *right, GPtrArray *work, GError **error)
{
    if (!hold(left, error))
        return false;
    bool merged = hold(right, error);
    if (merged) {
        merged = commit_merge(host, left, right, error);
        region_release(right, false);
    }
    region_release(left, false);
    if (merged)
        g_ptr_array_add(work, region_ref(left));
    return merged;
}

static bool needs_split(Region *region)
{
    WITH_MUTEX(&region->lock);
    return is_too_large(region);
}

static bool resize(Host *host, Region *region, GPtrArray *work, GError **error)
{
    if (region->gone)
        return true;
    if (needs_split(region))
        return split(host, region, work, error);
    uint64_t region_bytes = rule_of(host, region).region_bytes;
    g_autoptr(Region) before = host_region_before(host, region);
    g_autoptr(Region) after =
        *region->info.stop ? host_region_at(host, region->table, region->info.stop) : NULL;
    if (should_merge(before, region, region_bytes))
        return merge(host, before, region, work, error);
    return !should_merge(region, after, region_bytes) || merge(host, region, after, work, error);
}

static GPtrArray *take_due(Host *host)
{
    WITH_MUTEX(&host->due_lock);
    GPtrArray *work = g_ptr_array_new_with_free_func((GDestroyNotify)region_unref);
    GHashTableIter each;
    g_hash_table_iter_init(&each, host->due);
    for (void *region; g_hash_table_iter_next(&each, &region, NULL); g_hash_table_iter_steal(&each))
        g_ptr_array_add(work, region);
    return work;
}

bool resize_settle(Host *host, GError **error)
{
    WITH_MUTEX(&host->resize_lock);
    g_autoptr(GPtrArray) work = take_due(host);
    g_autoptr(GError) first = NULL;
    while (work->len) {
        g_autoptr(Region) region = g_ptr_array_steal_index(work, work->len - 1);
        if (!resize(host, region, work, first ? NULL : &first))
            add_due(host, region);
    }
    return !first || error_move(error, &first);
}

static bool pin(Host *host, Region *region, GError **error)
{
    if (!hold(region, error))
        return false;
    RegionInfo info = region->info;
    info.pinned = true;
    g_autoptr(StoreBatch) batch = store_batch_new(host->store, true);
    region_store(batch, region, &info, region->sequence);
    bool pinned = store_commit(batch, error);
    if (pinned)
        set_info(region, info);
    region_release(region, false);
    return pinned;
}

bool resize_pin_cut(Host *host, uint32_t table, const char *key, GError **error)
{
    WITH_MUTEX(&host->resize_lock);
    g_autoptr(Region) region = host_region_at(host, table, key);
    if (!region)
        return error_set(error, ENOENT, "the table is gone");
    if (strcmp(region->info.start, key) == 0)
        return pin(host, region, error);
    g_auto(Survey) survey = survey_start(host, region);
    RegionSize left;
    if (!sizes_sum(&(Records){host->store, survey.snapshot, table}, (KeyRange){region->info.start, key},
                   &left, error))
        return false;
    g_autoptr(Region) right = cut(&survey, key, left, true, error);
    add_due(host, region);
    return right != NULL;
}
