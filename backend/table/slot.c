/* Reading a row into a change and writing it back, wherever its attributes live. */
#include "table/internal.h"
#include "table/trace.h"

#include <string.h>

Address entry_address(const RowPath *path)
{
    return (Address){SPACE_ENTRY, path->column, path->key, 0};
}

Address home_address(Space space, const Entry *entry)
{
    return (Address){space, 0, entry->home, entry->ino};
}

void slot_clear(Slot *slot)
{
    g_clear_pointer(&slot->entry, entry_free);
}

/* Reads go through `change`, or else may be `max_age` old. */
typedef struct {
    Tables *tables;
    Change *change;
    uint32_t table;
    gint64 max_age;
} Source;

static bool read_entry(Source source, Address address, Entry **entry, GError **error)
{
    g_autoptr(GBytes) record = NULL;
    if (!(source.change ? change_get(source.change, &address, &record, error)
                        : route_get(source.tables, source.table, &address, source.max_age, &record, error)))
        return false;
    return !record || (*entry = entry_decode(slice_of_bytes(record), address.key, error));
}

static bool read_named(Source source, Slot *slot, GError **error)
{
    for (uint64_t missing = 0;; source.max_age = 0) {
        g_autoptr(Entry) named = NULL;
        if (!read_entry(source, entry_address(&slot->path), &named, error))
            return false;
        if (!named || !named->shared) {
            slot->entry = g_steal_pointer(&named);
            return true;
        }
        if (named->ino == missing)
            return error_set(error, EIO, "a hard link has lost its attributes; run regionfs check");
        if (!read_entry(source, home_address(SPACE_SHARED, named), &slot->entry, error))
            return false;
        if (slot->entry)
            return true;
        missing = named->ino; /* its last name may have gone between the two reads */
    }
}

static bool read_slot(Source source, const RowRef *ref, Slot *slot, GError **error)
{
    *slot = (Slot){.path = ref->path};
    if (!read_named(source, slot, error))
        return false;
    if (!ref->ino || (slot->entry && slot->entry->ino == ref->ino))
        return true;
    slot_clear(slot);
    if (ref->home &&
        !read_entry(source, (Address){SPACE_SHARED, 0, ref->home, ref->ino}, &slot->entry, error))
        return false;
    return slot->entry || error_set(error, ESTALE, "the file has been removed");
}

bool slot_read(Tables *tables, Change *change, const RowRef *ref, Slot *slot, GError **error)
{
    return read_slot((Source){tables, change, ref->path.table, 0}, ref, slot, error);
}

static Entry *get_entry(Tables *tables, const RowRef *ref, gint64 max_age, GError **error)
{
    Slot slot = {0};
    if (read_slot((Source){tables, NULL, ref->path.table, max_age}, ref, &slot, error) && !slot.entry)
        error_set(error, ENOENT, "there is no such file or directory");
    return slot.entry;
}

Entry *row_get(Tables *tables, const RowRef *ref, GError **error)
{
    return get_entry(tables, ref, 0, error);
}

Entry *row_get_recent(Tables *tables, const RowRef *ref, gint64 max_age, GError **error)
{
    gint64 certain_age = peers_certain_age(tables);
    return get_entry(tables, ref, MAX(max_age, certain_age), error);
}

bool slot_find(Change *change, const RowPath *path, Slot *slot, GError **error)
{
    return key_validate(path->key, error) &&
           slot_read(change->tables, change, &(RowRef){.path = *path}, slot, error);
}

bool slot_require(Change *change, const RowRef *ref, Slot *slot, GError **error)
{
    return slot_read(change->tables, change, ref, slot, error) &&
           (slot->entry || error_set(error, ENOENT, "there is no such file or directory"));
}

bool slot_require_parent(Change *change, const RowPath *path, uint64_t ino, Slot *slot, GError **error)
{
    if (!*path->key || path->column == TABLE_COLUMN)
        return error_set(error, EPERM, "rows live inside a column");
    g_autofree char *key = key_parent(path->key);
    RowRef parent = {.path = {path->table, path->column, g_string_chunk_insert(change->keys, key)},
                     .ino = ino};
    return key_validate(path->key, error) && slot_require(change, &parent, slot, error) &&
           (S_ISDIR(slot->entry->mode) || error_set(error, ENOTDIR, "%s is not a directory", key));
}

static void put_entry(Change *change, Address address, const Entry *entry, bool loose)
{
    g_autoptr(GBytes) record = entry_encode(entry, address.key);
    change_add_put(change, &address, record, loose);
}

static void put_attributes(Change *change, Slot *slot, bool loose)
{
    Entry *entry = slot->entry;
    entry->revision++;
    entry->ctime = time_now();
    Address address = entry->shared ? home_address(SPACE_SHARED, entry) : entry_address(&slot->path);
    put_entry(change, address, entry, loose);
    if (entry->shared && entry->watched && entry->links)
        mark_write(change, &address);
}

static void save_and_mark(Change *change, Slot *slot)
{
    put_attributes(change, slot, false);
    mark_shared_row(change, &slot->path, slot->entry->shared ? slot->entry->ino : 0);
}

void slot_save(Change *change, Slot *slot)
{
    save_and_mark(change, slot);
    trace_update(change, &slot->path, slot->entry);
}

void slot_put_stub(Change *change, Slot *slot)
{
    Entry *entry = slot->entry;
    entry->watched |= mark_is_wanted(&slot->path);
    Entry stub = {.ino = entry->ino, .mode = entry->mode & S_IFMT, .shared = true, .home = entry->home};
    put_entry(change, entry_address(&slot->path), &stub, false);
}

void slot_save_name(Change *change, Slot *slot)
{
    if (slot->entry->shared)
        slot_put_stub(change, slot);
    save_and_mark(change, slot);
    trace_put(change, &slot->path, slot->entry);
}

void slot_touch(Change *change, Slot *parent, int links)
{
    parent->entry->links += links;
    parent->entry->mtime = time_now();
    put_attributes(change, parent, links == 0);
}

void slot_drop_records(Change *change, const Entry *entry)
{
    Address shared = home_address(SPACE_SHARED, entry), xattrs = home_address(SPACE_XATTRS, entry);
    Address where = home_address(SPACE_WHERE, entry);
    if (entry->shared)
        change_delete(change, &shared);
    if (entry->moved)
        change_delete(change, &where);
    if (entry->has_xattrs)
        change_delete(change, &xattrs);
    if (S_ISREG(entry->mode))
        change_add(change, (Mutation){.kind = MUTATE_DROP, .address = home_address(SPACE_BODY, entry)},
                   false);
}

bool slot_drop_link(Change *change, Slot *slot, bool keep, GError **error)
{
    Entry *entry = slot->entry;
    entry->links = S_ISDIR(entry->mode) ? 0 : entry->links - 1;
    if (!entry->links && !(keep && S_ISREG(entry->mode))) {
        slot_drop_records(change, entry);
        return true;
    }
    entry->shared = true;
    put_attributes(change, slot, false);
    return entry->links || orphan_adopt(change, entry, error);
}

void slot_delete_name(Change *change, const RowPath *path)
{
    Address address = entry_address(path);
    change_delete(change, &address);
    mark_row(change, path);
    trace_removal(change, path);
}
