/* A notice about a name waits for the requests on its directory, and a daemon that waits so cannot be killed.
 * So it is the last resort. Mostly it is enough to expire an inode's attributes: if its row has gone, the
 * kernel then gets ESTALE, and looks the path up again. Each notice fails only if nothing was cached. */
#include "fs/notice.h"

#include "fs/request.h"

#include <string.h>

static bool expire_attributes(Filesystem *fs, uint64_t id)
{
    return fuse_lowlevel_notify_inval_inode(fs->session, id, -1, 0) == 0;
}

static void expire_name(Filesystem *fs, uint64_t parent, const char *name)
{
    fuse_lowlevel_notify_inval_entry(fs->session, parent, name, strlen(name));
}

static void expire_missing_names(const Place *directory)
{
    Filesystem *fs = directory->fs;
    g_auto(GStrv) names = nodes_missing(fs->nodes, directory->node);
    for (char **name = names; *name; name++) {
        g_auto(ChildPath) path = child_path(directory, *name);
        g_autoptr(GError) error = NULL;
        entry_free(row_get(directory->tables, &(RowRef){.path = path}, &error));
        if (error_code(error) == ENOENT)
            continue;
        nodes_forget_missing(fs->nodes, directory->node, *name);
        expire_name(fs, directory->node->id, *name);
    }
}

/* As a file does that is hard-linked, or kept for those who have it open. */
static bool outlives_its_name(const Place *place)
{
    g_autoptr(Entry) own = place->ref.home ? row_get(place->tables, &place->ref, NULL) : NULL;
    if (!own || !own->shared)
        return false;
    g_autoptr(Entry) named = row_get(place->tables, &(RowRef){.path = place->ref.path}, NULL);
    return !named || named->ino != own->ino;
}

static void drop_pages_at_next_open(Node *node)
{
    WITH_MUTEX(&node->lock);
    node->has_lost_writes |= node->was_opened;
}

static void expire_node(Filesystem *fs, Node *node)
{
    g_auto(Place) place = {.fs = fs, .tables = fs->services.tables, .node = node};
    place.ref = nodes_row(fs->nodes, node);
    drop_pages_at_next_open(node);
    /* An inode that the kernel lacks may be in an answer that it has yet to take in. */
    if ((!expire_attributes(fs, node->id) || outlives_its_name(&place)) && node->kind == NODE_ROW)
        expire_name(fs, nodes_parent_id(fs->nodes, node), key_name(place.ref.path.key));
    expire_missing_names(&place);
}

/* Whoever read a row before it changed has then entered its node. */
static void await_requests(Filesystem *fs, uint32_t table)
{
    WITH_EXCLUSIVE(filesystem_tree_lock(fs, table));
}

void notice_rows_changed(const Services *services, const RowPath *root)
{
    Filesystem *fs = services->filesystem;
    await_requests(fs, root->table);
    g_autoptr(GArray) ids = nodes_along(fs->nodes, root);
    for (size_t i = 0; i < ids->len; i++) {
        Node *node = nodes_find(fs->nodes, g_array_index(ids, uint64_t, i));
        if (node) {
            expire_node(fs, node);
            nodes_drop(fs->nodes, node, 1);
        }
    }
}

static bool is_known(Filesystem *fs, uint64_t id)
{
    return nodes_get(fs->nodes, id) != NULL;
}

void notice_name_lost(const Services *services, uint64_t parent, const char *name, uint64_t ino, bool is_gone)
{
    Filesystem *fs = services->filesystem;
    if (is_known(fs, ino) && !(expire_attributes(fs, ino) && is_gone))
        expire_name(fs, parent, name);
    if (is_known(fs, parent))
        expire_attributes(fs, parent);
}
