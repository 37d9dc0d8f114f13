/* What the files of a node share. docs/protocol.md tells the whole story.
 *
 * Lock order: resize_lock, a seized region, a lead's turn, a grip, a lead's lock, the node's lock. */
#pragma once

#include "base/error.h"
#include "base/worker.h"
#include "cluster/choice.h"
#include "cluster/exchange.h"
#include "cluster/node.h"
#include "cluster/node/copy.h"
#include "store/export.h"

enum {
    PEER_SECONDS = 10,      /* for a backup to take a write */
    PEER_SYNC_SECONDS = 30, /* for it to sync, too */
    POLL_SECONDS = 3,
    HOLD_SECONDS = 5, /* a hold that is not renewed ends after this */
};

enum { WORK_TEND, WORK_RESIZE, WORK_REPAIR, WORK_MOVE, WORK_COLLECT, WORK_COUNT };

struct ClusterNode {
    const char *name;
    Member *member; /* as it announces itself */
    Network *network;
    Atlas *atlas; /* the network's */
    Store *store;
    Copies *copies;
    Listener *listener;
    Worker *workers[WORK_COUNT];
    gint64 started;
    atomic_bool is_stopping;
    _Atomic uint64_t last_ticket;

    Mutex resize_lock;
    Mutex lock;            /* guards the rest, and `workers` */
    GHashTable *leads;     /* from a region's id to its Lead */
    GHashTable *peers;     /* from a name to what backups.c knows of that node */
    GHashTable *snapshots; /* from a number to its Pin */
};

void node_wake(ClusterNode *node, int work);

/* A region as its primary sees it. Reference counted. */
typedef struct {
    ClusterNode *node;
    uint64_t id;

    Mutex turn;                         /* one change at a time, held while the backups and etcd take it */
    bool is_retired;                    /* it has left the node's table, and never serves again */
    uint64_t followers[2 * COPIES_MAX]; /* the incarnations of the backups that took the last write */
    GTree *changed;                     /* while a node joins: see transfer.c */

    Mutex lock;
    Condition wakeup;
    /* Changing these takes both locks, so reading takes either. */
    Placement *placement; /* as this process last wrote it; NULL once it has resigned */
    uint64_t session;     /* under which it did */
    bool is_serving;
    uint64_t term; /* rises when it resigns */
    CopyState state;

    /* Under `lock`. */
    uint64_t holder;
    gint64 held_until;
    unsigned users;

    /* Each is one worker's note to itself. */
    _Atomic uint64_t split_weight; /* past it, the region may need a split */
    _Atomic gint64 next_join;
    _Atomic unsigned failed_joins;
    atomic_bool is_stuck; /* the last try to add a copy could not read this one */
    uint64_t uncut_weight;
    gint64 next_merge, next_sweep;
} Lead;

/* lead.c */
Lead *lead_of(ClusterNode *node, uint64_t region);      /* makes one if there is none */
Lead *lead_serving(ClusterNode *node, uint64_t region); /* NULL unless the node serves the region */
GPtrArray *leads_list(ClusterNode *node);
void lead_unref(Lead *lead);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lead, lead_unref)
bool lead_is_serving(Lead *lead);
CopyState lead_state(Lead *lead);
void lead_retire(Lead *lead);

/* These need the turn. Any of them that fails has resigned, unless it says EAGAIN. */
void lead_resign(Lead *lead);
bool lead_adopt(Lead *lead, const Placement *written, uint64_t session, bool serve, GError **error);
Placement *lead_draft(Lead *lead, GError **error); /* the region's record to change, with the next epoch */
bool lead_commit(Lead *lead, Edit *edit, GError **error);
bool lead_publish(Lead *lead, const Placement *draft, GError **error); /* commits and adopts it */
bool lead_set_copies(Lead *lead, NodeList copies, GError **error);

/* activate.c: makes the node serve the region, if it should. Errors: EREMOTE, EREMCHG. */
bool lead_activate(Lead *lead, GError **error);

/* stay.c: one call's time in a region. It starts zeroed. */
typedef struct {
    Lead *lead;
    Placement *placement;
    uint64_t term;
    uint64_t holder;
    bool is_user, is_seized, has_turn;
} Stay;

/* Heeds no hold. */
bool stay_beside(Stay *stay, ClusterNode *node, uint64_t region, GError **error);
/* Errors: also EBUSY, EINPROGRESS, and ENOLCK if the request's holder has lost its hold. */
bool stay_enter(Stay *stay, ClusterNode *node, const Wire__Request *request, GError **error);
/* The node's own hold, which lasts as long as the stay. Errors: EBUSY, EREMOTE. */
bool stay_seize(Stay *stay, Lead *lead, GError **error);
/* Takes the lead's turn until stay_end_turn() or the stay's end. Errors: EREMOTE. */
bool stay_take_turn(Stay *stay, GError **error);
void stay_end_turn(Stay *stay);
/* Whether no other node can have changed the region since the stay began. Errors: EREMOTE. */
bool stay_verify(const Stay *stay, GError **error);
void stay_end(Stay *stay);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stay, stay_end)

bool stay_hold(Stay *stay, const Wire__Request *request, GError **error);
/* False if the hold had been lost. `*is_owner` says whether the holder may clear the region's pledge. */
bool stay_release(Stay *stay, uint64_t holder, bool *is_owner);
void holds_renew(ClusterNode *node, const uint64_t *holders, size_t count);

/* backups.c: a primary's calls to other nodes. */
typedef struct {
    unsigned count;
    Exchange exchanges[2 * COPIES_MAX];
} Round;

Wire__Request request_about(Wire__Kind kind, const Placement *placement);
/* Sends to each of `nodes` but this one and those that are shunned. */
void round_send(Round *round, ClusterNode *node, const NodeList *nodes, const Wire__Request *request,
                const Draft *draft, unsigned seconds);
