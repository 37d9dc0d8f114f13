/* A stored key is: space, table, column, the row key with '/' as 0, two more zeros, number.
 * No name is empty, so the two zeros sort a row's own records before its children's. */
#include "region/address.h"

#include "base/error.h"

#include <string.h>

enum { FIXED_BYTES = 19 };

void found_free(Found *found)
{
    if (!found)
        return;
    g_free(found->key);
    g_bytes_unref(found->value);
    g_free(found);
}

GByteArray *address_bound(uint32_t table, const Address *address, bool is_stop)
{
    size_t length = strlen(address->key);
    GByteArray *out = g_byte_array_sized_new(FIXED_BYTES + length);
    put_u8(out, address->space);
    put_be64(out, ((uint64_t)table << 32 | address->column) + (is_stop && !length));
    size_t start = out->len;
    put_raw(out, slice_of(address->key, length));
    for (size_t i = start; i < out->len; i++)
        if (out->data[i] == '/')
            out->data[i] = 0;
    return out;
}

GByteArray *address_encode(uint32_t table, const Address *address)
{
    GByteArray *out = address_bound(table, address, false);
    put_raw(out, slice_of("\0", 2));
    put_be64(out, address->number);
    return out;
}

char *address_decode(Slice stored, uint32_t *table, Address *address, GError **error)
{
    Reader in = reader_of(stored);
    address->space = take_u8(&in);
    *table = take_be32(&in);
    address->column = take_be32(&in);
    const uint8_t *end = in.failed ? NULL : memmem(in.rest.data, in.rest.size, "\0", 2);
    Slice encoded = take_raw(&in, end ? (size_t)(end - in.rest.data) : SIZE_MAX);
    take_raw(&in, 2);
    address->number = take_be64(&in);
    if (in.failed) {
        error_set(error, EIO, "damaged key; run regionfs check");
        return NULL;
    }
    char *key = g_malloc0(encoded.size + 1);
    for (size_t i = 0; i < encoded.size; i++)
        key[i] = encoded.data[i] ? (char)encoded.data[i] : '/';
    address->key = key;
    return key;
}
