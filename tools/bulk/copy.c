#include "tools/bulk/copy.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/key.h"
#include "base/limits.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#define BLOCK_BYTES MIB
#define RUN_BYTES (16 * MIB)
enum { OPEN_TRIES = 100, KEPT_NAME_CHARACTERS = 50 };

/* Where missing directories take their modes from: a directory's descriptor, or one of these. */
enum { CREATE_NONE = -1, CREATE_OPEN = -2 };

static bool make_directory(int parent, const char *path, int model)
{
    struct stat like = {.st_mode = ACCESSPERMS};
    return (model == CREATE_OPEN || fstatat(model, path, &like, AT_SYMLINK_NOFOLLOW) == 0) &&
           (mkdirat(parent, key_name(path), (like.st_mode & ACCESSPERMS) | S_IRWXU) == 0 || errno == EEXIST);
}

/* `parent` holds the last component of `path`. */
static int open_directory(int parent, const char *path, int model)
{
    int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int fd = openat(parent, key_name(path), flags);
    if (fd < 0 && errno == ENOENT && model != CREATE_NONE && make_directory(parent, path, model))
        fd = openat(parent, key_name(path), flags);
    return fd;
}

int make_parent_like(int root, const char *key, int model, GError **error)
{
    g_auto(Fd) directory = open_directory(root, ".", CREATE_NONE);
    for (const char *end = key; directory >= 0 && (end = strchr(end, '/')); end++) {
        g_autofree char *path = g_strndup(key, end - key);
        g_auto(Fd) above = directory;
        if ((directory = open_directory(above, path, model)) >= 0)
            continue;
        if (errno == ENOTDIR)
            error_set(error, ENOTDIR, "%s is a file or a link, and no directory", path);
        else
            error_set_errno(error, "%s", path);
        return -1;
    }
    if (directory < 0)
        error_set_errno(error, "cannot open its directory");
    return g_steal_fd(&directory);
}

int open_parent_beneath(int root, const char *key, bool create, GError **error)
{
    return make_parent_like(root, key, create ? CREATE_OPEN : CREATE_NONE, error);
}

int open_regular(int directory, const char *path, int flags, struct stat *status, GError **error)
{
    g_auto(Fd) fd = openat(directory, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | flags);
    if (fd < 0 || fstat(fd, status) != 0)
        error_set_errno(error, "cannot read it");
    else if (!S_ISREG(status->st_mode))
        error_set(error, EINVAL, "it is no regular file");
    else
        return g_steal_fd(&fd);
    return -1;
}

bool file_hash(int fd, uint64_t *hash, GError **error)
{
    g_autoptr(Hasher) hasher = hasher_new();
    g_autofree char *block = g_malloc(BLOCK_BYTES);
    ssize_t count;
    for (off_t offset = 0; (count = pread(fd, block, BLOCK_BYTES, offset)) > 0; offset += count)
        hasher_add(hasher, slice_of(block, count));
    *hash = hasher_result(hasher);
    return count == 0 || error_set_errno(error, "cannot read it");
}

bool file_matches(int directory, const char *name, uint64_t size, uint64_t hash)
{
    struct stat status;
    uint64_t own;
    g_auto(Fd) fd = open_regular(directory, name, O_NOFOLLOW, &status, NULL);
    return fd >= 0 && (uint64_t)status.st_size == size && file_hash(fd, &own, NULL) && own == hash;
}

static char *unfinished_name(const char *name, const char *suffix)
{
    if (strlen(name) + strlen(suffix) <= NAME_BYTES_MAX)
        return g_strconcat(name, suffix, NULL);
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    g_autofree char *start = g_utf8_substring(valid, 0, KEPT_NAME_CHARACTERS);
    return g_strdup_printf("%s%016" PRIx64 "%s", start, hash_bytes(slice_of(name, strlen(name)), 0), suffix);
}

