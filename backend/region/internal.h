/* What the files of the host share. Nothing outside region/ includes this.
 *
 * Lock order: resize_lock, a hold, a region's `writing`, the host's `lock`, a region's `lock`, due_lock. */
#pragma once

#include "base/lock.h"
#include "base/worker.h"
#include "region/host.h"
#include "region/sizes.h"

#include <stdatomic.h>

typedef struct {
    char *key;
    RegionSize change;
} SizeChange;

/* Reference counted. Its range and epoch change only under a hold, with both locks. */
typedef struct {
    uint32_t table;
    RegionInfo info;
    uint64_t sequence; /* of its last batch */

    Mutex lock; /* for `info` and what follows */
    Condition changed;
    unsigned users;
    uint64_t holder;
    bool unfinished, gone;
    uint64_t region_bytes; /* of the table's rule */
    uint64_t retry_weight; /* it had no place to cut, and tries again past this */

    Mutex writing;   /* one batch at a time */
    GArray *changes; /* of SizeChange, since a split took its snapshot; else NULL */
} Region;

typedef struct {
    Schema *schema;
    GTree *regions; /* from start to Region */
} HostedTable;

struct Host {
    RegionService regions_interface;
    Catalog catalog_interface;
    Store *store;

    SharedLock lock;
    GHashTable *tables;    /* from id to HostedTable */
    GHashTable *regions;   /* from id to Region */
    GHashTable *snapshots; /* from number to StoreSnapshot */
    uint64_t last_snapshot;

    Mutex counter_lock;
    Mutex resize_lock; /* one split, merge or removal at a time */
    Mutex due_lock;
    GHashTable *due; /* the Regions that may need a split or a merge */
    Worker *resizer;
};

#define HOST_OF(interface, member) ((Host *)((char *)(interface)-offsetof(Host, member)))

/* The holder for the host's own work. */
#define HOST_HOLDER UINT64_MAX

/* region.c: one region's state, and waiting for it. */
Region *region_new(uint32_t table, uint64_t id, const char *start, const char *stop);
Region *region_ref(Region *region);
void region_unref(Region *region);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Region, region_unref)
RegionInfo region_info(Region *region); /* its keys are borrowed until the range changes */
bool region_enter(Region *region, const RegionRef *ref, bool to_write, GError **error);
void region_leave(Region *region);
bool region_hold(Region *region, const RegionRef *ref, bool to_finish, GError **error);
void region_release(Region *region, bool unfinished);
GByteArray *catalog_key(char kind, uint32_t table);
GByteArray *region_key(const Region *region);
void region_store(StoreBatch *batch, const Region *region, const RegionInfo *info, uint64_t sequence);
Region *region_decode(Slice key, Slice record, GError **error); /* with an open stop */

/* host.c */
Region *host_region(Host *host, uint64_t id, GError **error);
Region *host_region_at(Host *host, uint32_t table, const char *key);
Region *host_region_before(Host *host, const Region *region);
void host_add_region(Host *host, Region *region);    /* under the host's lock */
void host_remove_region(Host *host, Region *region); /* under the host's lock and a hold */
void host_set_schema(Host *host, Schema *schema);    /* under the host's lock */
bool host_has_feed(Host *host, uint32_t table);

/* local_service.c, local_catalog.c */
RegionService local_service(void);
Catalog local_catalog(void);
bool catalog_finish_purges(Host *host, GError **error);

/* audit.c */
bool host_audit(Host *host, const StoreSnapshot *snapshot, uint32_t table, const Audit *audit,
                GError **error);

/* resize.c */
void resize_note_change(Host *host, Region *region, uint64_t weight_before); /* under the region's lock */
void resize_note_rule(Host *host, Region *region, SplitRule rule);
bool resize_settle(Host *host, GError **error);
bool resize_pin_cut(Host *host, uint32_t table, const char *key, GError **error);
