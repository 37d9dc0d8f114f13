#include "fs/request.h"

#include "table/peers.h"

#define HOLD_POLL (100 * G_TIME_SPAN_MILLISECOND)

uint64_t handle_register(Filesystem *fs, void *handle, GDestroyNotify free_handle)
{
    WITH_MUTEX(&fs->handle_lock);
    g_hash_table_insert(fs->handles, handle, free_handle);
    return GPOINTER_TO_SIZE(handle);
}

static gboolean free_registered(void *handle, void *free_handle, G_GNUC_UNUSED void *data)
{
    ((GDestroyNotify)free_handle)(handle);
    return true;
}

void handle_release(Filesystem *fs, uint64_t number)
{
    void *free_handle = NULL;
    pthread_mutex_lock(&fs->handle_lock);
    g_hash_table_steal_extended(fs->handles, GSIZE_TO_POINTER(number), NULL, &free_handle);
    pthread_mutex_unlock(&fs->handle_lock);
    free_registered(GSIZE_TO_POINTER(number), free_handle, NULL);
}

void handles_release_all(Filesystem *fs)
{
    g_hash_table_foreach_remove(fs->handles, free_registered, NULL);
}

static GArray *ids_in(Mutex *lock, GHashTable *set)
{
    WITH_MUTEX(lock);
    GArray *ids = g_array_new(false, false, sizeof(uint64_t));
    GHashTableIter each;
    g_hash_table_iter_init(&each, set);
    for (Node *node; g_hash_table_iter_next(&each, (void **)&node, NULL);)
        g_array_append_val(ids, node->id);
    return ids;
}

void filesystem_visit(Filesystem *fs, Mutex *lock, GHashTable *set, void (*visit)(Filesystem *, Node *))
{
    g_autoptr(GArray) ids = ids_in(lock, set);
    for (size_t i = 0; i < ids->len; i++) {
        Node *node = nodes_find(fs->nodes, g_array_index(ids, uint64_t, i));
        if (node) {
            visit(fs, node);
            nodes_drop(fs->nodes, node, 1);
        }
    }
}

static Place place_unlocked(fuse_req_t req, Filesystem *fs, Node *node)
{
    gint64 alone_until = peers_alone_until(fs->services.tables);
    return (Place){.req = req,
                   .fs = fs,
                   .tables = fs->services.tables,
                   .node = node,
                   .ref = nodes_row(fs->nodes, node),
                   .alone_until = !fs->is_shared || alone_until > g_get_monotonic_time() ? alone_until : 0};
}

SharedLock *filesystem_tree_lock(Filesystem *fs, uint32_t table)
{
    return fs->is_shared ? NULL : &fs->tree_locks[table % TREE_LOCKS];
}

static SharedLock *lock_tree(Filesystem *fs, const Node *node, bool exclusive)
{
    return node->view ? NULL : shared_lock_acquire(filesystem_tree_lock(fs, node->table), exclusive);
}

static Place place_first(fuse_req_t req, Filesystem *fs, Node *node, bool exclusive)
{
    fs->calls_begun++;
    Patience outer = req ? patience_swap(request_patience(req)) : (Patience){0};
    SharedLock *held = lock_tree(fs, node, exclusive);
    Place place = place_unlocked(req, fs, node);
    place.held = held;
    place.is_first = true;
    place.has_patience = req != NULL;
    place.outer = outer;
    return place;
}

static Place place_of_request(fuse_req_t req, fuse_ino_t id, bool exclusive)
{
    Filesystem *fs = fuse_req_userdata(req);
    return place_first(req, fs, nodes_get(fs->nodes, id), exclusive);
}

Place place_of(fuse_req_t req, fuse_ino_t id)
{
    return place_of_request(req, id, false);
}

Place place_for_rename(fuse_req_t req, fuse_ino_t id)
{
    return place_of_request(req, id, true);
}

Place place_of_node(Filesystem *fs, Node *node)
{
    return place_first(NULL, fs, node, false);
}

