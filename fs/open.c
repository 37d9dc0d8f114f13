/* Opening, creating and releasing files. */
#include "fs/open.h"

#include "base/limits.h"
#include "fs/claims.h"
#include "fs/lookup.h"
#include "fs/names.h"
#include "fs/pending.h"
#include "table/content.h"

#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>

#define PRELOAD_BYTES_MAX (64 * KIB)

Handle *handle_of(const struct fuse_file_info *info)
{
    return GSIZE_TO_POINTER(info->fh);
}

static void close_row(const Handle *handle)
{
    g_auto(Place) place = place_of_node(handle->fs, handle->node);
    WITH_MUTEX(&place.node->lock);
    pending_close(&place);
    claims_end_handle(&place, GPOINTER_TO_SIZE(handle));
    /* Only now is it certain that the kernel has dropped the pages that the open told it to. */
    place.node->pages_revision = handle->revision;
}

/* Takes the tree lock. */
static void handle_free(void *data)
{
    Handle *handle = data;
    if (!handle->text)
        close_row(handle);
    nodes_drop(handle->fs->nodes, handle->node, 1);
    g_free(handle->text);
    g_free(handle);
}

/* An older one may leave the rest of a partly stored page uncleared, for mmap to show. */
static bool kernel_clears_stored_pages(void)
{
    struct utsname kernel;
    return uname(&kernel) == 0 && strverscmp(kernel.release, "6.11") >= 0;
}

/* Gives the kernel a small file's content, which saves the request for it. Only at the first open: then no
 * read has a page locked, for the daemon to wait on. Damage is left for a read to report. */
static bool preload(const Place *place, const Entry *entry, int flags, GError **error)
{
    if (place->node->was_opened || (flags & (O_ACCMODE | O_DIRECT)) != O_RDONLY || !entry->size ||
        entry->size > PRELOAD_BYTES_MAX || !is_kernels_alone(place->node) || !kernel_clears_stored_pages())
        return true;
    unsigned outages = patience_times_given_up();
    g_autoptr(GError) cause = NULL;
    g_autofree char *content = g_malloc(entry->size);
    if (row_read(place->tables, place->ref.path.table, entry, 0, content, entry->size, &cause) < 0)
        return patience_times_given_up() == outages || error_move(error, &cause);
    struct fuse_bufvec buffer = FUSE_BUFVEC_INIT(entry->size);
    buffer.buf[0].mem = content;
    fuse_lowlevel_notify_store(place->fs->session, place->node->id, 0, &buffer, 0); /* else it will ask */
    return true;
}

/* `created` is the row if the request has just made it, else NULL. */
static bool open_row(Place *place, const Entry *created, Handle *handle, struct fuse_file_info *info,
                     GError **error)
{
    Node *node = place->node;
    bool is_shared = place->fs->is_shared;
    g_autoptr(HeldNode) held = place_hold(place, error);
    g_autoptr(Entry) read = held && !created ? place_entry(place, error) : NULL;
    const Entry *entry = created ? created : read;
    if (!held || !entry || !preload(place, entry, info->flags, error))
        return false;
    nodes_set_home(place->fs->nodes, node, entry->home);
    place_refresh_kernel(place, entry);
    pending_open(node, &handle->failures_seen);
    claims_watch(place);
    handle->failures_seen_by_write = handle->failures_seen;
    handle->revision = entry->revision;
    /* The cache would cut appends in two. A handle that also reads needs it all the same, for mmap. */
    handle->is_direct = is_shared && (info->flags & (O_ACCMODE | O_APPEND)) == (O_WRONLY | O_APPEND);
    info->keep_cache = is_kernels_alone(node) && !node->has_lost_writes &&
                       (!is_shared || !node->was_opened || node->pages_revision == entry->revision);
    node->was_opened = true;
    node->has_lost_writes = false;
    return true;
}

static bool open_handle(Place *place, const Entry *created, struct fuse_file_info *info, GError **error)
{
    bool only_reads = (info->flags & O_ACCMODE) == O_RDONLY;
    g_autofree Handle *handle = g_new0(Handle, 1);
    if ((!only_reads && !place_check_writable(place, NULL, error)) ||
        !place_check_visible(place, &place->ref.path, S_IFREG, error) ||
        !(place->node->view ? (handle->text = view_read(place, error)) != NULL
                            : open_row(place, created, handle, info, error)))
        return false;
    info->direct_io = handle->text || handle->is_direct;
    info->noflush = only_reads && !place->fs->is_shared; /* there, a close ends its process's locks */
    handle->fs = place->fs;
    handle->node = nodes_find(place->fs->nodes, place->node->id);
    info->fh = handle_register(place->fs, g_steal_pointer(&handle), handle_free);
    return true;
}

