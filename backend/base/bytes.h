/* Building and reading the binary records of the stored format. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Borrowed bytes. */
typedef struct {
    const uint8_t *data;
    size_t size;
} Slice;

Slice slice_of(const void *data, size_t size);
Slice slice_of_bytes(GBytes *bytes); /* NULL gives an empty slice */
Slice slice_of_array(const GByteArray *array);
bool slice_has_prefix(Slice slice, Slice prefix);
int slice_compare(Slice a, Slice b); /* byte by byte, as the database orders keys */

/* Fixed-width numbers are big-endian, so they sort as keys. */
void be64_store(uint8_t *to, uint64_t value);
uint64_t be64_load(const uint8_t *from);

enum { VARINT_BYTES_MAX = 10 };

/* As put_varint(), into room that is known to be there. Returns the end. */
static inline uint8_t *varint_store(uint8_t *to, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *to++ = (uint8_t)value | 0x80;
    *to++ = (uint8_t)value;
    return to;
}

void put_u8(GByteArray *out, uint8_t value);
void put_be32(GByteArray *out, uint32_t value);
void put_be64(GByteArray *out, uint64_t value);
void put_varint(GByteArray *out, uint64_t value);
void put_raw(GByteArray *out, Slice bytes);
void put_sized(GByteArray *out, Slice bytes); /* the size as a varint, then the bytes */
void put_string(GByteArray *out, const char *text);

/* Reading past the end sets `failed` and gives zeros, so a decoder checks once, at its end. */
typedef struct {
    Slice rest;
    bool failed;
} Reader;

Reader reader_of(Slice bytes);
uint8_t take_u8(Reader *in);
uint32_t take_be32(Reader *in);
uint64_t take_be64(Reader *in);
uint64_t take_varint(Reader *in);
uint64_t take_at_most(Reader *in, uint64_t most); /* a varint; a larger one fails the reader */
Slice take_raw(Reader *in, size_t size);          /* borrowed from the input */
Slice take_sized(Reader *in);                     /* borrowed from the input */
char *take_string(Reader *in);                    /* never NULL; the caller frees it */

/* Reads the version that starts every record. `what` names the record in messages.
 * Errors: ENOTSUP if it is newer than `newest`, EIO if it is missing. */
bool take_version(Reader *in, uint8_t newest, const char *what, GError **error);

/* Errors: EIO unless every read succeeded and nothing is left over. */
bool reader_finish(const Reader *in, const char *what, GError **error);
