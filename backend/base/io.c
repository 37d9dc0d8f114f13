#include "base/io.h"

#include "base/error.h"

#include <fcntl.h>
#include <stdio.h>

bool io_write_at(int fd, Slice bytes, uint64_t offset, const char *name, GError **error)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t count = pwrite(fd, bytes.data + done, bytes.size - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR)
            return error_set_errno(error, "cannot write %s", name);
        done += MAX(count, 0);
    }
    return true;
}

bool io_read_at(int fd, void *buffer, size_t size, uint64_t offset, const char *name, GError **error)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR)
            return error_set_errno(error, "cannot read %s", name);
        if (count == 0)
            return error_set(error, EIO, "%s is cut short", name);
        done += MAX(count, 0);
    }
    return true;
}

bool io_sync_directory(const char *path, GError **error)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (fd >= 0 && fsync(fd) == 0) || error_set_errno(error, "cannot sync %s", path);
}

Fd io_open_scratch(GError **error)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "regionfs-XXXXXX", NULL);
    g_auto(Fd) fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0 && unlink(path) == 0)
        return g_steal_fd(&fd);
    error_set_errno(error, "cannot make a temporary file in %s ($TMPDIR)", g_get_tmp_dir());
    return -1;
}

bool io_replace_file(const char *path, Slice bytes, int mode, GError **error)
{
    g_autofree char *draft = g_strconcat(path, ".new", NULL);
    g_autofree char *directory = g_path_get_dirname(path);
    g_auto(Fd) fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
    if (fd < 0)
        return error_set_errno(error, "cannot create %s", draft);
    if (!io_write_at(fd, bytes, 0, draft, error))
        return false;
    if (fsync(fd) != 0 || rename(draft, path) != 0)
        return error_set_errno(error, "cannot write %s", path);
    return io_sync_directory(directory, error);
}

bool io_keep_copy(const char *path, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, error);
    g_autofree char *copy =
        g_strdup_printf("%s.damaged-%" G_GINT64_FORMAT, path, g_get_real_time() / G_USEC_PER_SEC);
    return file &&
           io_replace_file(copy, slice_of(g_mapped_file_get_contents(file), g_mapped_file_get_length(file)),
                           0600, error);
}
