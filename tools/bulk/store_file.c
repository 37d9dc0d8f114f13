#include "tools/bulk/store_file.h"

#include "base/error.h"
#include "base/key.h"
#include "table/acl.h"
#include "tools/bulk/checksum.h"
#include "tools/bulk/copy.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/xattr.h>

typedef struct {
    const Uploader *uploader;
    const char *path; /* COLUMN/KEY */
    int directory, source;
    struct stat status; /* of the source */
    bool replaces;
    int twin; /* or -1 */
} Storing;

/* New content must not be open to more people than the old. Only root can keep another user's ownership. */
static bool keep_permissions(Copy *copy, GError **error)
{
    struct stat old;
    g_auto(Fd) fd = open_regular(copy->directory, copy->name, O_NOFOLLOW, &old, error);
    if (fd < 0) {
        g_prefix_error(error, "the row that it would replace: ");
        return false;
    }
    g_autofree char *acl = g_malloc(XATTR_BYTES_MAX);
    ssize_t size = fgetxattr(fd, ACCESS_ACL, acl, XATTR_BYTES_MAX);
    bool has_acl = size >= 0;
    copy->lent = ~old.st_mode & (S_IRUSR | S_IWUSR);
    mode_t mode = (old.st_mode & ACCESSPERMS) | copy->lent;
    bool is_kept = (has_acl || errno == ENODATA) &&
                   fchown(copy->fd, geteuid() == 0 ? old.st_uid : (uid_t)-1, old.st_gid) == 0 &&
                   (has_acl ? fsetxattr(copy->fd, ACCESS_ACL, acl, size, 0) == 0
                            : fremovexattr(copy->fd, ACCESS_ACL) == 0 || errno == ENODATA) &&
                   fchmod(copy->fd, mode) == 0;
    return is_kept || error_set_errno(error, "cannot keep the row's group and permissions");
}

static bool write_row(const Storing *storing, CopyCounts *counts, GError **error)
{
    g_auto(Copy) copy = {0};
    g_autoptr(GError) cause = NULL;
    mode_t mode = storing->replaces ? S_IRUSR | S_IWUSR : storing->status.st_mode;
    if (!copy_open(&copy, storing->directory, key_name(storing->path), UNFINISHED_UPLOAD, mode, error))
        return false;
    copy.turn = storing->uploader->turn;
    if (storing->twin >= 0)
        copy_share(&copy, storing->twin);
    if (!copy_fill(&copy, storing->source, &storing->status, error) ||
        !checksum_set(copy.fd, &storing->status, copy.hash, error) ||
        (storing->replaces && !keep_permissions(&copy, error)))
        return false;
    counts->bytes = copy.written;
    counts->copied = copy_publish(&copy, storing->replaces, &cause);
    counts->duplicates = counts->copied && storing->twin >= 0 && !copy.written;
    counts->skipped = error_code(cause) == EEXIST; /* someone else was quicker */
    return counts->copied || counts->skipped || error_move(error, &cause);
}

/* Hashing first reads the source twice, so it is done only where the content may be stored already. */
static bool write_unless_known(Storing *storing, CopyCounts *counts, GError **error)
{
    Twins *twins = storing->uploader->twins;
    uint64_t size = storing->status.st_size, hash;
    bool may_have_twin = twins_may_have(twins, size);
    if (!may_have_twin && !storing->replaces)
        return write_row(storing, counts, error);
    if (!file_hash(storing->source, &hash, error))
        return false;
    counts->unchanged =
        storing->replaces && file_matches(storing->directory, key_name(storing->path), size, hash);
    if (counts->unchanged)
        return true;
    g_auto(Fd) twin = may_have_twin ? twins_open(twins, hash, storing->path) : -1;
    storing->twin = twin;
    bool is_written = write_row(storing, counts, error);
    twins_settle(twins, hash, storing->path);
    return is_written;
}

static bool store_row(const Uploader *uploader, const ManifestRow *row, CopyCounts *counts, GError **error)
{
    g_autofree char *path = key_join(row->column, row->key);
    struct stat status;
    g_auto(Fd) source = open_regular(uploader->manifest->base, row->path, 0, &status, error);
    g_auto(Fd) directory = source < 0 ? -1 : open_parent_beneath(uploader->table, path, true, error);
    return directory >= 0 &&
           write_unless_known(&(Storing){uploader, path, directory, source, status, row->exists, -1}, counts,
                              error);
}

bool store_file(void *task, void *data, CopyCounts *counts, GError **error)
{
    const ManifestRow *row = task;
    const Uploader *uploader = data;
    counts->skipped = row->exists && !uploader->overwrites;
    if (counts->skipped || store_row(uploader, row, counts, error))
        return true;
    g_prefix_error(error, "%s:%" PRIu64 ": %s: ", uploader->manifest->listing.path, row->line, row->path);
    return false;
}
