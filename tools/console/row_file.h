/* A row, read through the daemon for a request's user. It may outlive the request. One thread uses it. */
#pragma once

#include "tools/console/request.h"

typedef struct {
    Pool *pool;
    json_t *as;
    char *path;    /* below the mount, with no symbolic link in it */
    char *version; /* changes whenever the bytes may have */
    uint32_t mode;
    uint64_t size;
    int64_t mtime;
} RowFile;

/* Finds the request's {path}, which may be a directory, and checks that the user may read it.
 * Errors: ENOENT; EACCES; EXDEV for a link out of the mount; ELOOP; EINVAL for a path with "..". */
RowFile *row_file_locate(const Request *request, GError **error);

/* Errors: also EISDIR unless it is a regular file. */
RowFile *row_file_open(const Request *request, GError **error);

void row_file_free(RowFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowFile, row_file_free)

/* Returns the count, which is at most 4 MiB and 0 at the end, or -1. Errors: ESTALE if the row has changed.
 */
ssize_t row_file_read(const RowFile *file, uint64_t offset, void *buffer, size_t size, GError **error);

/* A new object: what the API says of every row. `path` is below the mount. */
json_t *row_describe(const char *path, uint32_t mode, uint64_t size, int64_t mtime);
