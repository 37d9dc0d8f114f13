#include "fs/nodes.h"

#include <string.h>

enum { MISSING_NAMES_MAX = 1024 };

struct Nodes {
    Mutex lock;
    GHashTable *all; /* a set of Nodes, hashed by their first member */
    void (*release)(void *data, const Node *node);
    void *data;
};

static void node_free(void *data)
{
    Node *node = data;
    g_free(node->name);
    g_free(node->home);
    g_clear_pointer(&node->missing, g_hash_table_unref);
    entry_free(node->last);
    g_clear_pointer(&node->claims, g_array_unref);
    g_free(node);
}

Nodes *nodes_new(void (*release)(void *data, const Node *node), void *data)
{
    Nodes *nodes = g_new(Nodes, 1);
    *nodes = (Nodes){.all = g_hash_table_new_full(g_int64_hash, g_int64_equal, node_free, NULL),
                     .release = release,
                     .data = data};
    nodes_enter(nodes, &(Node){.id = ROOT_INO, .name = "", .kind = NODE_ROOT});
    return nodes;
}

void nodes_free(Nodes *nodes)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, nodes->all);
    for (Node *node; g_hash_table_iter_next(&each, (void **)&node, NULL);)
        if (node->kept)
            nodes->release(nodes->data, node);
    g_hash_table_unref(nodes->all);
    g_free(nodes);
}

Node *nodes_get(Nodes *nodes, uint64_t id)
{
    WITH_MUTEX(&nodes->lock);
    return g_hash_table_lookup(nodes->all, &id);
}

Node *nodes_find(Nodes *nodes, uint64_t id)
{
    WITH_MUTEX(&nodes->lock);
    Node *node = g_hash_table_lookup(nodes->all, &id);
    if (node)
        node->references++;
    return node;
}

/* Returns the node if it is kept and must now be released and freed. Only files are kept. */
static Node *drop_locked(Nodes *nodes, Node *node, uint64_t references)
{
    Node *kept = NULL;
    while (node && node->kind != NODE_ROOT && (node->references -= references) == 0) {
        Node *parent = node->parent;
        g_hash_table_steal(nodes->all, node);
        if (node->kept)
            kept = node;
        else
            node_free(node);
        node = parent;
        references = 1;
    }
    return kept;
}

static bool is_within(const Node *node, const Node *ancestor)
{
    while (node && node != ancestor)
        node = node->parent;
    return node != NULL;
}

static void move_locked(Nodes *nodes, Node *node, Node *parent, const char *name)
{
    /* News of other mounts' renames can come out of order. A node that stays behind is followed later. */
    if (parent != node->parent && is_within(parent, node))
        return;
    if (g_strcmp0(node->name, name) != 0) {
        g_free(node->name);
        node->name = g_strdup(name);
    }
    if (parent)
        parent->references++;
    drop_locked(nodes, node->parent, 1);
    node->parent = parent;
}

static Node *enter_locked(Nodes *nodes, const Node *model)
{
    Node *node = g_hash_table_lookup(nodes->all, model);
    if (!node) {
        node = g_new(Node, 1);
        *node = (Node){.id = model->id,
                       .view = model->view,
                       .table = model->table,
                       .column = model->column,
                       .kind = model->kind,
                       .told_revision = UINT64_MAX};
        g_hash_table_add(nodes->all, node);
    }
    node->references++;
    move_locked(nodes, node, model->parent, model->name);
    if (!node->home)
        node->home = g_strdup(model->home);
    return node;
}

static void forget_missing_locked(Node *directory, const char *name)
{
    if (directory && directory->missing && g_hash_table_remove(directory->missing, name) &&
        !g_hash_table_size(directory->missing))
        g_clear_pointer(&directory->missing, g_hash_table_unref);
}

Node *nodes_enter(Nodes *nodes, const Node *model)
{
    WITH_MUTEX(&nodes->lock);
    forget_missing_locked(model->parent, model->name);
    return enter_locked(nodes, model);
}

void nodes_drop(Nodes *nodes, Node *node, uint64_t references)
{
    pthread_mutex_lock(&nodes->lock);
    Node *kept = drop_locked(nodes, node, references);
    pthread_mutex_unlock(&nodes->lock);
    if (kept) {
        nodes->release(nodes->data, kept);
        node_free(kept);
    }
}

void nodes_move(Nodes *nodes, Node *node, Node *parent, const char *name)
{
    WITH_MUTEX(&nodes->lock);
    forget_missing_locked(parent, name);
    move_locked(nodes, node, parent, name);
}

void nodes_set_home(Nodes *nodes, Node *node, const char *home)
{
    WITH_MUTEX(&nodes->lock);
    if (!node->home)
        node->home = g_strdup(home);
}

