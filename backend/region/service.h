/* The region interface: the only way from table/ to stored rows. Every argument is plain data, so a
 * call can cross a network. Safe from any thread; the caller frees each result.
 *
 * Errors of every call that names a region, besides EIO and ENOSPC:
 *   EREMCHG      the epoch is old, so reload the region map and try again
 *   EINPROGRESS  a holder gave up halfway, so finish the table's intents and try again; a cluster says
 *                so to reads too
 *   EAGAIN       on a cluster, the holder has lost its hold */
#pragma once

#include "region/address.h"
#include "region/audit.h"
#include "store/codec.h"
#include "store/options.h"
#include "store/span.h"

typedef struct {
    uint32_t table;
    uint64_t region, epoch;
    uint64_t holder;   /* 0, or who holds the region */
    uint64_t snapshot; /* 0 for now; a read of a snapshot needs no epoch and never waits */
} RegionRef;

typedef enum {
    MUTATE_PUT,
    MUTATE_DELETE,
    MUTATE_WRITE,
    MUTATE_PUNCH,
    MUTATE_DROP,
    MUTATE_CLONE,
    /* Stores the cells of the sheet `bytes` in place of those that sheets have at their keys. `address` is
     * its first key in SPACE_SHEET, and `source` its last. A batch's merges into one column come in key
     * order. */
    MUTATE_MERGE,
} MutationKind;

typedef struct {
    MutationKind kind;
    Address address;
    Slice bytes;     /* put, write, merge */
    uint64_t offset; /* write, clone: where in the body */
    Span range;      /* punch: of the body; clone: of the source */
    Address source;  /* clone: a body in this region, or in another that the caller holds */
    Codec codec;     /* write */
} Mutation;

typedef struct {
    Address address;
    GBytes *value; /* NULL if there must be no record */
} Expectation;

/* Applied whole or not at all. No two of its puts and deletes have the same address. */
typedef struct {
    GArray *expectations;
    GArray *mutations;
    bool use_reserve;
    bool expects_no_feed; /* it was planned for a table that had none, so it leaves no trace */
    /* For a holder, where regions are on several machines and outlive it: */
    bool is_pledge;  /* from now on, the region is unfinished unless the holder says otherwise */
    bool is_barrier; /* no later batch of the holder survives a power cut that this one does not */
} Batch;

typedef struct RegionService RegionService;
struct RegionService {
    /* `*value` is NULL if there is no record. */
    bool (*get)(RegionService *, const RegionRef *, const Address *, GBytes **value, GError **);
    /* Appends to an array of Found. The scan must lie inside the region. */
    bool (*scan)(RegionService *, const RegionRef *, const Scan *, GPtrArray *found, GError **);
    /* As body_read() and body_map(). */
    bool (*read)(RegionService *, const RegionRef *, const Address *, uint64_t offset, void *, size_t,
                 GError **);
    GArray *(*map)(RegionService *, const RegionRef *, const Address *, Span *range, GError **);

    /* Errors: EAGAIN if an expectation does not hold; ERESTART if the table has a feed against expectation;
     * EEXIST if a merge meets an entry that is in no sheet. */
    bool (*apply)(RegionService *, const RegionRef *, const Batch *, GError **);

    /* While `holder` holds a region, everyone else's calls wait and it does not split. Take regions in key
     * order. `to_finish` takes one that a holder gave up, and makes it learn of the schemas that the caller
     * knows. Releasing it `unfinished` gives it up. */
    bool (*hold)(RegionService *, const RegionRef *, bool to_finish, GError **);
    void (*release)(RegionService *, const RegionRef *, bool unfinished);

    /* Returns a number for RegionRef.snapshot, or 0. */
    uint64_t (*open_snapshot)(RegionService *, GError **);
    void (*close_snapshot)(RegionService *, uint64_t snapshot);

    /* Takes a snapshot and a table, and no region. Damage is shown to the visitor, and is no failure. */
    bool (*audit)(RegionService *, const RegionRef *, const Audit *, GError **);

    bool (*sync)(RegionService *, GError **);
    bool (*space)(RegionService *, DiskSpace *, GError **);
};
