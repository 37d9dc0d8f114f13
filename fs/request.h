/* What every FUSE handler starts from, and how it replies.
 *
 * Lock order: a tree lock, a node's lock, the lock of the node table. */
#pragma once

#include "base/error.h"
#include "base/worker.h"
#include "fs/interrupt.h"
#include "fs/leftovers.h"
#include "fs/nodes.h"

#include <fuse_lowlevel.h>
#include <stdatomic.h>

enum { TREE_LOCKS = 64 };

typedef struct Filesystem {
    Services services;
    struct fuse_session *session;
    Nodes *nodes;
    /* Keys come from nodes' names, so a rename excludes the other requests of its table. Not on a cluster,
     * where any request may find its key out of date: see fs/coherence.h. */
    SharedLock tree_locks[TREE_LOCKS];
    struct timespec started;
    uint64_t view_seed;
    const char *target; /* what libfuse mounts */
    bool is_shared;     /* with other mounts: it is a cluster's */
    unsigned wait_seconds;
    Leftovers *leftovers;
    _Atomic uint64_t calls_begun, calls_ended;

    _Atomic uint64_t flushes;       /* counts the times that pending writes were stored */
    _Atomic uint64_t pending_bytes; /* in all files */
    Mutex dirty_lock;
    GHashTable *dirty; /* the Nodes that have pending writes */

    Mutex watched_lock;
    GHashTable *watched; /* the Nodes that fs/claims.c looks after, each referenced */

    Mutex handle_lock;
    GHashTable *handles; /* from each open handle to the function that frees it */
} Filesystem;

/* The kernel drops its releases when a mount ends, so the filesystem owns the open handles. */
uint64_t handle_register(Filesystem *fs, void *handle, GDestroyNotify free_handle);
void handle_release(Filesystem *fs, uint64_t number);
void handles_release_all(Filesystem *fs);

/* Calls `visit`, with no lock held, for each Node of a set that `lock` guards. */
void filesystem_visit(Filesystem *fs, Mutex *lock, GHashTable *set, void (*visit)(Filesystem *, Node *));

/* The lock for a table's requests, or NULL on a cluster. */
SharedLock *filesystem_tree_lock(Filesystem *fs, uint32_t table);

/* A node and its row. Until the place is cleared its key holds, and the thread has the request's patience. */
typedef struct {
    fuse_req_t req; /* NULL in background work */
    Filesystem *fs;
    Tables *tables;
    Node *node;
    RowRef ref;
    SharedLock *held;
    bool is_first;     /* of its call */
    bool has_patience; /* of its own, in place of `outer` */
    Patience outer;
    gint64 alone_until; /* peers_alone_until() when the call began, or 0 if that had passed */
    unsigned follows;
} Place;

Place place_of(fuse_req_t req, fuse_ino_t id);
Place place_for_rename(fuse_req_t req, fuse_ino_t id);
Place place_of_node(Filesystem *fs, Node *node);
/* A second node of the request. Its key holds only if it is in the same table. */
Place place_beside(const Place *first, fuse_ino_t id);
void place_renew(Place *place);           /* after its node has moved */
void place_outlive_request(Place *place); /* for work that goes on after the reply */
void place_clear(Place *place);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Place, place_clear)

/* The node's lock. Its holder may be waiting for a cluster, so this wait can end too. Errors: EINTR, EIO. */
typedef Mutex HeldNode;
HeldNode *place_hold(const Place *place, GError **error);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HeldNode, pthread_mutex_unlock)

/* A name in a directory of rows. It owns its key. */
typedef RowPath ChildPath;
ChildPath child_path(const Place *directory, const char *name);
void child_path_clear(ChildPath *path);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ChildPath, child_path_clear)

/* The user behind a request. It owns its groups. */
typedef Caller Requester;
Requester requester_of(fuse_req_t req);
void requester_clear(Requester *requester);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Requester, requester_clear)

/* Errors: EROFS in a view and under description/local. `name` is NULL for the node itself. */
bool place_check_writable(const Place *place, const char *name, GError **error);

/* The kernel cannot tell who may see a record under description/local, since its source decides.
 * Errors: ENOENT. Every other row passes. */
bool place_check_visible(const Place *place, const RowPath *path, mode_t mode, GError **error);

/* The errno for `error`, or 0 for NULL. The caller sees only a number, so the log says why. */
int place_errno(const Place *place, const GError *error);
void reply_error(const Place *place, const GError *error);

/* The handlers, by file. Each fills its part of the table of operations. */
void attribute_operations(struct fuse_lowlevel_ops *operations);
void lookup_operations(struct fuse_lowlevel_ops *operations);
void name_operations(struct fuse_lowlevel_ops *operations);
void listing_operations(struct fuse_lowlevel_ops *operations);
void open_operations(struct fuse_lowlevel_ops *operations);
void file_operations(struct fuse_lowlevel_ops *operations);
void lock_operations(struct fuse_lowlevel_ops *operations);
void xattr_operations(struct fuse_lowlevel_ops *operations);
