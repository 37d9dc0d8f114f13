#include "fs/lookup.h"

#include "base/hash.h"
#include "base/limits.h"
#include "fs/pending.h"

#include <string.h>

#define VIEW_ID_BIT (UINT64_C(1) << 62)

/* The count of holes may be high, and tar takes a file without blocks for one without data. */
static blkcnt_t block_count(const Entry *entry)
{
    return S_ISREG(entry->mode) && entry->size ? (blkcnt_t)MAX((entry->size - entry->holes + 511) / 512, 1)
                                               : 0;
}

struct stat entry_stat(const Node *node, const Entry *entry)
{
    return (struct stat){
        .st_ino = entry->ino,
        .st_mode = entry->mode,
        /* 1 tells find that the subdirectories are not counted. */
        .st_nlink = node->kind < NODE_COLUMN ? MIN(entry->links, 1) : entry->links,
        .st_uid = entry->uid,
        .st_gid = entry->gid,
        .st_rdev = entry->rdev,
        .st_size = (off_t)entry->size,
        .st_blksize = S_ISREG(entry->mode) ? MIB : 4 * KIB, /* cp writes this much at a time */
        .st_blocks = block_count(entry),
        .st_atim = entry->atime,
        .st_mtim = entry->mtime,
        .st_ctim = entry->ctime,
    };
}

struct fuse_entry_param lookup_enter(const Place *directory, const char *name, const RowPath *path,
                                     const Entry *entry, uint64_t flushes)
{
    Node model = {
        .id = entry->ino,
        .parent = directory->node,
        .name = (char *)name,
        .home = entry->shared || directory->fs->is_shared ? entry->home : NULL,
        .table = path->table,
        .column = path->column,
        .kind = MIN(directory->node->kind + 1, NODE_ROW),
    };
    Node *node = nodes_enter(directory->fs->nodes, &model);
    WITH_MUTEX(&node->lock);
    /* If pending writes were stored since the entry was read, its size would cut the file short. */
    RowRef ref = {*path, entry->ino, entry->home, 0};
    g_autoptr(Entry) newer = node->flushed_at > flushes ? row_get(directory->tables, &ref, NULL) : NULL;
    Entry current = *(newer ? newer : entry);
    pending_overlay(node, &current);
    node->told_revision = MIN(node->told_revision, current.revision);
    return (struct fuse_entry_param){
        .ino = node->id,
        .attr = entry_stat(node, &current),
        .attr_timeout = attribute_seconds(directory, node, entry->mode),
        .entry_timeout = name_seconds(directory, node),
    };
}

bool lookup_path(const Place *directory, const char *name, ChildPath *path, GError **error)
{
    *path = child_path(directory, name);
    if (!key_validate(path->key, error))
        return false;
    NodeKind kind = directory->node->kind;
    if (kind >= NODE_COLUMN)
        return true;
    if (!place_catch_up(directory, error))
        return false;
    g_autoptr(Schema) schema = kind == NODE_ROOT ? tables_schema_named(directory->tables, name, error)
                                                 : tables_schema(directory->tables, path->table, error);
    if (!schema)
        return false;
    const Column *column = kind == NODE_TABLE ? schema_column_named(schema, name) : NULL;
    if (kind == NODE_TABLE && !column)
        return error_set(error, ENOENT, "there is no column \"%s\"", name);
    child_path_clear(path);
    *path = (ChildPath){schema->id, column ? column->id : TABLE_COLUMN, g_strdup("")};
    return true;
}

/* A name that is missing or new may be so because another directory, or none, now has the key. */
static Entry *read_child(const Place *directory, const char *name, const RowPath *path, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Entry) entry = row_get_recent(directory->tables, &(RowRef){.path = *path}, 0, &cause);
    bool is_news = entry ? directory->fs->is_shared &&
                               !nodes_has_child(directory->fs->nodes, directory->node, entry->ino)
                         : error_code(cause) == ENOENT;
    if (is_news && !place_confirm(directory, error))
        return NULL;
    if (!entry)
        g_propagate_prefixed_error(error, g_steal_pointer(&cause), "%s: ", name);
    return g_steal_pointer(&entry);
}

static bool try_lookup(const Place *directory, const char *name, struct fuse_entry_param *result,
                       GError **error)
{
    g_auto(ChildPath) path = {0};
    if (!lookup_path(directory, name, &path, error))
        return false;
    if (registry_is_local(&path)) /* on failure, as on a full disk, the records so far still serve */
        registry_catch_up(directory->fs->services.registry, NULL);
    uint64_t flushes = directory->fs->flushes;
    g_autoptr(Entry) entry = read_child(directory, name, &path, error);
    if (!entry || !place_check_visible(directory, &path, entry->mode, error))
        return false;
    *result = lookup_enter(directory, name, &path, entry, flushes);
    return true;
}