Place place_beside(const Place *first, fuse_ino_t id)
{
    return place_unlocked(first->req, first->fs, nodes_get(first->fs->nodes, id));
}

static void forget_row(const Place *place)
{
    g_free((char *)place->ref.path.key);
    g_free((char *)place->ref.home);
}

void place_renew(Place *place)
{
    uint64_t lock_session = place->ref.lock_session;
    forget_row(place);
    place->ref = nodes_row(place->fs->nodes, place->node);
    place->ref.lock_session = lock_session;
}

void place_outlive_request(Place *place)
{
    place->req = NULL;
    patience_swap(session_patience(place->fs->session));
}

void place_clear(Place *place)
{
    shared_lock_release(&place->held);
    if (place->is_first)
        place->fs->calls_ended++;
    if (place->has_patience)
        patience_restore(&place->outer);
    forget_row(place);
    *place = (Place){0};
}

HeldNode *place_hold(const Place *place, GError **error)
{
    Mutex *lock = &place->node->lock;
    if (!place->fs->is_shared)
        return mutex_acquire(lock);
    for (gint64 waited = 0; waited < place->fs->wait_seconds * G_TIME_SPAN_SECOND; waited += HOLD_POLL) {
        gint64 end = g_get_real_time() + HOLD_POLL;
        if (pthread_mutex_timedlock(
                lock, &(struct timespec){end / G_USEC_PER_SEC, end % G_USEC_PER_SEC * 1000}) == 0)
            return lock;
        if (patience_is_out()) {
            error_set(error, EINTR, "the wait for the cluster was interrupted");
            return NULL;
        }
    }
    error_set(error, EIO, "another call on the file has waited for the cluster for %u s",
              place->fs->wait_seconds);
    return NULL;
}

ChildPath child_path(const Place *directory, const char *name)
{
    const RowPath *path = &directory->ref.path;
    return (ChildPath){path->table, path->column, key_join(path->key, name)};
}

void child_path_clear(ChildPath *path)
{
    g_free((char *)path->key);
}

Requester requester_of(fuse_req_t req)
{
    const struct fuse_ctx *context = fuse_req_ctx(req);
    gid_t *groups = NULL;
    int count = context->uid == 0 ? 0 : 64;
    for (int room = 0; count > room;) {
        room = count;
        groups = g_renew(gid_t, groups, room);
        count = fuse_req_getgroups(req, room, groups);
    }
    return (Requester){context->uid, context->gid, groups, MAX(count, 0)};
}

void requester_clear(Requester *requester)
{
    g_free((gid_t *)requester->groups);
}

bool place_check_writable(const Place *place, const char *name, GError **error)
{
    if (place->node->view)
        return error_set(error, EROFS, "%s is virtual", place->node->view->name);
    if (place->node->table != REGISTRY_TABLE)
        return true;
    g_auto(ChildPath) path = child_path(place, name ? name : "");
    return !registry_is_local(&path) || error_set(error, EROFS, "a local record changes with its dataset");
}

bool place_check_visible(const Place *place, const RowPath *path, mode_t mode, GError **error)
{
    if (!registry_is_local(path) || S_ISDIR(mode))
        return true;
    g_auto(Requester) caller = requester_of(place->req);
    g_autoptr(Access) access = access_new(place->tables, &caller);
    return registry_check_read(place->fs->services.registry, access, path->key, NULL) ||
           error_set(error, ENOENT, "there is no such record");
}

int place_errno(const Place *place, const GError *error)
{
    int code = error_code(error);
    if (code == EIO || code == EPERM || code == ENOTSUP ||
        (code == EINVAL && place->node->kind != NODE_ROW)) {
        const View *view = place->node->view;
        g_autofree char *path = view ? g_strdup(view->name) : row_path_text(place->tables, &place->ref.path);
        g_warning("%s: %s", *path ? path : "/", error->message);
    }
    return code;
}

void reply_error(const Place *place, const GError *error)
{
    fuse_reply_err(place->req, place_errno(place, error));
}
