/* The region interface's hold and release. The heartbeat renews a holder for as long as it has a region. */
#include "cluster/client/internal.h"

enum { RELEASE_SECONDS = 2 * LEASE_SECONDS }; /* a hold that is not released ends by itself */

typedef struct {
    size_t regions;
    gint64 since;
    const char *node; /* the only one that has its first region, or NULL */
    bool is_spread;
} Holder;

static Holder *holder_of(Cluster *cluster, uint64_t number)
{
    return g_hash_table_lookup(cluster->holders, GSIZE_TO_POINTER(number));
}

/* `placement` is NULL if it is not known. */
static void count_hold(Cluster *cluster, uint64_t number, const Placement *placement)
{
    const char *node = placement && placement->copies.count == 1 ? placement->copies.names[0] : NULL;
    WITH_MUTEX(&cluster->lock);
    Holder *holder = holder_of(cluster, number);
    if (!holder) {
        holder = g_new(Holder, 1);
        *holder = (Holder){.since = g_get_monotonic_time(), .node = node};
        g_hash_table_insert(cluster->holders, GSIZE_TO_POINTER(number), holder);
    }
    holder->regions++;
    /* Of several copies, different ones may survive for each region. */
    holder->is_spread |= !node || node != holder->node;
}

static void count_release(Cluster *cluster, uint64_t number)
{
    WITH_MUTEX(&cluster->lock);
    if (--holder_of(cluster, number)->regions == 0)
        g_hash_table_remove(cluster->holders, GSIZE_TO_POINTER(number));
}

bool holder_is_spread(Cluster *cluster, uint64_t number)
{
    WITH_MUTEX(&cluster->lock);
    const Holder *holder = holder_of(cluster, number);
    return holder && holder->is_spread;
}

void holders_list(Cluster *cluster, GArray *numbers)
{
    WITH_MUTEX(&cluster->lock);
    GHashTableIter each;
    g_hash_table_iter_init(&each, cluster->holders);
    for (void *key, *holder; g_hash_table_iter_next(&each, &key, &holder);) {
        uint64_t number = GPOINTER_TO_SIZE(key);
        if (g_get_monotonic_time() > ((const Holder *)holder)->since + G_TIME_SPAN_SECOND / 2)
            g_array_append_val(numbers, number);
    }
}

static bool remote_hold(RegionService *service, const RegionRef *ref, bool to_finish, GError **error)
{
    Cluster *cluster = CLUSTER_OF(service, regions);
    g_auto(Call) call = call_new(cluster, WIRE__KIND__HOLD, ref);
    call.request.unfinished = to_finish;
    call.request.revision = to_finish ? atlas_revision(cluster->atlas) : 0;
    if (!call_run(&call, error))
        return false;
    g_autoptr(Placement) placement = atlas_await(cluster->atlas, call.exchange.reply->revision, 100)
                                         ? atlas_region(cluster->atlas, ref->region)
                                         : NULL;
    count_hold(cluster, ref->holder, placement);
    return true;
}

bool region_let_go(Cluster *cluster, const RegionRef *ref, bool unfinished)
{
    g_auto(Call) call = call_new(cluster, WIRE__KIND__RELEASE, ref);
    call.request.unfinished = unfinished;
    call.seconds = MIN(call.seconds, RELEASE_SECONDS);
    bool was_held = call_run(&call, NULL) && call.exchange.reply->is_found;
    count_release(cluster, ref->holder);
    return was_held;
}

static void remote_release(RegionService *service, const RegionRef *ref, bool unfinished)
{
    region_let_go(CLUSTER_OF(service, regions), ref, unfinished);
}

void holds_install(Cluster *cluster)
{
    cluster->regions.hold = remote_hold;
    cluster->regions.release = remote_release;
    cluster->holders = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}