bool lookup_child(Place *directory, const char *name, struct fuse_entry_param *result, GError **error)
{
    g_autoptr(GError) cause = NULL;
    do
        try_lookup(directory, name, result, &cause);
    while (place_follow(directory, &cause));
    return !cause || error_move(error, &cause);
}

const View *const *views_in(const Node *directory)
{
    static const View *const root_views[] = {&status_view, &search_view, NULL}, *const none[] = {NULL};
    if (directory->kind == NODE_TABLE && directory->table == REGISTRY_TABLE)
        return registry_views;
    return directory->kind == NODE_ROOT ? root_views : none;
}

const View *lookup_view(const Node *directory, const char *name)
{
    const View *const *view = views_in(directory);
    while (*view && strcmp((*view)->name, name) != 0)
        view++;
    return *view;
}

uint64_t view_node_id(const Filesystem *fs, const View *view, const char *path, mode_t type)
{
    uint64_t seed = hash_bytes(slice_of(view->name, strlen(view->name)), fs->view_seed + type);
    return hash_bytes(slice_of(path, strlen(path)), seed) % VIEW_ID_BIT | VIEW_ID_BIT;
}

bool view_stat(const Place *place, const View *view, const char *path, struct stat *result, GError **error)
{
    g_auto(Requester) caller = requester_of(place->req);
    ViewStat found = {0};
    if (!view->stat(&(ViewRequest){view, &place->fs->services, &caller, path}, &found, error))
        return false;
    struct timespec time = found.mtime.tv_sec ? found.mtime : place->fs->started;
    *result = (struct stat){
        .st_ino = view_node_id(place->fs, view, path, found.type),
        .st_mode = found.type | (S_ISLNK(found.type)   ? 0777
                                 : S_ISDIR(found.type) ? 0555
                                                       : 0444),
        .st_nlink = 1,
        .st_uid = geteuid(),
        .st_gid = getegid(),
        .st_size = (off_t)found.size,
        .st_blocks = S_ISREG(found.type) ? (blkcnt_t)(found.size + 511) / 512 : 0,
        .st_atim = time,
        .st_mtim = time,
        .st_ctim = time,
    };
    return true;
}

char *view_read(const Place *place, GError **error)
{
    g_auto(Requester) caller = requester_of(place->req);
    const View *view = place->node->view;
    return view->read(&(ViewRequest){view, &place->fs->services, &caller, place->node->name}, error);
}

void view_add_name(GPtrArray *names, const char *name, mode_t type)
{
    g_ptr_array_add(names, g_memdup2(&(ViewName){g_strdup(name), type}, sizeof(ViewName)));
}

static bool lookup_in_view(const Place *directory, const View *view, const char *name,
                           struct fuse_entry_param *result, GError **error)
{
    g_autofree char *path = directory->node->view ? key_join(directory->node->name, name) : g_strdup("");
    if (!view_stat(directory, view, path, &result->attr, error))
        return false;
    result->ino = result->attr.st_ino;
    Node model = {.id = result->ino, .name = path, .view = view, .kind = NODE_VIEW};
    nodes_enter(directory->fs->nodes, &model);
    result->entry_timeout = name_seconds(directory, &model);
    result->attr_timeout = attribute_seconds(directory, &model, result->attr.st_mode);
    return true;
}

static void forget(Filesystem *fs, fuse_ino_t id, uint64_t references)
{
    nodes_drop(fs->nodes, nodes_get(fs->nodes, id), references);
}

void reply_entry(const Place *directory, const struct fuse_entry_param *result, const GError *error)
{
    if (error)
        reply_error(directory, error);
    else if (fuse_reply_entry(directory->req, result) != 0 && result->ino)
        forget(directory->fs, result->ino, 1);
}

static void fs_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    g_auto(Place) directory = place_of(req, parent);
    const View *view = directory.node->view ? directory.node->view : lookup_view(directory.node, name);
    struct fuse_entry_param result = {0};
    g_autoptr(GError) error = NULL;
    if (view)
        lookup_in_view(&directory, view, name, &result, &error);
    else
        lookup_child(&directory, name, &result, &error);
    /* An entry without an inode lets the kernel remember that a name is missing. */
    if (error_code(error) == ENOENT && (result.entry_timeout = missing_name_seconds(&directory)) > 0 &&
        nodes_note_missing(directory.fs->nodes, directory.node, name))
        g_clear_error(&error);
    reply_entry(&directory, &result, error);
}

static void fs_forget(fuse_req_t req, fuse_ino_t id, uint64_t references)
{
    forget(fuse_req_userdata(req), id, references);
    fuse_reply_none(req);
}

static void fs_forget_multi(fuse_req_t req, size_t count, struct fuse_forget_data *forgets)
{
    for (size_t i = 0; i < count; i++)
        forget(fuse_req_userdata(req), forgets[i].ino, forgets[i].nlookup);
    fuse_reply_none(req);
}

void lookup_operations(struct fuse_lowlevel_ops *operations)
{
    operations->lookup = fs_lookup;
    operations->forget = fs_forget;
    operations->forget_multi = fs_forget_multi;
}
