#include "region/sheet.h"

#include "base/error.h"
#include "base/key.h"
#include "store/codec.h"

#include <string.h>
#include <sys/stat.h>

enum { SHEET_VERSION = 1, NANOSECONDS_MAX = 999999999, CELL_NUMBERS_BYTES_MAX = 10 * VARINT_BYTES_MAX };

#define SHEET_BYTES_MAX MIB

GBytes *sheet_cell_entry(const SheetCell *cell)
{
    const Stamp *stamp = &cell->stamp;
    g_autoptr(GBytes) content = g_bytes_new_static(cell->value.data, cell->value.size);
    Entry entry = {.ino = stamp->ino,
                   .revision = stamp->revision,
                   .mode = S_IFREG | stamp->mode,
                   .uid = stamp->uid,
                   .gid = stamp->gid,
                   .links = 1,
                   .size = cell->value.size,
                   .atime = stamp->time,
                   .mtime = stamp->time,
                   .ctime = stamp->time,
                   .home = (char *)cell->key,
                   .content = content};
    return entry_encode(&entry, cell->key);
}

bool sheet_cell_of(const Entry *entry, const char *key, SheetCell *cell)
{
    *cell = (SheetCell){
        key,
        strlen(key),
        slice_of_bytes(entry->content),
        {entry->ino, entry->revision, entry->mode & ALLPERMS, entry->uid, entry->gid, entry->mtime}};
    if (cell->value.size != entry->size || entry->size > CELL_BYTES_MAX)
        return false;
    g_autoptr(GBytes) whole = entry_encode(entry, key), rebuilt = sheet_cell_entry(cell);
    return g_bytes_equal(whole, rebuilt);
}

static bool follows(const Stamp *a, const Stamp *b)
{
    return b->ino == a->ino + 1 && b->revision == a->revision && b->mode == a->mode && b->uid == a->uid &&
           b->gid == a->gid && b->time.tv_sec == a->time.tv_sec && b->time.tv_nsec == a->time.tv_nsec;
}

/* A load passes tens of millions of cells through here, so they are written in place. */
static uint8_t *make_room(GString *text, size_t size)
{
    size_t length = text->len;
    if (length + size >= text->allocated_len)
        g_string_truncate(g_string_set_size(text, length + size), length);
    return (uint8_t *)text->str + length;
}

static void replace_end(GString *key, size_t kept, const void *end, size_t size)
{
    key->len = kept;
    memcpy(make_room(key, size), end, size);
    key->len += size;
    key->str[key->len] = '\0';
}

static size_t count_shared(const char *a, const char *b, size_t most)
{
    size_t shared = 0;
    while (shared + sizeof(uint64_t) <= most && memcmp(a + shared, b + shared, sizeof(uint64_t)) == 0)
        shared += sizeof(uint64_t);
    while (shared < most && a[shared] == b[shared])
        shared++;
    return shared;
}

void sheet_add(SheetWriter *writer, const SheetCell *cell)
{
    if (!writer->cells) {
        writer->cells = g_string_new(NULL);
        writer->first = g_string_new(NULL);
        writer->last = g_string_new(NULL);
    }
    bool is_first = !writer->count++;
    if (is_first)
        g_string_assign(writer->first, cell->key);
    size_t shared =
        is_first ? 0 : count_shared(writer->last->str, cell->key, MIN(writer->last->len, cell->key_size));
    size_t added = cell->key_size - shared;
    replace_end(writer->last, shared, cell->key + shared, added);

    const Stamp *stamp = &cell->stamp;
    bool has_stamp = is_first || !follows(&writer->stamp, stamp);
    uint8_t *out = make_room(writer->cells, CELL_NUMBERS_BYTES_MAX + added + cell->value.size);
    out = varint_store(varint_store(out, shared), added);
    out = mempcpy(out, cell->key + shared, added);
    out = varint_store(out, cell->value.size << 1 | has_stamp);
    if (has_stamp) {
        const uint64_t numbers[] = {stamp->ino, stamp->revision,    stamp->mode,        stamp->uid,
                                    stamp->gid, stamp->time.tv_sec, stamp->time.tv_nsec};
        for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
            out = varint_store(out, numbers[i]);
    }
    if (cell->value.size)
        out = mempcpy(out, cell->value.data, cell->value.size);
    writer->cells->len = (char *)out - writer->cells->str;
    writer->stamp = *stamp;
    writer->value_bytes += cell->value.size;
}

GBytes *sheet_finish(SheetWriter *writer)
{
    Slice plain = slice_of(writer->cells->str, writer->cells->len);
    g_autofree uint8_t *packed = g_malloc(plain.size);
    size_t packed_size = writer->is_uncompressed ? 0 : codec_compress(CODEC_LZ4, plain, packed);
    GByteArray *out = g_byte_array_new();
    put_u8(out, SHEET_VERSION);
    put_varint(out, writer->count);
    put_varint(out, writer->value_bytes);
    put_varint(out, packed_size ? CODEC_LZ4 : CODEC_NONE);
    put_varint(out, plain.size);
    put_raw(out, packed_size ? slice_of(packed, packed_size) : plain);
    g_string_truncate(writer->cells, 0);
    writer->count = writer->value_bytes = 0;
    return g_byte_array_free_to_bytes(out);
}