static void fs_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *info)
{
    Filesystem *fs = fuse_req_userdata(req);
    g_auto(Place) place = place_of(req, id);
    g_autoptr(GError) error = NULL;
    if (!open_handle(&place, NULL, info, &error)) {
        reply_error(&place, error);
        return;
    }
    place_clear(&place);
    if (fuse_reply_open(req, info) != 0) {
        handle_of(info)->revision = 0; /* the kernel has dropped no page */
        handle_release(fs, info->fh);
    }
}

/* Another mount has made the name since the kernel found it missing. The kernel takes whatever it now gets
 * for new, and checks nothing. So anything but a plain case gives ESTALE, which makes it start again, once.
 */
static Entry *adopt_file(const Place *directory, const char *name, int flags, struct fuse_entry_param *result,
                         GError **error)
{
    const int wants[] = {
        [O_RDONLY] = R_OK, [O_WRONLY] = W_OK, [O_RDWR] = R_OK | W_OK, [O_ACCMODE] = R_OK | W_OK};
    uint64_t flushes = directory->fs->flushes;
    g_auto(ChildPath) path = child_path(directory, name);
    g_autoptr(Entry) entry = row_get(directory->tables, &(RowRef){.path = path}, error);
    if (!entry || !place_confirm(directory, error))
        return NULL;
    g_auto(Requester) caller = requester_of(directory->req);
    g_autoptr(Access) access = access_new(directory->tables, &caller);
    if (!S_ISREG(entry->mode) || entry->mode & (S_ISUID | S_ISGID) || entry->uid != caller.uid ||
        !access_check(access, &path, wants[flags & O_ACCMODE] | (flags & O_TRUNC ? W_OK : 0), NULL)) {
        error_set(error, ESTALE, "another mount has just made %s", name);
        return NULL;
    }
    RowRef ref = {path, entry->ino, entry->home, 0};
    if (flags & O_TRUNC && !row_truncate(directory->tables, &ref, 0, error))
        return NULL;
    Entry *current = row_get_recent(directory->tables, &ref, ANY_AGE, error);
    if (current)
        *result = lookup_enter(directory, name, &path, current, flushes);
    return current;
}

static Entry *create_file(Place *directory, const char *name, mode_t mode, int flags,
                          struct fuse_entry_param *result, GError **error)
{
    for (;; g_clear_error(error)) {
        Entry *entry = names_create_row(directory, name, (NewRow){.mode = mode}, result, error);
        if (error_code(*error) != EEXIST || flags & O_EXCL || !directory->fs->is_shared)
            return entry;
        g_clear_error(error);
        entry = adopt_file(directory, name, flags, result, error);
        if (error_code(*error) != ENOENT)
            return entry;
    }
}

static void fs_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
                      struct fuse_file_info *info)
{
    g_auto(Place) directory = place_of(req, parent);
    struct fuse_entry_param result = {0};
    g_autoptr(GError) error = NULL;
    g_autoptr(Entry) entry = create_file(&directory, name, mode, info->flags, &result, &error);
    if (!entry) {
        reply_error(&directory, error);
        return;
    }
    g_auto(Place) place = place_beside(&directory, result.ino);
    bool opened = open_handle(&place, entry, info, &error);
    place_clear(&directory);
    if (!opened)
        reply_error(&place, error);
    else if (fuse_reply_create(req, &result, info) != 0)
        handle_release(place.fs, info->fh);
    else
        return;
    nodes_drop(place.fs->nodes, place.node, 1);
}

static void fs_release(fuse_req_t req, G_GNUC_UNUSED fuse_ino_t id, struct fuse_file_info *info)
{
    handle_release(fuse_req_userdata(req), info->fh);
    fuse_reply_err(req, 0);
}

void open_operations(struct fuse_lowlevel_ops *operations)
{
    operations->open = fs_open;
    operations->create = fs_create;
    operations->release = operations->releasedir = fs_release;
}
