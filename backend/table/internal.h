/* What the files of table/ share. Nothing outside it includes this.
 *
 * Lock order: define_lock, finish_lock, spanning, holds on regions, then any other. */
#pragma once

#include "base/error.h"
#include "base/lock.h"
#include "cluster/session.h"
#include "region/host.h"
#include "table/change.h"
#include "table/mark.h"
#include "table/names.h"
#include "table/recent.h"

#include <stdatomic.h>
#include <sys/stat.h>

struct Tables {
    RegionService *regions;
    Catalog *catalog;
    Host *host;              /* NULL in a snapshot */
    struct Cluster *cluster; /* NULL if the store is embedded; a snapshot borrows it */
    uint64_t snapshot;       /* 0 unless this is one */

    SharedLock cache_lock;
    GHashTable *schemas; /* from id to Schema */
    GHashTable *names;   /* from name to Schema, borrowed from `schemas` */
    GHashTable *maps;    /* from id to a RegionMap, which may be out of date */

    Mutex refresh_lock;
    _Atomic uint64_t schemas_version; /* the atlas's, when `schemas` was last read from it */

    struct Peers *peers; /* these two are NULL unless this is a cluster, and no snapshot */
    Recent *recent;

    Mutex define_lock;   /* one change to tables and columns at a time */
    Mutex finish_lock;   /* one thread finishes intents at a time */
    SharedLock spanning; /* shared by changes to several regions, so that no snapshot sees half of one */

    Mutex inode_lock;
    uint64_t next_inode, inodes_left;
    _Atomic uint64_t unique; /* starts at random: holders, intents and marks take their numbers here */

    SharedLock observer_lock;
    Observer observer;
};

/* All that lies below a directory, going to another. */
typedef struct {
    uint32_t from_column, to_column;
    const char *from, *to;
    bool is_public; /* everyone could list `from`; an intent does not keep this */
} Move;

typedef struct {
    Mutation mutation;
    /* Harmless if a crash comes between it and the rest of its change, so it needs no intent. */
    bool loose;
} Step;

struct Change {
    Tables *tables;
    uint32_t table;
    bool use_reserve;
    bool may_guess, has_guessed; /* see table/recent.h */
    bool is_bulk;                /* for the observer */
    bool is_decided;             /* its intent has committed, so it will happen whatever fails now */
    bool expects_no_feed;
    struct Tracing *tracing; /* NULL unless the table has a feed */
    GArray *expectations;
    GArray *steps;
    GArray *moves;
    GArray *changed; /* of ChangedRow, for the observer */
    GStringChunk *keys;
    GPtrArray *values;
};

/* The regions that one thread holds. */
typedef struct {
    Tables *tables;
    uint32_t table;
    const RegionMap *map;
    uint64_t holder;
    GArray *indexes; /* of size_t, into the map, rising */
    size_t taken;    /* how many of them are held */
    bool unfinished;
} Holds;

/* A row as a change has read it. */
typedef struct {
    RowPath path;
    Entry *entry; /* NULL if there is none */
} Slot;

/* tables.c */
void tables_cache_schema(Tables *tables, uint32_t table, Schema *schema); /* NULL forgets the table */
bool tables_take_inode(Tables *tables, uint64_t *ino, GError **error);
bool tables_take_inodes(Tables *tables, uint64_t count, uint64_t *first, GError **error); /* in a row */
struct timespec time_now(void);

/* route.c */
RegionMap *route_map(Tables *tables, uint32_t table, GError **error);
RegionRef route_ref(const Tables *tables, uint32_t table, const RegionInfo *region, uint64_t holder);
/* Whether `*cause` only says that the map is old. If so, forgets the map and clears `*cause`. */
bool route_is_stale(Tables *tables, uint32_t table, const RegionMap *map, GError **cause);
/* As tables_get(), but it may answer with what was true up to `max_age` microseconds ago. */
bool route_get(Tables *tables, uint32_t table, const Address *address, gint64 max_age, GBytes **value,
               GError **error);
bool route_read(Tables *tables, uint32_t table, const Address *body, uint64_t offset, void *buffer,
                size_t size, GError **error);
GArray *route_spans(Tables *tables, uint32_t table, const Address *body, Span *range, GError **error);
/* One pass over `map`, appending to `found`. `holder` is 0, or holds every region of the scan. */
bool route_scan(Tables *tables, uint32_t table, const RegionMap *map, uint64_t holder, const Scan *scan,
                GPtrArray *found, GError **error);

/* change.c */
Change *change_new(Tables *tables, uint32_t table);
void change_free(Change *change);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Change, change_free)
void change_expect(Change *change, const Address *address, GBytes *value); /* as if it had read that */
void change_add(Change *change, Mutation mutation, bool loose); /* the mutation's bytes are borrowed */
void change_add_put(Change *change, const Address *address, GBytes *value, bool loose);
void change_add_move(Change *change, const RowPath *from, const RowPath *to);

/* commit.c. Errors: EAGAIN, EREMCHG and EINPROGRESS, as for the region interface; EXDEV if the change
 * has a merge, and steps that are not loose in two regions. */