void round_receive(Round *round, ClusterNode *node);
const Wire__Reply *round_reply(const Round *round, const char *name); /* NULL unless it succeeded */
void round_clear(Round *round);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Round, round_clear)
/* A node that kept a call waiting in vain is left alone for some seconds. */
void peer_shun(ClusterNode *node, const char *name);
bool peer_is_shunned(ClusterNode *node, const char *name);
uint64_t peer_free_bytes(ClusterNode *node, const char *name); /* as it last said */

/* write.c: all of these need the turn. */
typedef struct {
    const Batch *batch;         /* may be NULL */
    const uint64_t *pledge;     /* NULL to leave it */
    const CopyVersion *version; /* NULL for the next, if anything changes */
    bool sync;
} Write;

/* Commits here and on every backup. A backup that fails leaves the region's copies. A write of nothing thus
 * checks the backups. Errors: EAGAIN, ENOSPC, EIO, EREMOTE, EREMOTEIO. */
bool lead_write(Lead *lead, const Write *write, GError **error);
bool lead_needs_check(Lead *lead); /* a backup has restarted or is shunned */
/* After EIO from the store: if another copy can take over, resigns and makes `*error` EREMOTE. */
void lead_distrust(Lead *lead, GError **error);

/* receipts.c: both need the turn. */
bool receipts_read(Lead *lead, const char *key, uint64_t lane, uint64_t *serial, GError **error);
bool receipts_sweep(Lead *lead, GError **error);
void receipts_add(Batch *batch, Draft *draft, const char *key, uint64_t lane, uint64_t serial);

/* heal.c: rewrites every slab that `span` touches on all copies, from one that can read it. With
 * `only_damaged`, leaves those alone that this node can read. Needs the turn.
 * Errors: those of lead_write(), with EIO if no copy can read a slab. */
bool lead_heal(Lead *lead, const Address *body, Span span, bool only_damaged, GError **error);
/* Adds what makes a stretch of a body equal to the slab. The batch borrows from both. */
void batch_add_slab(Batch *batch, const Address *body, const Slab *slab);

/* dump.c: everything that a range holds, in an order that all copies share. */
typedef struct {
    bool (*record)(const Address *address, GBytes *value, void *data, GError **error);
    bool (*slab)(const Address *body, const Slab *slab, void *data, GError **error);
    void *data;
} Dump;
bool dump_range(const Records *records, KeyRange range, const Dump *dump, GError **error);
bool dump_body(const Records *records, const Address *body, Span span, const Dump *dump, GError **error);

/* transfer.c */
void transfer_note(GTree *changed, uint32_t table, const Batch *batch);
/* Gives `target` a copy, and adds it to the region's. While the region is short of copies, it ignores the
 * move rate and a pause. Errors: ENODEV if the target's disk refuses, EIO if this node's copy is unreadable.
 */
bool transfer_run(Lead *lead, const char *target, GError **error);

/* converge.c */
void converge_repairs(void *node);
void converge_moves(void *node);
bool lead_hand_over(Lead *lead, const char *successor, GError **error);
bool is_short_of_copies(ClusterNode *node, const Placement *placement);
/* Changes Placement.wanted, unless the record has changed. */
bool wanted_set(ClusterNode *node, const Placement *placement, NodeList wanted, GError **error);

/* tend.c */
void tend_regions(void *data);

/* resize.c */
void resize_in_background(void *node);

/* snapshots.c: a Pin is a store's snapshot, reference counted. */
typedef struct {
    Store *store;
    StoreSnapshot *snapshot;
    gint64 expires;
} Pin;
Pin *pin_new(Store *store);
Pin *pin_find(ClusterNode *node, uint64_t number, GError **error); /* Errors: ESTALE */
void pin_unref(Pin *pin);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pin, pin_unref)
void pins_renew(ClusterNode *node, const uint64_t *numbers, size_t count);
void pins_expire(ClusterNode *node);

/* serve.c: one request, and the reply that is being made. */
typedef struct {
    ClusterNode *node;
    Link *link;
    const Wire__Request *request;
    Slice bulk;
    Wire__Reply reply;
    Draft draft;
    GPtrArray *items; /* for the repeated field of messages that the request's kind has */
    GArray *numbers;
    size_t item_bytes;
} Inquiry;

void serve_link(Link *link, void *node);
/* Adds a message of the draft to the reply. Once there are many, sends them as a frame of their own. */
bool inquiry_add(Inquiry *inquiry, void *item, GError **error);
void inquiry_add_number(Inquiry *inquiry, uint64_t number);
void inquiry_add_spans(Inquiry *inquiry, const GArray *spans);

typedef bool Handler(Inquiry *inquiry, GError **error);
Handler serve_get, serve_scan, serve_read, serve_map;                                   /* serve_reads.c */
Handler serve_version, serve_read_copy;                                                 /* serve_reads.c */
Handler serve_apply, serve_confirm, serve_hold, serve_release;                          /* serve_writes.c */
Handler serve_poll, serve_follow, serve_join_begin, serve_join_load, serve_join_finish; /* follow.c */
Handler serve_columns, serve_walk, serve_verify, serve_digest, serve_distrust;          /* audit.c */
Handler serve_space, serve_report;                                                      /* report.c */
Handler serve_heal, serve_fetch;                                                        /* heal.c */
Handler serve_cut, serve_resize;                                                        /* resize.c */
Handler serve_open_snapshot, serve_close_snapshot;                                      /* snapshots.c */

/* follow.c: locks the copy that a primary's request is about. Errors: EREMOTE if that primary is deposed. */
bool grip_for_primary(Grip *grip, const Inquiry *inquiry, GError **error);
