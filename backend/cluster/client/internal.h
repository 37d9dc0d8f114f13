/* What the files of a client share. No lock is held while waiting for another process, but `space_lock`. */
#pragma once

#include "base/error.h"
#include "base/lock.h"
#include "base/worker.h"
#include "cluster/choice.h"
#include "cluster/client.h"
#include "cluster/exchange.h"

enum { BRIEF_SECONDS = 3 }; /* for a node to answer what needs no work */

struct Cluster {
    RegionService regions;
    Catalog catalog;
    Network *network;
    Atlas *atlas; /* the network's */
    unsigned wait_seconds;
    _Atomic(const char *) own_node; /* interned, or NULL */
    Worker *heartbeat;

    Mutex lock;          /* guards the next five */
    GPtrArray *lanes;    /* the idle ones */
    GHashTable *debts;   /* from a region's id to what this client wrote there and has not synced */
    bool has_lost_write; /* an acknowledged one; every sync fails from then on */
    GHashTable *holders; /* from a holder's number to its Holder */
    GHashTable *moments; /* from a snapshot's number to its Moment */

    Mutex space_lock;
    DiskSpace space;
    gint64 space_until;
    unsigned space_copies; /* the setting for which `space` holds */
};

#define CLUSTER_OF(pointer, member) ((Cluster *)((char *)(pointer)-offsetof(Cluster, member)))

/* A snapshot of the whole cluster. It does not change. */
typedef struct {
    Catalog catalog;
    uint64_t number;
    GPtrArray *schemas;
    GPtrArray *regions; /* by table and key; `copies` are those nodes that have the snapshot */
    GHashTable *by_id;  /* borrowed from `regions` */
    GPtrArray *nodes;   /* the names of all that have it */
} Moment;

/* call.c: one request about one region, sent until a node that can answer it has. */
typedef struct Call Call;
struct Call {
    Cluster *cluster;
    Wire__Request request;
    Draft draft;
    const char *key;  /* if not NULL, it goes to whichever region has this key */
    unsigned seconds; /* how long to go on trying */
    bool is_slow;     /* the node may take any time over it */
    bool is_change;   /* once sent, it is not dropped for an impatient caller */
    /* Sees each frame of a reply. If it fails, so does the call. */
    bool (*take)(Call *call, GError **error);
    void *data;
    bool is_once; /* it is not sent again once `take` has seen a frame */
    void *room;   /* as in a Frame */
    size_t room_size;

    Placement *placement; /* of the latest try */
    Exchange exchange;
    size_t frames;    /* that the latest try has had before this one */
    bool is_in_doubt; /* a try that failed may have been carried out */
};

Call call_new(Cluster *cluster, Wire__Kind kind, const RegionRef *ref);
Call call_at_key(Cluster *cluster, Wire__Kind kind, uint32_t table, const char *key);
/* Errors: those of region/service.h, with ENOLCK for a lost hold; ENOENT if the table of `key` is gone. */
bool call_run(Call *call, GError **error);
void call_clear(Call *call);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Call, call_clear)

/* Waiting for the cluster: `while (!try(&cause)) if (!retry_pause(&retry, &cause, error)) fail`. */
typedef struct {
    Cluster *cluster;
    unsigned seconds;
    gint64 deadline;
    unsigned pause_ms;
} Retry;

Retry retry_start(Cluster *cluster, unsigned seconds);
/* Clears `*cause`, and pauses until the atlas changes or briefly. Errors: EIO, EINTR. */
bool retry_pause(Retry *retry, GError **cause, GError **error);

/* reads.c */
void reads_install(RegionService *service);
/* Passes `*cause` on in the region interface's terms. */
bool region_error(GError **error, GError **cause);

/* writes.c */
void writes_install(Cluster *cluster);
void writes_forget_old(Cluster *cluster);
void writes_clear(Cluster *cluster);
/* Makes the region's primary serve, and drop any backup that is out of step. */
bool region_probe(Cluster *cluster, uint32_t table, const char *key, GError **error);

/* holds.c */
void holds_install(Cluster *cluster);
bool holder_is_spread(Cluster *cluster, uint64_t holder); /* its regions lie on more than one node */
bool region_let_go(Cluster *cluster, const RegionRef *ref,
                   bool unfinished);                  /* false if it had lost the hold */
void holders_list(Cluster *cluster, GArray *numbers); /* those old enough to need renewing */

/* moment.c */
void moments_install(Cluster *cluster);
const Moment *moment_find(Cluster *cluster, uint64_t number, GError **error);
const Placement *moment_region_at(const Moment *moment, uint32_t table, const char *key); /* or NULL */
void moments_list(Cluster *cluster, GArray *numbers);

/* audit.c, scrub.c */
bool remote_audit(RegionService *service, const RegionRef *ref, const Audit *audit, GError **error);
bool scrub_cluster(Cluster *cluster, const Moment *moment, const Audit *audit, GError **error);
/* Shows `visit` the sights in an exchange's latest frame. */
bool show_sights(const Exchange *exchange, SightVisitor visit, void *data, GError **error);

/* catalog.c */
Catalog remote_catalog(void);
/* A map of those of `regions` that are the table's. Errors: ENOENT. */
RegionMap *map_of_placements(const GPtrArray *regions, uint32_t table, GError **error);

/* census.c */
bool remote_space(RegionService *service, DiskSpace *space, GError **error);

uint64_t random_number(void); /* of 63 bits, never 0 */
