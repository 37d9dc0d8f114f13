/* Reading and writing open files. */
#include "base/limits.h"
#include "fs/attributes.h"
#include "fs/claims.h"
#include "fs/coherence.h"
#include "fs/loop.h"
#include "fs/open.h"
#include "fs/pending.h"
#include "table/content.h"

#include <fcntl.h>
#include <string.h>

#define READ_AHEAD_SIGN_BYTES (256 * KIB) /* a read this large is seldom the last */

static Entry *stored_entry(Place *place, GError **error)
{
    return pending_hold_and_store(place, error) ? place_entry(place, error) : NULL;
}

static void fs_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *info)
{
    const char *text = handle_of(info)->text;
    if (text) {
        size_t length = strlen(text), start = MIN((size_t)offset, length);
        /* The handle may be released as soon as the kernel has the reply. */
        g_autofree char *part = g_strndup(text + start, MIN(size, length - start));
        fuse_reply_buf(req, part, strlen(part));
        return;
    }
    if (size >= READ_AHEAD_SIGN_BYTES)
        loop_hand_over();
    g_auto(Place) place = place_of(req, id);
    g_autoptr(GError) error = NULL;
    g_autoptr(Entry) entry =
        pending_hold_and_store(&place, &error) ? place_lagging_entry(&place, &error) : NULL;
    g_autofree char *buffer = g_malloc(size);
    ssize_t count =
        entry ? row_read(place.tables, place.ref.path.table, entry, offset, buffer, size, &error) : -1;
    if (count < 0)
        reply_error(&place, error);
    else
        fuse_reply_buf(req, buffer, count);
}

/* The kernel's cache sends the part of a write that completes a page by itself. */
static bool may_be_cut(uint64_t offset, size_t size)
{
    size_t page = getpagesize();
    return offset % page && offset % page + size == page;
}

/* Under the node's lock. */
static int write_bytes(Place *place, const struct fuse_file_info *info, uint64_t offset, Slice bytes,
                       bool *is_promised)
{
    Handle *handle = handle_of(info);
    g_autoptr(GError) error = NULL;
    int earlier = pending_take_failure(place->node, &handle->failures_seen_by_write);
    if (earlier)
        return earlier;
    if (handle->is_direct && !attributes_drop_privileges(place, &error))
        return place_errno(place, error);
    /* The kernel's offset is the size that it last heard of. */
    if (place->fs->is_shared && info->flags & O_APPEND && !info->writepage)
        pending_append(place, offset, bytes, !handle->is_direct && may_be_cut(offset, bytes.size), &error);
    else
        pending_write(place, offset, bytes, is_promised, &error);
    return place_errno(place, error);
}

static void fs_write(fuse_req_t req, fuse_ino_t id, const char *bytes, size_t size, off_t offset,
                     struct fuse_file_info *info)
{
    g_auto(Place) place = place_of(req, id);
    g_autoptr(GError) error = NULL;
    g_autoptr(HeldNode) held = place_hold(&place, &error);
    bool is_promised = false;
    int code = held ? write_bytes(&place, info, offset, slice_of(bytes, size), &is_promised)
                    : place_errno(&place, error);
    if (code)
        fuse_reply_err(req, code);
    else
        fuse_reply_write(req, size);
    if (is_promised) {
        place_outlive_request(&place);
        loop_hand_over();
        pending_fulfil(&place, offset, slice_of(bytes, size));
    }
}

static int flush_row(Place *place, Handle *handle, const uint64_t *closer)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(HeldNode) held = place_hold(place, &error);
    if (!held || !pending_store(place, &error))
        return place_errno(place, error);
    if (closer)
        claims_end_owner(place, *closer);
    pending_take_failure(place->node, &handle->failures_seen_by_write);
    /* Every close reports it: a child process closes its copy of the descriptor, and tells nobody. */
    unsigned seen = handle->failures_seen;
    return pending_take_failure(place->node, &seen);
}

/* `closer` is the owner of locks that is closing a descriptor, or NULL. */
static int flush_handle(fuse_req_t req, fuse_ino_t id, Handle *handle, const uint64_t *closer)
{
    if (handle->text)
        return 0;
    g_auto(Place) place = place_of(req, id);
    int code = flush_row(&place, handle, closer);
    /* Weights that are overwritten a moment later must still have counted as the last valid ones. */
    if (place.ref.path.table == REGISTRY_TABLE && place.ref.path.column == WEIGHTS_COLUMN)
        registry_catch_up(place.fs->services.registry, NULL);
    return code;
}

static void fs_flush(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *info)
{
    fuse_reply_err(req, flush_handle(req, id, handle_of(info), &info->lock_owner));
}

/* One journal holds every change, so a sync of anything covers all that is closed, names too. */
static void fs_fsyncdir(fuse_req_t req, fuse_ino_t id, G_GNUC_UNUSED int only_data,
                        G_GNUC_UNUSED struct fuse_file_info *info)
{
    const Filesystem *fs = fuse_req_userdata(req);
    g_autoptr(GError) error = NULL;
    Patience outer = patience_swap(request_patience(req));
    tables_sync(fs->services.tables, &error);
    patience_restore(&outer);
    g_auto(Place) place = place_of(req, id);
    reply_error(&place, error);
}