bool change_commit(Change *change, const RegionMap *map, GError **error);
Holds holds_start(Tables *tables, uint32_t table, const RegionMap *map);
void holds_add(Holds *holds, const char *start, const char *stop); /* the range's regions; NULL for one key */
bool holds_take(Holds *holds, bool to_finish, GError **error);
void holds_release(Holds *holds);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Holds, holds_release)
/* Applies the steps region by region, from the reserve, and tells the observer of their marks. */
bool holds_apply(const Holds *holds, const Change *change, GError **error);

/* intent.c */
GBytes *intent_encode(const Change *change);
bool intent_decode(Change *change, GBytes *record, GError **error);
/* Makes the change's moves, then deletes the intent at `address`. */
bool intent_complete(const Holds *holds, const Address *address, const Change *change, GError **error);
bool intents_finish(Tables *tables, uint32_t table, GError **error);

/* mark.c */
void mark_write(Change *change, const Address *row);
void mark_row(Change *change, const RowPath *path); /* tells the observer, and marks it if that is wanted */
void mark_shared_row(Change *change, const RowPath *path, uint64_t ino);
void observer_tell_marks(const Change *change);
void observer_tell_rows(const Change *change);
void observer_tell_schema(Tables *tables, uint32_t table);

/* slot.c */
Address entry_address(const RowPath *path);
Address home_address(Space space, const Entry *entry);
/* Reads the row, through `change` unless that is NULL. Absence is an error only if `ref` has an ino. */
bool slot_read(Tables *tables, Change *change, const RowRef *ref, Slot *slot, GError **error);
bool slot_find(Change *change, const RowPath *path, Slot *slot, GError **error);
bool slot_require(Change *change, const RowRef *ref, Slot *slot, GError **error);
/* `slot` borrows its key from the change. `ino` may be 0.
 * Errors: ENOENT, ESTALE, ENOTDIR, and EPERM for a column itself. */
bool slot_require_parent(Change *change, const RowPath *path, uint64_t ino, Slot *slot, GError **error);
void slot_save(Change *change, Slot *slot);               /* stores changed attributes, with a new ctime */
void slot_save_name(Change *change, Slot *slot);          /* the same, at a name that is new to the row */
void slot_put_stub(Change *change, Slot *slot);           /* points the name at the shared record */
void slot_touch(Change *change, Slot *parent, int links); /* a directory's names have changed */
/* Leaves the name itself to the caller. */
bool slot_drop_link(Change *change, Slot *slot, bool keep, GError **error);
void slot_delete_name(Change *change, const RowPath *path);
void slot_drop_records(Change *change, const Entry *entry);
void slot_clear(Slot *slot);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Slot, slot_clear)

/* names.c */
/* Fills `slot` with a new row, which inherits from `parent`, if there is one, of `parent_table`. */
bool slot_create(Change *change, Slot *slot, const NewRow *row, uint32_t parent_table, const Entry *parent,
                 GError **error);
bool directory_check_empty(Tables *tables, const RowPath *path, GError **error);

/* orphans.c */
bool orphan_adopt(Change *change, const Entry *entry, GError **error);
bool orphans_drop(Tables *tables, uint32_t table, GError **error); /* but those of live sessions */
/* Calls `visit` for each record of a space whose addresses are a home and an ino. */
typedef bool (*HomeVisit)(Tables *tables, const RowRef *row, GBytes *record, GError **error);
bool homes_visit(Tables *tables, uint32_t table, Space space, HomeVisit visit, GError **error);

/* lineage.c: notes that `entry`, which is yet to be saved, now has this name. */
void lineage_record(Change *change, Entry *entry, const RowName *name);

/* locks.c */
bool locks_drop_dead(Tables *tables, uint32_t table, GError **error);
/* Makes the change fail with EIO if the session's locks on the file end before it commits. */
bool locks_fence(Change *change, const Entry *file, uint64_t session, GError **error);
bool locks_find_pin(Change *change, const char *home, uint64_t ino, bool *is_pinned, GError **error);

/* peers.c. The atlas and the session are borrowed until tables_close(). */
void peers_start(Tables *tables, Atlas *atlas, Session *session, const StoreOptions *options);
void peers_stop(Tables *tables);
/* Waits until no other process can still take itself to be alone. A change does so before and after. */
bool peers_await_welcome(Tables *tables, GError **error);
/* Up to which age, in microseconds, a recent record is certain to be true. */
gint64 peers_certain_age(Tables *tables);
/* The right to change schemas, which one thread of one process has at a time. It starts zeroed.
 * Once it is taken, the schemas are current. */
typedef struct {
    Tables *tables;
    bool has_cluster_lock;
} Turn;
bool turn_take(Turn *turn, Tables *tables, GError **error);
void turn_end(Turn *turn);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Turn, turn_end)

/* xattr.c */
GTree *xattrs_new(void);
GTree *xattrs_decode(GBytes *record, GError **error);
bool xattrs_save(Change *change, Entry *entry, GTree *xattrs, GError **error);

/* content.c */
Codec column_codec(Tables *tables, const RowPath *path);

/* define.c: makes the root and the registry of a new store, and undoes half-made tables and columns. */
bool define_recover(Tables *tables, GError **error);
