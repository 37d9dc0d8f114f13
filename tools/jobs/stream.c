#include "tools/jobs/stream.h"

#include "base/limits.h"

#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define BLOCK_BYTES MIB
enum { GZIP_WINDOW_BITS = 16 + MAX_WBITS };

struct Stream {
    ByteSource source;
    z_stream zlib; /* next_in and avail_in serve plain files too */
    bool has_begun, is_gzip, is_inside_member;
    uint8_t block[BLOCK_BYTES];
};

static ssize_t read_file(void *data, void *buffer, size_t size, GError **error)
{
    const NamedFile *file = data;
    ssize_t count = read(file->fd, buffer, size);
    if (count < 0)
        error_set_errno(error, "cannot read %s", file->name);
    return count;
}

ByteSource source_of_file(NamedFile *file)
{
    return (ByteSource){read_file, file};
}

Stream *stream_new(ByteSource source)
{
    Stream *stream = g_new(Stream, 1);
    memset(stream, 0, offsetof(Stream, block));
    stream->source = source;
    return stream;
}

void stream_free(Stream *stream)
{
    if (stream->is_gzip)
        inflateEnd(&stream->zlib);
    g_free(stream);
}

/* Afterwards, fewer than `least` bytes are ahead only at the end. */
static bool refill(Stream *stream, size_t least, GError **error)
{
    z_stream *zlib = &stream->zlib;
    zlib->next_in = stream->block;
    for (ssize_t count = 1; count && zlib->avail_in < least; zlib->avail_in += count)
        if ((count = stream->source.read(stream->source.data, stream->block + zlib->avail_in,
                                         BLOCK_BYTES - zlib->avail_in, error)) < 0)
            return false;
    return true;
}

static bool begin(Stream *stream, GError **error)
{
    stream->has_begun = true;
    if (!refill(stream, 2, error))
        return false;
    stream->is_gzip = stream->zlib.avail_in >= 2 && memcmp(stream->block, "\x1f\x8b", 2) == 0;
    return !stream->is_gzip || inflateInit2(&stream->zlib, GZIP_WINDOW_BITS) == Z_OK ||
           error_set(error, ENOMEM, "there is no memory to unpack it");
}

static void pass_on(z_stream *zlib)
{
    size_t count = MIN(zlib->avail_in, zlib->avail_out);
    zlib->next_out = mempcpy(zlib->next_out, zlib->next_in, count);
    zlib->avail_out -= count;
    zlib->next_in += count;
    zlib->avail_in -= count;
}

/* A gzip file may have several members, and zeros after each. */
static bool unpack(Stream *stream, GError **error)
{
    z_stream *zlib = &stream->zlib;
    if (!stream->is_inside_member && !*zlib->next_in) {
        zlib->next_in++;
        zlib->avail_in--;
        return true;
    }
    int result = inflate(zlib, Z_NO_FLUSH);
    stream->is_inside_member = result != Z_STREAM_END;
    return result == Z_OK || (result == Z_STREAM_END && inflateReset(zlib) == Z_OK) ||
           error_set(error, EBADMSG, "its gzip data is damaged (%s)", zlib->msg ? zlib->msg : zError(result));
}

ssize_t stream_read(Stream *stream, void *buffer, size_t size, GError **error)
{
    z_stream *zlib = &stream->zlib;
    if (!stream->has_begun && !begin(stream, error))
        return -1;
    g_assert(size <= UINT_MAX);
    zlib->next_out = buffer;
    zlib->avail_out = size;
    while (zlib->avail_out) {
        if (!zlib->avail_in && !refill(stream, 1, error))
            return -1;
        if (!zlib->avail_in && stream->is_inside_member) {
            error_set(error, EBADMSG, "it is truncated: its gzip data ends early");
            return -1;
        }
        if (!zlib->avail_in)
            break;
        if (!stream->is_gzip)
            pass_on(zlib);
        else if (!unpack(stream, error))
            return -1;
    }
    return size - zlib->avail_out;
}
