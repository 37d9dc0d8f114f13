#include "cluster/client/internal.h"

#include "base/random.h"

enum { HEARTBEAT_MS = 500 };

uint64_t random_number(void)
{
    return random_bits() >> 1 | 1;
}

static void beat(void *data)
{
    Cluster *cluster = data;
    g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(uint64_t));
    holders_list(cluster, numbers);
    moments_list(cluster, numbers);
    Wire__Request request = request_new(WIRE__KIND__RENEW);
    request.n_numbers = numbers->len;
    request.numbers = (uint64_t *)numbers->data;
    if (numbers->len)
        g_array_unref(exchange_with_all(cluster->network, &request, 1));
    writes_forget_old(cluster);
}

Cluster *cluster_join(const ClusterOptions *options, GError **error)
{
    Network *network = network_open(options->url, options->key_file, options->role, error);
    if (!network)
        return NULL;
    Cluster *cluster = g_new(Cluster, 1);
    *cluster =
        (Cluster){.regions = {.audit = remote_audit, .space = remote_space},
                  .catalog = remote_catalog(),
                  .network = network,
                  .atlas = network->atlas,
                  .wait_seconds = options->wait_seconds ? options->wait_seconds : WAIT_SECONDS_DEFAULT};
    reads_install(&cluster->regions);
    writes_install(cluster);
    holds_install(cluster);
    moments_install(cluster);
    cluster->heartbeat = worker_start("heartbeat", HEARTBEAT_MS, beat, cluster);
    return cluster;
}

void cluster_leave(Cluster *cluster)
{
    cluster->network->is_closing = true;
    worker_stop(cluster->heartbeat);
    network_close(cluster->network);
    writes_clear(cluster);
    g_hash_table_unref(cluster->holders);
    g_hash_table_unref(cluster->moments);
    g_free(cluster);
}

RegionService *cluster_regions(Cluster *cluster)
{
    return &cluster->regions;
}

Catalog *cluster_catalog(Cluster *cluster)
{
    return &cluster->catalog;
}

Atlas *cluster_atlas(Cluster *cluster)
{
    return cluster->atlas;
}

Session *cluster_session(Cluster *cluster)
{
    return cluster->network->session;
}