static void fs_fsync(fuse_req_t req, fuse_ino_t id, int only_data, struct fuse_file_info *info)
{
    int code = flush_handle(req, id, handle_of(info), NULL);
    if (code)
        fuse_reply_err(req, code);
    else
        fs_fsyncdir(req, id, only_data, info);
}

/* Every write takes new space, so none can be set aside. This only refuses what could not fit now. */
static bool check_fits(const Place *place, const Entry *entry, uint64_t offset, uint64_t length,
                       GError **error)
{
    uint64_t needed = MIN(length, entry->holes + MAX(offset + length, entry->size) - entry->size);
    DiskSpace space;
    return tables_space(place->tables, &space, error) &&
           (needed <= space.free_bytes || error_set(error, ENOSPC, "the disk has no room for that"));
}

static bool check_claims(Place *place, GError **error)
{
    g_autoptr(HeldNode) held = place_hold(place, error);
    return held && claims_check(place, error);
}

static bool allocate(Place *place, int mode, uint64_t offset, uint64_t length, GError **error)
{
    if (mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))
        return error_set(error, EOPNOTSUPP, "that mode of fallocate is not supported");
    g_autoptr(Entry) entry = stored_entry(place, error);
    if (!entry || !check_claims(place, error) ||
        (!(mode & FALLOC_FL_PUNCH_HOLE) && !check_fits(place, entry, offset, length, error)))
        return false;
    if (mode & ~FALLOC_FL_KEEP_SIZE && offset < entry->size &&
        !row_punch(place->tables, &place->ref, offset, MIN(length, entry->size - offset), error))
        return false;
    if (!(mode & FALLOC_FL_KEEP_SIZE) && offset + length > entry->size)
        return row_truncate(place->tables, &place->ref, offset + length, error);
    /* As on ext4, it counts as a change even where no byte changes. */
    Entry now;
    clock_gettime(CLOCK_REALTIME, &now.mtime);
    g_autoptr(Entry) touched = row_set_attributes(place->tables, &place->ref, SET_MTIME, &now, error);
    return touched != NULL;
}

static void fs_fallocate(fuse_req_t req, fuse_ino_t id, int mode, off_t offset, off_t length,
                         G_GNUC_UNUSED struct fuse_file_info *info)
{
    g_auto(Place) place = place_of(req, id);
    g_autoptr(GError) error = NULL;
    do
        allocate(&place, mode, offset, length, &error);
    while (place_follow(&place, &error));
    reply_error(&place, error);
}

static bool seek(Place *place, const Handle *handle, bool data, uint64_t *offset, GError **error)
{
    if (handle->text)
        return row_seek(place->tables, ROOT_TABLE, &(Entry){.size = strlen(handle->text)}, data, offset,
                        error);
    g_autoptr(Entry) entry = stored_entry(place, error);
    return entry && row_seek(place->tables, place->ref.path.table, entry, data, offset, error);
}

static void fs_lseek(fuse_req_t req, fuse_ino_t id, off_t offset, int whence, struct fuse_file_info *info)
{
    g_auto(Place) place = place_of(req, id);
    g_autoptr(GError) error = NULL;
    uint64_t found = offset;
    if (seek(&place, handle_of(info), whence == SEEK_DATA, &found, &error))
        fuse_reply_lseek(req, (off_t)found);
    else
        reply_error(&place, error);
}

/* On EXDEV, the kernel copies. */
static ssize_t clone_range(Place *from, uint64_t from_offset, Place *to, uint64_t to_offset, size_t length,
                           GError **error)
{
    ssize_t count;
    do
        count = row_clone(to->tables, &from->ref, from_offset, &to->ref, to_offset, length, error);
    while (places_follow(from, to, error));
    return count;
}

static void fs_copy_file_range(fuse_req_t req, fuse_ino_t from_id, off_t from_offset,
                               G_GNUC_UNUSED struct fuse_file_info *from_info, fuse_ino_t to_id,
                               off_t to_offset, G_GNUC_UNUSED struct fuse_file_info *to_info, size_t length,
                               G_GNUC_UNUSED int flags)
{
    g_auto(Place) to = place_of(req, to_id);
    g_auto(Place) from = place_beside(&to, from_id);
    if (from.node->table != to.node->table) { /* the kernel then copies */
        fuse_reply_err(req, EXDEV);
        return;
    }
    g_autoptr(GError) error = NULL;
    ssize_t count = pending_hold_and_store(&from, &error) && pending_hold_and_store(&to, &error) &&
                            check_claims(&to, &error)
                        ? clone_range(&from, from_offset, &to, to_offset, length, &error)
                        : -1;
    if (count < 0)
        reply_error(&to, error);
    else
        fuse_reply_write(req, count);
}

void file_operations(struct fuse_lowlevel_ops *operations)
{
    operations->read = fs_read;
    operations->write = fs_write;
    operations->flush = fs_flush;
    operations->fsync = fs_fsync;
    operations->fsyncdir = fs_fsyncdir;
    operations->fallocate = fs_fallocate;
    operations->lseek = fs_lseek;
    operations->copy_file_range = fs_copy_file_range;
}
