/* A process's way into a cluster: the region and catalog interfaces over RPC and etcd.
 *
 * A call that reaches no copy waits and tries again. It fails with EIO once `wait_seconds` have passed, and
 * with EINTR as soon as patience_is_out(). Safe from any thread. */
#pragma once

#include "cluster/session.h"
#include "region/service.h"

enum { WAIT_SECONDS_DEFAULT = 60 };

typedef struct Cluster Cluster;

typedef struct {
    const char *url, *key_file;
    const char *role;      /* see cluster/session.h */
    unsigned wait_seconds; /* 0 for the default */
} ClusterOptions;

/* Errors: those of cipher_load() and atlas_open(). */
Cluster *cluster_join(const ClusterOptions *options, GError **error);

/* No other call may be under way. */
void cluster_leave(Cluster *cluster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cluster, cluster_leave)

/* All are borrowed from `cluster`. */
RegionService *cluster_regions(Cluster *cluster);
Catalog *cluster_catalog(Cluster *cluster);
Atlas *cluster_atlas(Cluster *cluster);
Session *cluster_session(Cluster *cluster);

/* Names the node on this machine, which need not exist. Its copies then serve reads while they are current.
 */
void cluster_set_own_node(Cluster *cluster, const char *name);

/* How many bytes of bodies the calling thread has read from any other node. */
uint64_t cluster_bytes_read_remotely(void);

/* The schemas and regions of an open snapshot, borrowed until it is closed. It changes nothing. */
Catalog *cluster_snapshot_catalog(Cluster *cluster, uint64_t snapshot);

/* Whoever changes schemas holds this lock of cluster/session.h. The catalog's changes require it. */
#define DEFINE_LOCK "define"

typedef struct {
    Member *member;
    bool answered; /* else `space` is zeros */
    DiskSpace space;
    char *hardware; /* the JSON of base/hardware.h, or NULL */
} NodeReport;

typedef struct {
    Placement *placement;
    bool is_known; /* a node with a copy answered; else the sizes are zeros */
    bool is_stuck; /* it should be copied to another node, but has damage that no copy can heal */
    RegionSize size;
    uint64_t column_bytes;
} RegionReport;

/* The nodes and the regions, with what the nodes say of them. It owns its parts. */
typedef struct {
    Settings settings;
    GArray *nodes;   /* of NodeReport, by name */
    GArray *regions; /* of RegionReport, by table and key */
    /* What files can take in all, and still take, given the number of copies and the nodes that answered. */
    DiskSpace usable;
} Census;

/* Always reports all regions. Unless `column` is ALL_COLUMNS, those of `table` also count its bytes.
 * It gives a node a few seconds to answer, and does not fail. */
Census *cluster_census(Cluster *cluster, uint32_t table, uint32_t column);
/* Fails with EIO, saying what to do, if so many regions of the table (or ALL_TABLES) are stuck. */
bool census_check_stuck(const Census *census, uint32_t table, size_t at_least, GError **error);
void census_free(Census *census);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Census, census_free)
