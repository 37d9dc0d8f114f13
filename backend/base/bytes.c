#include "base/bytes.h"

#include "base/error.h"

#include <string.h>

Slice slice_of(const void *data, size_t size)
{
    return (Slice){data, size};
}

Slice slice_of_bytes(GBytes *bytes)
{
    Slice slice = {0};
    if (bytes)
        slice.data = g_bytes_get_data(bytes, &slice.size);
    return slice;
}

Slice slice_of_array(const GByteArray *array)
{
    return (Slice){array->data, array->len};
}

bool slice_has_prefix(Slice slice, Slice prefix)
{
    return slice.size >= prefix.size && (!prefix.size || memcmp(slice.data, prefix.data, prefix.size) == 0);
}

int slice_compare(Slice a, Slice b)
{
    int order = a.size && b.size ? memcmp(a.data, b.data, MIN(a.size, b.size)) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

void be64_store(uint8_t *to, uint64_t value)
{
    value = GUINT64_TO_BE(value);
    memcpy(to, &value, sizeof value);
}

uint64_t be64_load(const uint8_t *from)
{
    uint64_t value;
    memcpy(&value, from, sizeof value);
    return GUINT64_FROM_BE(value);
}

void put_u8(GByteArray *out, uint8_t value)
{
    g_byte_array_append(out, &value, 1);
}

void put_be32(GByteArray *out, uint32_t value)
{
    value = GUINT32_TO_BE(value);
    put_raw(out, slice_of(&value, sizeof value));
}

void put_be64(GByteArray *out, uint64_t value)
{
    value = GUINT64_TO_BE(value);
    put_raw(out, slice_of(&value, sizeof value));
}

void put_varint(GByteArray *out, uint64_t value)
{
    uint8_t bytes[VARINT_BYTES_MAX];
    put_raw(out, slice_of(bytes, varint_store(bytes, value) - bytes));
}

void put_raw(GByteArray *out, Slice bytes)
{
    if (bytes.size)
        g_byte_array_append(out, bytes.data, bytes.size);
}

void put_sized(GByteArray *out, Slice bytes)
{
    put_varint(out, bytes.size);
    put_raw(out, bytes);
}

void put_string(GByteArray *out, const char *text)
{
    put_sized(out, slice_of(text, strlen(text)));
}

Reader reader_of(Slice bytes)
{
    return (Reader){.rest = bytes};
}

Slice take_raw(Reader *in, size_t size)
{
    in->failed |= size > in->rest.size;
    if (in->failed || !size)
        return slice_of("", 0);
    Slice taken = {in->rest.data, size};
    in->rest = (Slice){in->rest.data + size, in->rest.size - size};
    return taken;
}

static uint64_t take_big_endian(Reader *in, size_t size)
{
    Slice bytes = take_raw(in, size);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size; i++)
        value = value << 8 | bytes.data[i];
    return value;
}

uint8_t take_u8(Reader *in)
{
    return take_big_endian(in, 1);
}

uint32_t take_be32(Reader *in)
{
    return take_big_endian(in, 4);
}

uint64_t take_be64(Reader *in)
{
    return take_big_endian(in, 8);
}

uint64_t take_varint(Reader *in)
{
    if (!in->failed && in->rest.size && in->rest.data[0] < 0x80) {
        in->rest.size--;
        return *in->rest.data++;
    }
    uint64_t value = 0;
    for (size_t i = 0; !in->failed && i < MIN(in->rest.size, VARINT_BYTES_MAX); i++) {
        value |= (uint64_t)(in->rest.data[i] & 0x7f) << (7 * i);
        if (in->rest.data[i] < 0x80) {
            in->rest = (Slice){in->rest.data + i + 1, in->rest.size - i - 1};
            return value;
        }
    }
    in->failed = true;
    return 0;
}

uint64_t take_at_most(Reader *in, uint64_t most)
{
    uint64_t value = take_varint(in);
    in->failed |= value > most;
    return in->failed ? 0 : value;
}

Slice take_sized(Reader *in)
{
    return take_raw(in, take_varint(in));
}

char *take_string(Reader *in)
{
    Slice bytes = take_sized(in);
    in->failed |= memchr(bytes.data, '\0', bytes.size) != NULL;
    return g_strndup((const char *)bytes.data, bytes.size);
}

bool take_version(Reader *in, uint8_t newest, const char *what, GError **error)
{
    uint8_t version = take_u8(in);
    if (version > newest)
        return error_set(error, ENOTSUP, "%s format %d is too new; upgrade regionfs", what, version);
    in->failed |= version == 0;
    return !in->failed || reader_finish(in, what, error);
}

bool reader_finish(const Reader *in, const char *what, GError **error)
{
    if (in->failed || in->rest.size)
        return error_set(error, EIO, "damaged %s record; run regionfs check", what);
    return true;
}
