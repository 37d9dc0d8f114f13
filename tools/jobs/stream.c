/* Unpacking is most of the work on images, and ISA-L does it faster than zlib. */
#include "tools/jobs/stream.h"

#include "base/limits.h"

#include <isa-l/igzip_lib.h>
#include <string.h>
#include <unistd.h>

#define BLOCK_BYTES MIB
#define GZIP_HEADER_BYTES_MAX (128 * KIB) /* the library must see a header in one piece */

struct Stream {
    ByteSource source;
    struct inflate_state gzip; /* its input and output serve plain files too */
    bool has_begun, is_drained, is_gzip, is_inside_member;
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
    g_free(stream);
}

/* Afterwards, fewer than `least` bytes are ahead only at the end. */
static bool refill(Stream *stream, size_t least, GError **error)
{
    struct inflate_state *gzip = &stream->gzip;
    while (gzip->avail_in < least && !stream->is_drained) {
        gzip->next_in = memmove(stream->block, gzip->next_in, gzip->avail_in);
        ssize_t count = stream->source.read(stream->source.data, stream->block + gzip->avail_in,
                                            BLOCK_BYTES - gzip->avail_in, error);
        if (count < 0)
            return false;
        gzip->avail_in += count;
        stream->is_drained = !count;
    }
    return true;
}

static bool begin(Stream *stream, GError **error)
{
    stream->has_begun = true;
    isal_inflate_init(&stream->gzip);
    stream->gzip.next_in = stream->block;
    if (!refill(stream, 2, error))
        return false;
    stream->is_gzip = stream->gzip.avail_in >= 2 && memcmp(stream->block, "\x1f\x8b", 2) == 0;
    return true;
}

static void pass_on(struct inflate_state *gzip)
{
    size_t count = MIN(gzip->avail_in, gzip->avail_out);
    gzip->next_out = mempcpy(gzip->next_out, gzip->next_in, count);
    gzip->avail_out -= count;
    gzip->next_in += count;
    gzip->avail_in -= count;
}

/* A gzip file may have several members, and zeros after each. */
static bool unpack(Stream *stream, GError **error)
{
    struct inflate_state *gzip = &stream->gzip;
    if (!stream->is_inside_member && !*gzip->next_in) {
        gzip->next_in++;
        gzip->avail_in--;
        return true;
    }
    if (!stream->is_inside_member) {
        isal_inflate_reset(gzip);
        gzip->crc_flag = ISAL_GZIP;
    }
    bool is_starved = !gzip->avail_in;
    int result = isal_inflate(gzip);
    stream->is_inside_member = gzip->block_state != ISAL_BLOCK_FINISH;
    if (result != ISAL_DECOMP_OK)
        return error_set(error, EBADMSG, "its gzip data is damaged%s",
                         result == ISAL_INCORRECT_CHECKSUM ? ": the checksum is wrong" : "");
    return !(is_starved && stream->is_inside_member && gzip->avail_out) ||
           error_set(error, EBADMSG, "it is truncated: its gzip data ends early");
}

ssize_t stream_read(Stream *stream, void *buffer, size_t size, GError **error)
{
    struct inflate_state *gzip = &stream->gzip;
    if (!stream->has_begun && !begin(stream, error))
        return -1;
    g_assert(size <= UINT32_MAX);
    gzip->next_out = buffer;
    gzip->avail_out = size;
    while (gzip->avail_out) {
        if (!refill(stream, stream->is_gzip && !stream->is_inside_member ? GZIP_HEADER_BYTES_MAX : 1, error))
            return -1;
        if (!gzip->avail_in && !stream->is_inside_member)
            break;
        if (!stream->is_gzip)
            pass_on(gzip);
        else if (!unpack(stream, error))
            return -1;
    }
    return size - gzip->avail_out;
}
