/* System calls that finish or fail. `name` is the file's name for messages; errors carry errno. */
#pragma once

#include "base/bytes.h"

#include <unistd.h>

/* g_auto(Fd) closes a descriptor whose close cannot lose data: it was only read, or has been synced. */
typedef int Fd;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(Fd, close, -1)

bool io_write_at(int fd, Slice bytes, uint64_t offset, const char *name, GError **error);

/* Errors: EIO if the file ends early. */
bool io_read_at(int fd, void *buffer, size_t size, uint64_t offset, const char *name, GError **error);

bool io_sync_directory(const char *path, GError **error);

/* A new file in $TMPDIR that has no name, and so goes with its descriptor. Returns -1 on failure. */
Fd io_open_scratch(GError **error);

/* Replaces a small file atomically and durably. */
bool io_replace_file(const char *path, Slice bytes, int mode, GError **error);

/* Copies a damaged file to PATH.damaged-TIME before it is changed, for whoever wants its bytes. */
bool io_keep_copy(const char *path, GError **error);