Mutation sheet_merge(const SheetWriter *writer, uint32_t column, GBytes *record)
{
    return (Mutation){.kind = MUTATE_MERGE,
                      .address = {SPACE_SHEET, column, writer->first->str, 0},
                      .source = {SPACE_SHEET, column, writer->last->str, 0},
                      .bytes = slice_of_bytes(record)};
}

void sheet_writer_clear(SheetWriter *writer)
{
    if (!writer->cells)
        return;
    g_string_free(writer->cells, true);
    g_string_free(writer->first, true);
    g_string_free(writer->last, true);
}

static bool take_size(Reader *in, RegionSize *size, GError **error)
{
    if (!take_version(in, SHEET_VERSION, "sheet", error))
        return false;
    size->rows = size->entries = take_at_most(in, SHEET_BYTES_MAX);
    size->bytes = take_at_most(in, SHEET_BYTES_MAX);
    in->failed |= !size->rows;
    return !in->failed || reader_finish(in, "sheet", error);
}

bool sheet_size(Slice record, RegionSize *size, GError **error)
{
    Reader in = reader_of(record);
    return take_size(&in, size, error);
}

bool sheet_open(SheetReader *reader, GBytes *record, GError **error)
{
    Reader in = reader_of(slice_of_bytes(record));
    RegionSize size;
    reader->cell.key = NULL;
    if (!take_size(&in, &size, error))
        return false;
    Codec codec = take_at_most(&in, CODEC_LAST);
    size_t plain_size = take_at_most(&in, SHEET_BYTES_MAX);
    in.failed |= codec == CODEC_NONE && plain_size != in.rest.size;
    if (in.failed)
        return reader_finish(&in, "sheet", error);
    g_autofree uint8_t *plain = codec == CODEC_NONE ? NULL : g_malloc(plain_size + 1);
    if (plain && !codec_expand(codec, in.rest, plain, plain_size, error))
        return false;
    g_bytes_unref(reader->bytes);
    reader->in = plain ? reader_of(slice_of(plain, plain_size)) : in;
    reader->bytes = plain ? g_bytes_new_take(g_steal_pointer(&plain), plain_size) : g_bytes_ref(record);
    reader->key = reader->key ? g_string_truncate(reader->key, 0) : g_string_new(NULL);
    reader->count = reader->cells_left = size.rows;
    reader->bytes_left = size.bytes;
    return sheet_next(reader, error);
}

static Stamp take_stamp(Reader *in)
{
    Stamp stamp = {.ino = take_varint(in)};
    stamp.revision = take_varint(in);
    stamp.mode = take_at_most(in, ALLPERMS);
    stamp.uid = take_at_most(in, UINT32_MAX);
    stamp.gid = take_at_most(in, UINT32_MAX);
    stamp.time.tv_sec = (time_t)take_varint(in);
    stamp.time.tv_nsec = (long)take_at_most(in, NANOSECONDS_MAX);
    return stamp;
}

/* Whether a key that goes on with `end` after `shared` bytes of `key` comes after it. */
static bool rises(const GString *key, size_t shared, Slice end)
{
    if (shared > key->len || !end.size || shared + end.size > KEY_BYTES_MAX || memchr(end.data, 0, end.size))
        return false;
    uint8_t old = key->str[shared], fresh = end.data[0];
    return !old || (fresh != '/' && (old == '/' || fresh > old));
}

bool sheet_next(SheetReader *reader, GError **error)
{
    Reader *in = &reader->in;
    SheetCell *cell = &reader->cell;
    cell->key = NULL;
    if (!reader->cells_left) {
        in->failed |= reader->bytes_left != 0;
        return reader_finish(in, "sheet", error);
    }
    size_t shared = take_varint(in);
    Slice end = take_raw(in, take_varint(in));
    uint64_t size_and_flag = take_varint(in);
    if (size_and_flag & 1)
        cell->stamp = take_stamp(in);
    else
        cell->stamp.ino++;
    cell->value = take_raw(in, size_and_flag >> 1);
    in->failed |= cell->value.size > CELL_BYTES_MAX || !rises(reader->key, shared, end) ||
                  (reader->cells_left == reader->count && !(size_and_flag & 1));
    if (in->failed)
        return reader_finish(in, "sheet", error);
    replace_end(reader->key, shared, end.data, end.size);
    cell->key = reader->key->str;
    cell->key_size = reader->key->len;
    reader->cells_left--;
    reader->bytes_left -= cell->value.size;
    return true;
}

bool sheet_skip_to(SheetReader *reader, const char *key, GError **error)
{
    while (reader->cell.key && key_compare(reader->cell.key, key) < 0)
        if (!sheet_next(reader, error))
            return false;
    return true;
}

void sheet_reader_clear(SheetReader *reader)
{
    if (reader->key)
        g_string_free(reader->key, true);
    g_bytes_unref(reader->bytes);
}
