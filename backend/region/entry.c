#include "region/entry.h"

#include "base/limits.h"

#include <string.h>

enum { ENTRY_VERSION = 1, NANOSECONDS_MAX = 999999999 };
enum { FLAG_SHARED = 1, FLAG_XATTRS = 2, FLAG_WATCHED = 4, FLAG_HOME = 8, FLAG_TARGET = 16, FLAG_MOVED = 32 };
enum { FLAG_CONTENT = 64, ALL_FLAGS = 127 };

Entry *entry_copy(const Entry *entry)
{
    Entry *copy = g_memdup2(entry, sizeof *entry);
    copy->home = g_strdup(entry->home);
    copy->target = g_strdup(entry->target);
    copy->content = entry->content ? g_bytes_ref(entry->content) : NULL;
    return copy;
}

void entry_free(Entry *entry)
{
    if (!entry)
        return;
    g_free(entry->home);
    g_free(entry->target);
    g_bytes_unref(entry->content);
    g_free(entry);
}

static void put_time(GByteArray *out, struct timespec time)
{
    put_varint(out, (uint64_t)time.tv_sec);
    put_varint(out, time.tv_nsec);
}

static struct timespec take_time(Reader *in)
{
    struct timespec time = {.tv_sec = (time_t)take_varint(in)};
    time.tv_nsec = (long)take_at_most(in, NANOSECONDS_MAX);
    return time;
}

GBytes *entry_encode(const Entry *entry, const char *key)
{
    bool has_moved = strcmp(entry->home, key) != 0;
    Slice content = slice_of_bytes(entry->content);
    GByteArray *out = g_byte_array_sized_new(64 + content.size);
    put_u8(out, ENTRY_VERSION);
    put_varint(out, entry->shared * FLAG_SHARED | entry->has_xattrs * FLAG_XATTRS |
                        entry->watched * FLAG_WATCHED | has_moved * FLAG_HOME |
                        (entry->target != NULL) * FLAG_TARGET | entry->moved * FLAG_MOVED |
                        (content.size > 0) * FLAG_CONTENT);
    const uint64_t numbers[] = {entry->ino,   entry->revision, entry->mode, entry->uid,  entry->gid,
                                entry->links, entry->rdev,     entry->size, entry->holes};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        put_varint(out, numbers[i]);
    put_time(out, entry->atime);
    put_time(out, entry->mtime);
    put_time(out, entry->ctime);
    if (has_moved)
        put_string(out, entry->home);
    if (entry->target)
        put_string(out, entry->target);
    put_raw(out, content);
    return g_byte_array_free_to_bytes(out);
}

Entry *entry_decode(Slice record, const char *key, GError **error)
{
    Reader in = reader_of(record);
    if (!take_version(&in, ENTRY_VERSION, "entry", error))
        return NULL;
    g_autoptr(Entry) entry = g_new0(Entry, 1);
    unsigned flags = take_at_most(&in, ALL_FLAGS);
    entry->shared = flags & FLAG_SHARED;
    entry->has_xattrs = flags & FLAG_XATTRS;
    entry->watched = flags & FLAG_WATCHED;
    entry->moved = flags & FLAG_MOVED;
    entry->ino = take_varint(&in);
    entry->revision = take_varint(&in);
    entry->mode = take_at_most(&in, UINT16_MAX);
    entry->uid = take_at_most(&in, UINT32_MAX);
    entry->gid = take_at_most(&in, UINT32_MAX);
    entry->links = take_at_most(&in, UINT32_MAX);
    entry->rdev = take_varint(&in);
    entry->size = take_at_most(&in, FILE_BYTES_MAX);
    entry->holes = take_at_most(&in, entry->size);
    entry->atime = take_time(&in);
    entry->mtime = take_time(&in);
    entry->ctime = take_time(&in);
    entry->home = flags & FLAG_HOME ? take_string(&in) : g_strdup(key);
    entry->target = flags & FLAG_TARGET ? take_string(&in) : NULL;
    if (flags & FLAG_CONTENT) {
        Slice content = take_raw(&in, entry->size);
        in.failed |= !content.size || entry->holes;
        entry->content = g_bytes_new(content.data, content.size);
    }
    return reader_finish(&in, "entry", error) ? g_steal_pointer(&entry) : NULL;
}
