/* A file's bytes in order, unpacked if it is gzip. One thread uses a Stream at a time. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* `read` gives the next bytes: at least one, 0 at the end, or -1 with an error. */
typedef struct {
    ssize_t (*read)(void *data, void *buffer, size_t size, GError **error);
    void *data;
} ByteSource;

typedef struct {
    int fd;
    const char *name; /* for messages */
} NamedFile;

ByteSource source_of_file(NamedFile *file); /* borrows it */

typedef struct Stream Stream;

/* The source's `data` must outlive the stream. */
Stream *stream_new(ByteSource source);
void stream_free(Stream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stream, stream_free)

/* Returns the count, which is short only at the end, or -1.
 * Errors: the source's; EBADMSG for gzip that is damaged or cut short. */
ssize_t stream_read(Stream *stream, void *buffer, size_t size, GError **error);
