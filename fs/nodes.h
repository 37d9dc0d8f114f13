/* The inodes that the kernel knows. A node's name and parent give its row's key.
 *
 * Locking: the table has a lock of its own, which guards each node's counts, parent, names and home. */
#pragma once

#include "base/lock.h"
#include "fs/view.h"
#include "table/lineage.h"

typedef enum { NODE_ROOT, NODE_TABLE, NODE_COLUMN, NODE_ROW, NODE_VIEW } NodeKind;

typedef struct Node Node;
struct Node {
    uint64_t id;         /* the inode number */
    uint64_t references; /* the kernel's look-ups, children and open files */
    Node *parent;        /* NULL for the root and in views */
    char *name;          /* in a view, the whole path below its root */
    char *home;          /* once the row can outlive its name: it is open, hard-linked or on a cluster */
    GHashTable *missing; /* the names in it that the kernel was told are missing; may be NULL */
    const View *view;
    uint32_t table, column;
    NodeKind kind;
    _Atomic uint64_t schema_revision; /* of the root or a table, when the schemas were last caught up */

    Mutex lock; /* for what follows; take it after the tree lock and before the table's */
    unsigned opens;
    bool was_opened;         /* else the kernel has none of its pages */
    bool kept;               /* it was unlinked while in use, so its row goes when it does */
    Entry *last;             /* the attributes of a row that is gone, for whoever still holds it */
    struct Pending *pending; /* see fs/pending.h */
    uint64_t flushed_at;
    bool has_lost_writes; /* so the kernel's cached pages are wrong */

    /* On a cluster: the kernel's attributes and pages are no older than these revisions of the row. */
    uint64_t told_revision, pages_revision;
    GArray *claims; /* see fs/claims.h */
    gint64 watched_since;
};

typedef struct Nodes Nodes;

/* `release` is called, with no lock held, for each kept node just before it is freed. */
Nodes *nodes_new(void (*release)(void *data, const Node *node), void *data);
void nodes_free(Nodes *nodes);

/* Borrowed while the kernel holds the node, as it does during a request for it. */
Node *nodes_get(Nodes *nodes, uint64_t id);

/* These add a reference. Finding gives NULL for an unknown id. Entering adds a copy of `model` if its id is
 * unknown, and takes over its parent, name and any home. */
Node *nodes_find(Nodes *nodes, uint64_t id);
Node *nodes_enter(Nodes *nodes, const Node *model);
void nodes_drop(Nodes *nodes, Node *node, uint64_t references);

void nodes_move(Nodes *nodes, Node *node, Node *parent, const char *name);
void nodes_set_home(Nodes *nodes, Node *node, const char *home);

/* The row that a node stands for. The caller frees `path.key` and `home`. */
RowRef nodes_row(Nodes *nodes, const Node *node);

uint64_t nodes_parent_id(Nodes *nodes, const Node *node);
bool nodes_has_child(Nodes *nodes, const Node *directory, uint64_t id);

/* For a column or a row of a cluster: where it was last seen, and where it has since been found. */
Lineage *nodes_lineage(Nodes *nodes, const Node *node);
void nodes_relocate(Nodes *nodes, Node *node, const Lineage *lineage);

/* Notes that the kernel is about to cache a missing name. False if the directory has too many already. */
bool nodes_note_missing(Nodes *nodes, Node *directory, const char *name);
void nodes_forget_missing(Nodes *nodes, Node *directory, const char *name);
GStrv nodes_missing(Nodes *nodes, const Node *directory); /* the caller frees it */

/* The ids of the nodes that `path` leads to or through, and of all below it. TABLE_COLUMN is every column. */
GArray *nodes_along(Nodes *nodes, const RowPath *path);

/* Calls `visit` under the table's lock for the node of each table. */
void nodes_each_table(Nodes *nodes, void (*visit)(void *data, const Node *node), void *data);
