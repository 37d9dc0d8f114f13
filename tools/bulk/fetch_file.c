#include "tools/bulk/fetch_file.h"

#include "base/error.h"
#include "base/key.h"
#include "tools/bulk/checksum.h"
#include "tools/bulk/copy.h"

#include <fcntl.h>
#include <string.h>

struct Fetch {
    char *key, *path;
    mode_t mode;
};

/* The two ends of a copy, each a name in an open directory. */
typedef struct {
    int from, to;
    const char *from_name, *to_name;
    struct stat old; /* what is at the destination; its mode is 0 if nothing is */
} Ends;

Fetch *fetch_new(const char *key, mode_t mode, const char *path)
{
    return g_memdup2(&(Fetch){g_strdup(key), g_strdup(path), mode}, sizeof(Fetch));
}

static void fetch_free(Fetch *fetch)
{
    g_free(fetch->key);
    g_free(fetch->path);
    g_free(fetch);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fetch, fetch_free)

/* The store has checked each block as it was read. This also covers the way there and back. */
static bool verify(int source, const struct stat *status, uint64_t hash, GError **error)
{
    uint64_t uploaded;
    return !checksum_get(source, status, &uploaded) || uploaded == hash ||
           error_set(
               error, EIO,
               "it has the size and time but not the checksum of its upload; if it was edited on purpose, "
               "run setfattr -x " CHECKSUM_ATTRIBUTE " on it");
}

static bool copy_regular(const Ends *ends, CopyCounts *counts, GError **error)
{
    struct stat status;
    g_auto(Fd) source = open_regular(ends->from, ends->from_name, O_NOFOLLOW, &status, error);
    if (source < 0)
        return false;
    if (ends->old.st_mode && ends->old.st_size == status.st_size) {
        uint64_t hash;
        if (!file_hash(source, &hash, error) || !verify(source, &status, hash, error))
            return false;
        if ((counts->unchanged = file_matches(ends->to, ends->to_name, status.st_size, hash)))
            return true;
    }
    g_auto(Copy) copy = {0};
    mode_t mode = ends->old.st_mode ? status.st_mode & ends->old.st_mode : status.st_mode;
    counts->copied = copy_open(&copy, ends->to, ends->to_name, UNFINISHED_RETRIEVAL, mode, error) &&
                     copy_fill(&copy, source, &status, error) && verify(source, &status, copy.hash, error) &&
                     copy_publish(&copy, true, error);
    counts->bytes = copy.written;
    return counts->copied;
}

static bool copy_link(const Ends *ends, CopyCounts *counts, GError **error)
{
    char target[SYMLINK_BYTES_MAX + 1] = "", old[SYMLINK_BYTES_MAX + 1] = "";
    if (readlinkat(ends->from, ends->from_name, target, SYMLINK_BYTES_MAX) < 0)
        return error_set_errno(error, "cannot read it");
    counts->unchanged =
        readlinkat(ends->to, ends->to_name, old, SYMLINK_BYTES_MAX) > 0 && strcmp(old, target) == 0;
    if (counts->unchanged)
        return true;
    counts->copied = (!ends->old.st_mode || unlinkat(ends->to, ends->to_name, 0) == 0) &&
                     symlinkat(target, ends->to, ends->to_name) == 0;
    return counts->copied || error_set_errno(error, "cannot create the link");
}

/* The user has named this path, so links on the way to it are followed. */
static int open_parent_of_path(const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    int fd =
        g_mkdir_with_parents(parent, ACCESSPERMS) == 0 ? open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd < 0)
        error_set_errno(error, "cannot make the directory %s", parent);
    return fd;
}

static bool copy_row(const Retriever *retriever, const Fetch *fetch, CopyCounts *counts, GError **error)
{
    if (!S_ISREG(fetch->mode) && !S_ISLNK(fetch->mode))
        return error_set(error, EINVAL, "it is a special file; --skip leaves it out");
    g_auto(Fd) from = open_parent_beneath(retriever->column, fetch->key, false, error);
    g_auto(Fd) to = from < 0      ? -1
                    : fetch->path ? open_parent_of_path(fetch->path, error)
                                  : make_parent_like(retriever->target, fetch->key, retriever->column, error);
    if (to < 0)
        return false;
    Ends ends = {from, to, key_name(fetch->key), key_name(fetch->path ? fetch->path : fetch->key), {0}};
    if (fstatat(to, ends.to_name, &ends.old, AT_SYMLINK_NOFOLLOW) != 0 && errno != ENOENT)
        return error_set_errno(error, "cannot reach its destination");
    if (ends.old.st_mode && (ends.old.st_mode ^ fetch->mode) & S_IFMT)
        return error_set(error, EEXIST, "its destination exists and is no %s; remove that first",
                         S_ISREG(fetch->mode) ? "regular file" : "link");
    return S_ISREG(fetch->mode) ? copy_regular(&ends, counts, error) : copy_link(&ends, counts, error);
}

bool fetch_file(void *task, void *data, CopyCounts *counts, GError **error)
{
    g_autoptr(Fetch) fetch = task;
    if (copy_row(data, fetch, counts, error))
        return true;
    g_prefix_error(error, "%s: ", fetch->key);
    return false;
}
