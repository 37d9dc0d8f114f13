#include "table/lineage.h"

#include "base/hash.h"
#include "base/limits.h"
#include "table/internal.h"

#include <string.h>

enum { LINEAGE_VERSION = 1, LEVELS_MAX = KEY_BYTES_MAX / 2 + 1 };

static void forebear_clear(void *data)
{
    Forebear *forebear = data;
    g_free(forebear->name);
    g_free(forebear->home);
}

Lineage *lineage_new(uint32_t column)
{
    Lineage *lineage = g_new(Lineage, 1);
    *lineage = (Lineage){.column = column, .rows = g_array_new(false, false, sizeof(Forebear))};
    g_array_set_clear_func(lineage->rows, forebear_clear);
    return lineage;
}

void lineage_free(Lineage *lineage)
{
    if (lineage)
        g_array_unref(lineage->rows);
    g_free(lineage);
}

void lineage_add(Lineage *lineage, uint64_t ino, const char *name, const char *home)
{
    g_array_append_vals(lineage->rows, &(Forebear){ino, g_strdup(name), g_strdup(home)}, 1);
}

Lineage *lineage_read(Tables *tables, const RowPath *path, GError **error)
{
    g_autoptr(Lineage) lineage = lineage_new(path->column);
    for (unsigned depth = key_depth(path->key) + 1; depth-- > 0;) {
        g_autofree char *key = key_ancestor(path->key, depth);
        g_autoptr(Entry) entry = row_get(tables, &(RowRef){.path = {path->table, path->column, key}}, error);
        if (!entry)
            return NULL;
        lineage_add(lineage, entry->ino, key_name(key), entry->home);
    }
    return g_steal_pointer(&lineage);
}

static const Forebear *forebear_at(const Lineage *lineage, size_t level)
{
    return &g_array_index(lineage->rows, Forebear, level);
}

/* A home is stored as what it shares with the one before, which is mostly all of it, and the rest. */
GBytes *lineage_encode(const Lineage *lineage)
{
    GByteArray *out = g_byte_array_new();
    put_u8(out, LINEAGE_VERSION);
    put_varint(out, lineage->column);
    put_varint(out, lineage->revision);
    for (size_t i = 0; i < lineage->rows->len; i++) {
        const Forebear *row = forebear_at(lineage, i);
        const char *before = i ? forebear_at(lineage, i - 1)->home : "";
        size_t common = 0;
        while (before[common] && before[common] == row->home[common])
            common++;
        put_varint(out, row->ino);
        put_string(out, row->name);
        put_varint(out, common);
        put_string(out, row->home + common);
    }
    return g_byte_array_free_to_bytes(out);
}

Lineage *lineage_decode(GBytes *record, GError **error)
{
    Reader in = reader_of(slice_of_bytes(record));
    if (!take_version(&in, LINEAGE_VERSION, "lineage", error))
        return NULL;
    g_autoptr(Lineage) lineage = lineage_new(take_at_most(&in, UINT32_MAX));
    lineage->revision = take_varint(&in);
    g_autoptr(GString) home = g_string_new("");
    while (in.rest.size && !in.failed) {
        uint64_t ino = take_varint(&in);
        g_autofree char *name = take_string(&in);
        g_string_truncate(home, take_at_most(&in, home->len));
        g_autofree char *rest = take_string(&in);
        g_string_append(home, rest);
        lineage_add(lineage, ino, name, home->str);
        in.failed |= home->len > KEY_BYTES_MAX || lineage->rows->len > LEVELS_MAX;
    }
    in.failed |= lineage->rows->len < 2;
    return reader_finish(&in, "lineage", error) ? g_steal_pointer(&lineage) : NULL;
}

void lineage_record(Change *change, Entry *entry, const RowName *name)
{
    if (!name->directory || entry->shared)
        return;
    g_autoptr(Lineage) lineage = lineage_new(name->directory->column);
    lineage->revision = entry->revision;
    lineage_add(lineage, entry->ino, key_name(name->path.key), entry->home);
    for (size_t i = 0; i < name->directory->rows->len; i++) {
        const Forebear *above = forebear_at(name->directory, i);
        lineage_add(lineage, above->ino, above->name, above->home);
    }
    g_autoptr(GBytes) record = lineage_encode(lineage);
    Address address = home_address(SPACE_WHERE, entry);
    change_put(change, &address, record);
    entry->moved = true;
}

/* One climb, whose reads may straddle a rename. `*stamp` sums up the records that it met. */
static Lineage *climb(Tables *tables, uint32_t table, const Lineage *known, uint64_t *stamp, GError **error)
{
    g_autoptr(Lineage) found = lineage_new(0);
    g_autoptr(Lineage) newer = NULL;
    for (size_t level = 0; level < known->rows->len && found->rows->len < LEVELS_MAX; level++) {
        const Forebear *row = forebear_at(known, level);
        g_autoptr(GBytes) record = NULL;
        if (level + 1 < known->rows->len &&
            !tables_get(tables, table, &(Address){SPACE_WHERE, 0, row->home, row->ino}, &record, error))
            return NULL;
        if (record) {
            lineage_free(newer);
            if (!(known = newer = lineage_decode(record, error)))
                return NULL;
            *stamp = hash_bytes(slice_of_bytes(record), *stamp);
            row = forebear_at(known, level = 0);
        }
        lineage_add(found, row->ino, row->name, row->home);
    }
    found->column = known->column;
    return g_steal_pointer(&found);
}

static char *key_of(const Lineage *lineage)
{
    GString *key = g_string_new("");
    for (size_t i = lineage->rows->len - 1; i > 0; i--)
        g_string_append_printf(key, "%s%s", forebear_at(lineage, i - 1)->name, i > 1 ? "/" : "");
    return g_string_free(key, false);
}

Lineage *lineage_follow(Tables *tables, uint32_t table, const Lineage *known, GError **error)
{
    const Forebear *row = forebear_at(known, 0);
    /* If two climbs meet the same records, no rename came between them, and the row was not where they lead.
     */
    for (uint64_t last_stamp = 0;;) {
        uint64_t stamp = 1;
        g_autoptr(Lineage) found = climb(tables, table, known, &stamp, error);
        if (!found)
            return NULL;
        g_autofree char *key = key_of(found);
        g_autoptr(GError) cause = NULL;
        g_autoptr(Entry) entry =
            row_get(tables, &(RowRef){{table, found->column, key}, row->ino, row->home, 0}, &cause);
        if (entry)
            return g_steal_pointer(&found);
        if (error_code(cause) != ESTALE || stamp == last_stamp) {
            error_move(error, &cause);
            return NULL;
        }
        last_stamp = stamp;
    }
}