static RowPath path_locked(const Node *node)
{
    size_t end = 0;
    const Node *top = node;
    for (; top->kind == NODE_ROW; top = top->parent)
        end += strlen(top->name) + 1;
    char *key = g_malloc0(MAX(end, 1));
    for (const Node *part = node; part != top; part = part->parent) {
        size_t length = strlen(part->name);
        key[--end] = part == node ? '\0' : '/';
        end -= length;
        memcpy(key + end, part->name, length);
    }
    return (RowPath){node->table, top->column, key};
}

RowRef nodes_row(Nodes *nodes, const Node *node)
{
    WITH_MUTEX(&nodes->lock);
    return (RowRef){path_locked(node), node->id, g_strdup(node->home), 0};
}

uint64_t nodes_parent_id(Nodes *nodes, const Node *node)
{
    WITH_MUTEX(&nodes->lock);
    return node->parent ? node->parent->id : ROOT_INO;
}

bool nodes_has_child(Nodes *nodes, const Node *directory, uint64_t id)
{
    WITH_MUTEX(&nodes->lock);
    const Node *node = g_hash_table_lookup(nodes->all, &id);
    return node && node->parent == directory;
}

Lineage *nodes_lineage(Nodes *nodes, const Node *node)
{
    WITH_MUTEX(&nodes->lock);
    Lineage *lineage = lineage_new(0);
    for (; node->kind == NODE_ROW; node = node->parent)
        lineage_add(lineage, node->id, node->name, node->home);
    lineage_add(lineage, node->id, "", "");
    lineage->column = node->column;
    return lineage;
}

/* Directories that the kernel has not seen get nodes too, which only their children hold. */
void nodes_relocate(Nodes *nodes, Node *node, const Lineage *lineage)
{
    WITH_MUTEX(&nodes->lock);
    Node *above = node;
    while (above->kind != NODE_TABLE)
        above = above->parent;
    above->references++;
    for (size_t level = lineage->rows->len; level > 0; level--) {
        const Forebear *row = &g_array_index(lineage->rows, Forebear, level - 1);
        Node *entered = enter_locked(nodes, &(Node){.id = row->ino,
                                                    .parent = above,
                                                    .name = row->name,
                                                    .home = row->home,
                                                    .table = node->table,
                                                    .column = lineage->column,
                                                    .kind = MIN(above->kind + 1, NODE_ROW)});
        drop_locked(nodes, above, 1);
        above = entered;
    }
    drop_locked(nodes, above, 1);
}

bool nodes_note_missing(Nodes *nodes, Node *directory, const char *name)
{
    WITH_MUTEX(&nodes->lock);
    if (!directory->missing)
        directory->missing = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (g_hash_table_size(directory->missing) < MISSING_NAMES_MAX)
        g_hash_table_add(directory->missing, g_strdup(name));
    return g_hash_table_contains(directory->missing, name);
}

void nodes_forget_missing(Nodes *nodes, Node *directory, const char *name)
{
    WITH_MUTEX(&nodes->lock);
    forget_missing_locked(directory, name);
}

GStrv nodes_missing(Nodes *nodes, const Node *directory)
{
    WITH_MUTEX(&nodes->lock);
    g_autofree void **names =
        directory->missing ? g_hash_table_get_keys_as_array(directory->missing, NULL) : NULL;
    return names ? g_strdupv((char **)names) : g_new0(char *, 1);
}

static bool is_along(const Node *node, const RowPath *path)
{
    if ((node->kind != NODE_COLUMN && node->kind != NODE_ROW) || node->table != path->table)
        return false;
    RowPath own = path_locked(node);
    g_autofree char *key = (char *)own.key;
    return (path->column == TABLE_COLUMN || path->column == own.column) &&
           (key_is_within(key, path->key) || key_is_within(path->key, key));
}

GArray *nodes_along(Nodes *nodes, const RowPath *path)
{
    WITH_MUTEX(&nodes->lock);
    GArray *ids = g_array_new(false, false, sizeof(uint64_t));
    GHashTableIter each;
    g_hash_table_iter_init(&each, nodes->all);
    for (Node *node; g_hash_table_iter_next(&each, (void **)&node, NULL);)
        if (is_along(node, path))
            g_array_append_val(ids, node->id);
    return ids;
}

void nodes_each_table(Nodes *nodes, void (*visit)(void *data, const Node *node), void *data)
{
    WITH_MUTEX(&nodes->lock);
    GHashTableIter each;
    g_hash_table_iter_init(&each, nodes->all);
    for (Node *node; g_hash_table_iter_next(&each, (void **)&node, NULL);)
        if (node->kind == NODE_TABLE)
            visit(data, node);
}