/* Whoever held the lock before may have published or removed the file. */
static bool lock_unfinished(const Copy *copy, int fd, struct stat *status)
{
    struct stat named;
    flock(fd, LOCK_EX); /* where there are no locks, two copies to one name are the user's to avoid */
    return fstat(fd, status) == 0 &&
           fstatat(copy->directory, copy->unfinished, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           named.st_ino == status->st_ino;
}

/* Leaves `fd` at -1 if it has to be tried again. */
static bool try_open(Copy *copy, mode_t mode, GError **error)
{
    int flags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    g_auto(Fd) fd = openat(copy->directory, copy->unfinished, flags | O_CREAT | O_EXCL, mode);
    bool is_new = fd >= 0;
    if (!is_new && errno != EEXIST)
        return error_set_errno(error, "cannot create it");
    if (!is_new)
        fd = openat(copy->directory, copy->unfinished, flags);
    struct stat status;
    if (fd >= 0 && !lock_unfinished(copy, fd, &status))
        return true;
    /* What is not plainly the user's own may lead elsewhere, or be open to others. */
    if (is_new ||
        (fd >= 0 && S_ISREG(status.st_mode) && status.st_nlink == 1 && status.st_uid == geteuid())) {
        copy->fd = g_steal_fd(&fd);
        copy->size = status.st_size;
        return true;
    }
    return unlinkat(copy->directory, copy->unfinished, 0) == 0 || errno == ENOENT ||
           error_set_errno(error, "cannot remove %s", copy->unfinished);
}

bool copy_open(Copy *copy, int directory, const char *name, const char *suffix, mode_t mode, GError **error)
{
    *copy = (Copy){.directory = directory,
                   .name = name,
                   .unfinished = unfinished_name(name, suffix),
                   .fd = -1,
                   .lent = ~mode & (S_IRUSR | S_IWUSR)};
    for (int tries = 0; copy->fd < 0; tries++) {
        if (tries == OPEN_TRIES)
            return error_set(error, EBUSY, "others keep writing %s", copy->unfinished);
        if (!try_open(copy, (mode & ACCESSPERMS) | copy->lent, error))
            return false;
    }
    return true;
}

void copy_share(Copy *copy, int twin)
{
    if (copy->size)
        return;
    off_t from = 0, to = 0;
    while (copy_file_range(twin, &from, copy->fd, &to, GIB, 0) > 0)
        continue;
    copy->size = to;
}

static bool holds_block(const Copy *copy, Slice block, uint64_t offset)
{
    if (offset + block.size > copy->size)
        return false;
    g_autofree char *own = g_malloc(block.size);
    return io_read_at(copy->fd, own, block.size, offset, "", NULL) &&
           memcmp(own, block.data, block.size) == 0;
}

static bool check_unchanged(int source, const struct stat *before, GError **error)
{
    struct stat now;
    if (fstat(source, &now) != 0)
        return error_set_errno(error, "cannot read it");
    return (now.st_size == before->st_size && now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
            now.st_mtim.tv_nsec == before->st_mtim.tv_nsec) ||
           error_set(error, EBUSY, "it changed while it was being copied");
}

static bool write_run(Copy *copy, Slice run, uint64_t offset, GError **error)
{
    WITH_MUTEX(run.size > BLOCK_BYTES ? copy->turn : NULL);
    for (size_t done = 0; done < run.size; done += BLOCK_BYTES) {
        Slice block = slice_of(run.data + done, MIN(run.size - done, BLOCK_BYTES));
        if (holds_block(copy, block, offset + done))
            continue;
        if (!io_write_at(copy->fd, block, offset + done, "the copy", error))
            return false;
        copy->written += block.size;
    }
    return true;
}

bool copy_fill(Copy *copy, int source, const struct stat *status, GError **error)
{
    uint64_t size = status->st_size, step = copy->turn ? RUN_BYTES : BLOCK_BYTES;
    g_autoptr(Hasher) hasher = hasher_new();
    g_autofree char *buffer = g_malloc(MIN(size, step));
    for (uint64_t offset = 0; offset < size; offset += step) {
        Slice run = slice_of(buffer, MIN(size - offset, step));
        if (!io_read_at(source, buffer, run.size, offset, "the original", error))
            return false;
        hasher_add(hasher, run);
        if (!write_run(copy, run, offset, error))
            return false;
    }
    copy->hash = hasher_result(hasher);
    /* Closing a descriptor is what reports a write that failed late, and the copy's own holds the lock. */
    int other = fcntl(copy->fd, F_DUPFD_CLOEXEC, 0);
    if (other < 0 || close(other) != 0 || (copy->size > size && ftruncate(copy->fd, (off_t)size) != 0) ||
        futimens(copy->fd, (struct timespec[]){status->st_atim, status->st_mtim}) != 0)
        return error_set_errno(error, "cannot write the copy");
    return check_unchanged(source, status, error);
}

bool copy_publish(Copy *copy, bool replace, GError **error)
{
    struct stat status;
    if (copy->lent &&
        (fstat(copy->fd, &status) != 0 || fchmod(copy->fd, status.st_mode & ACCESSPERMS & ~copy->lent) != 0))
        return error_set_errno(error, "cannot set the copy's mode");
    if (renameat2(copy->directory, copy->unfinished, copy->directory, copy->name,
                  replace ? 0 : RENAME_NOREPLACE) != 0)
        return error_set_errno(error, "cannot give the copy its name");
    g_clear_pointer(&copy->unfinished, g_free);
    return close(copy->fd) == 0 || error_set_errno(error, "cannot write the copy");
}

void copy_clear(Copy *copy)
{
    if (copy->unfinished && copy->fd >= 0) {
        unlinkat(copy->directory, copy->unfinished, 0); /* else the next run takes it over */
        close(copy->fd);
    }
    g_clear_pointer(&copy->unfinished, g_free);
}
