/* A small read-only filesystem that shows chosen files under chosen names: what a job's task sees. Unlike a
 * tree of links it gives no way to change the files, and unlike a copy it reads only what is asked for. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/stat.h>

typedef struct {
    const char *key;    /* its path in the window; directories come by themselves */
    struct stat status; /* of a regular file or a symbolic link */
    const char *link;   /* the text of the latter */
} WindowFile;

/* Reads bytes that lie inside the file. It is called on the window's own thread, and returns false for EIO.
 */
typedef bool (*WindowReader)(const WindowFile *file, uint64_t offset, void *buffer, size_t size, void *data);

typedef struct Window Window;

/* Mounts an array of WindowFile, for this user alone, on an empty directory. The mount ends with the process,
 * which must not itself have a file open there when it dies. Everything is borrowed until window_close().
 * Errors: EIO if it cannot be mounted; libfuse says why on standard error. */
Window *window_open(const char *mount_point, const GPtrArray *files, WindowReader read, void *data,
                    GError **error);

/* Whoever still has a file open gets errors from then on. */
void window_close(Window *window);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Window, window_close)
