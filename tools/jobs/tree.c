#include "tools/jobs/tree.h"

#include "base/io.h"
#include "base/key.h"
#include "base/limits.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINKS_FOLLOWED_MAX = 4 };

static int is_name(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* `directory` is its path, for messages. */
static GPtrArray *list_names(int at, const char *name, const char *directory, GError **error)
{
    struct dirent **entries;
    int count = scandirat(at, name, &entries, is_name, alphasort);
    if (count < 0) {
        error_set_errno(error, "cannot list %s", directory);
        return NULL;
    }
    GPtrArray *names = g_ptr_array_new_full(count, g_free);
    for (int i = 0; i < count; i++) {
        g_ptr_array_add(names, g_strdup(entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return names;
}

static bool walk_below(const char *root, const char *parent, TreeVisitor visit, void *data, GError **error)
{
    g_autofree char *directory = g_build_filename(root, parent, NULL);
    g_autoptr(GPtrArray) names = list_names(AT_FDCWD, directory, directory, error);
    for (size_t i = 0; names && i < names->len; i++) {
        g_autofree char *key = key_join(parent, names->pdata[i]);
        g_autofree char *path = key_join(root, key);
        struct stat status;
        if (lstat(path, &status) != 0)
            return error_set_errno(error, "cannot reach %s", path);
        if (!visit(key, &status, data, error) ||
            (S_ISDIR(status.st_mode) && !walk_below(root, key, visit, data, error)))
            return false;
    }
    return names != NULL;
}

bool tree_walk(const char *root, TreeVisitor visit, void *data, GError **error)
{
    return walk_below(root, "", visit, data, error);
}

static Fd open_for_emptying(int at, const char *name)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    Fd directory = openat(at, name, flags);
    if (directory < 0 && errno == EACCES && fchmodat(at, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0)
        directory = openat(at, name, flags);
    if (directory >= 0 && faccessat(directory, ".", W_OK | X_OK, 0) != 0)
        fchmod(directory, S_IRWXU); /* if that fails, so will the first removal */
    return directory;
}

/* It goes by descriptors, since root may be emptying a tree in which its owner swaps directories for links.
 */
static bool empty_at(int at, const char *name, const char *path, GError **error)
{
    g_auto(Fd) directory = open_for_emptying(at, name);
    if (directory < 0)
        return errno == ENOENT || error_set_errno(error, "cannot empty %s", path);
    g_autoptr(GPtrArray) names = list_names(directory, ".", path, error);
    for (size_t i = 0; names && i < names->len; i++) {
        const char *inner = names->pdata[i];
        g_autofree char *inner_path = key_join(path, inner);
        int result = unlinkat(directory, inner, 0);
        if (result != 0 && errno == EISDIR) {
            if (!empty_at(directory, inner, inner_path, error))
                return false;
            result = unlinkat(directory, inner, AT_REMOVEDIR);
        }
        if (result != 0 && errno != ENOENT)
            return error_set_errno(error, "cannot remove %s", inner_path);
    }
    return names != NULL;
}

bool tree_empty(const char *root, GError **error)
{
    return empty_at(AT_FDCWD, root, root, error);
}

bool tree_remove(const char *root, GError **error)
{
    return tree_empty(root, error) &&
           (rmdir(root) == 0 || errno == ENOENT || error_set_errno(error, "cannot remove %s", root));
}

typedef struct {
    const char *from, *to, *passing;
    unsigned links_followed;
} Copying;

static bool copy_bytes(ByteSource source, int copy, const char *path, GError **error)
{
    g_autofree char *block = g_malloc(MIB);
    for (uint64_t offset = 0;;) {
        ssize_t count = source.read(source.data, block, MIB, error);
        if (count <= 0)
            return count == 0;
        if (!io_write_at(copy, slice_of(block, count), offset, path, error))
            return false;
        offset += count;
    }
}

bool tree_create_file(const char *path, ByteSource source, const struct stat *status, GError **error)
{
    int copy = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status->st_mode & ACCESSPERMS);
    if (copy < 0)
        return error_set_errno(error, "cannot create %s", path);
    bool copied = copy_bytes(source, copy, path, error) &&
                  (futimens(copy, (struct timespec[]){status->st_atim, status->st_mtim}) == 0 ||
                   error_set_errno(error, "cannot set the time of %s", path));
    return close(copy) == 0 ? copied : copied && error_set_errno(error, "cannot write %s", path);
}

static bool copy_file(const char *from, const struct stat *status, const char *to, GError **error)
{
    g_auto(Fd) file = open(from, O_RDONLY | O_CLOEXEC);
    return file >= 0 ? tree_create_file(to, source_of_file(&(NamedFile){file, from}), status, error)
                     : error_set_errno(error, "cannot read %s", from);
}

static bool copy_one(const char *key, const struct stat *status, void *data, GError **error);

static bool copy_link(const Copying *copying, const char *from, const char *to, GError **error)
{
    g_autofree char *text = g_file_read_link(from, error);
    g_autofree char *real = realpath(from, NULL);
    if (!text)
        return false;
    if (!real || !key_is_within(real, copying->passing) ||
        (*text != '/' && key_is_within(real, copying->from)))
        return symlink(text, to) == 0 || error_set_errno(error, "cannot create %s", to);
    if (key_is_within(from, real) || copying->links_followed == LINKS_FOLLOWED_MAX)
        return error_set(error, ELOOP, "the link %s leads round in a circle", from);
    Copying through = {real, to, copying->passing, copying->links_followed + 1};
    struct stat status;
    if (stat(real, &status) != 0)
        return error_set_errno(error, "cannot reach %s", real);
    return copy_one("", &status, &through, error) &&
           (!S_ISDIR(status.st_mode) || tree_walk(real, copy_one, &through, error));
}

static bool copy_one(const char *key, const struct stat *status, void *data, GError **error)
{
    const Copying *copying = data;
    g_autofree char *from = g_build_filename(copying->from, key, NULL);
    g_autofree char *to = g_build_filename(copying->to, key, NULL);
    if (S_ISDIR(status->st_mode))
        return mkdir(to, (status->st_mode & ACCESSPERMS) | S_IRWXU) == 0 ||
               error_set_errno(error, "cannot create %s", to);
    if (S_ISLNK(status->st_mode))
        return copy_link(copying, from, to, error);
    if (!S_ISREG(status->st_mode))
        return error_set(error, EINVAL, "%s is a socket, pipe or device, which cannot be a result", from);
    return copy_file(from, status, to, error);
}

bool tree_copy(const char *from, const char *to, const char *passing, GError **error)
{
    return tree_walk(from, copy_one, &(Copying){from, to, passing, 0}, error);
}
