#include "region/records.h"

#include "base/error.h"
#include "region/sheets.h"
#include "region/sizes.h"

enum { ERASED_KEYS_PER_BATCH = 256, CHUNK_NUMBER_BYTES = 8 };

bool records_get(const Records *records, const Address *address, GBytes **value, GError **error)
{
    g_autoptr(GByteArray) key = address_encode(records->table, address);
    bool has_sheets = false;
    if (!store_get(records->store, records->snapshot, slice_of_array(key), value, error) ||
        (!*value && address->space == SPACE_ENTRY &&
         !sheets_are_used(records, address->column, &has_sheets, error)))
        return false;
    /* It may have left its sheet between the two reads. */
    return !has_sheets ||
           (sheets_get(records, address, value, error) &&
            (*value || store_get(records->store, records->snapshot, slice_of_array(key), value, error)));
}

static void skip_subtree(Cursor *cursor, uint32_t table, Address inside, unsigned depth)
{
    g_autofree char *root = key_ancestor(inside.key, depth);
    g_autofree char *next = key_after_subtree(root);
    inside.key = next;
    g_autoptr(GByteArray) bound = address_bound(table, &inside, false);
    cursor_seek(cursor, slice_of_array(bound));
}

static bool scan_stored(const Records *records, const Scan *scan, GPtrArray *found, GError **error)
{
    g_autoptr(GByteArray) start = address_encode(records->table, &scan->from);
    g_autoptr(GByteArray) stop =
        address_bound(records->table, &(Address){scan->from.space, scan->from.column, scan->stop, 0}, true);
    g_autoptr(Cursor) cursor =
        store_cursor(records->store, records->snapshot, slice_of_array(start), slice_of_array(stop));
    for (size_t count = 0; count < scan->limit && cursor_valid(cursor);) {
        uint32_t table;
        Address address;
        g_autofree char *key = address_decode(cursor_key(cursor), &table, &address, error);
        if (!key)
            return false;
        if (scan->depth && key_depth(key) > scan->depth) {
            skip_subtree(cursor, table, address, scan->depth);
            continue;
        }
        GBytes *value = cursor_value(cursor, error);
        if (!value)
            return false;
        g_ptr_array_add(found,
                        g_memdup2(&(Found){g_steal_pointer(&key), address.number, value}, sizeof(Found)));
        if (++count < scan->limit)
            cursor_next(cursor);
    }
    return cursor_finish(cursor, error);
}

static bool scan_with_sheets(const Records *records, const Scan *scan, GPtrArray *found, GError **error)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func((GDestroyNotify)found_free);
    g_autoptr(GPtrArray) others = g_ptr_array_new_with_free_func((GDestroyNotify)found_free);
    if (!sheets_scan(records, scan, cells, error))
        return false;
    Scan rest = *scan;
    if (cells->len && cells->len == scan->limit)
        rest.stop = ((const Found *)cells->pdata[cells->len - 1])->key;
    if (!scan_stored(records, &rest, others, error))
        return false;
    size_t i = 0, j = 0;
    while (i + j < MIN(scan->limit, cells->len + others->len)) {
        const Found *cell = i < cells->len ? cells->pdata[i] : NULL;
        const Found *other = j < others->len ? others->pdata[j] : NULL;
        bool is_cell = cell && (!other || key_compare(cell->key, other->key) < 0);
        void **next = is_cell ? &cells->pdata[i++] : &others->pdata[j++];
        g_ptr_array_add(found, g_steal_pointer(next));
    }
    return true;
}

bool records_scan(const Records *records, const Scan *scan, GPtrArray *found, GError **error)
{
    bool has_sheets = false;
    if (scan->from.space == SPACE_ENTRY && !sheets_are_used(records, scan->from.column, &has_sheets, error))
        return false;
    if (!has_sheets)
        return scan_stored(records, scan, found, error);
    if (records->snapshot)
        return scan_with_sheets(records, scan, found, error);
    StoreSnapshot *glance = store_glance(records->store);
    bool scanned = scan_with_sheets(&(Records){records->store, glance, records->table}, scan, found, error);
    store_end_glance(records->store, glance);
    return scanned;
}

bool records_check(const Records *records, const GArray *expectations, GHashTable *known, GError **error)
{
    for (size_t i = 0; expectations && i < expectations->len; i++) {
        const Expectation *expected = &g_array_index(expectations, Expectation, i);
        g_autoptr(GBytes) value = NULL;
        if (!records_get(records, &expected->address, &value, error))
            return false;
        if (value && expected->value ? !g_bytes_equal(value, expected->value) : value != expected->value)
            return error_set(error, EAGAIN, "another change came first");
        if (known)
            g_hash_table_insert(
                known, g_byte_array_free_to_bytes(address_encode(records->table, &expected->address)),
                expected->value);
    }
    return true;
}

static bool measure_change(const Records *records, const Mutation *mutation, GBytes *key, GHashTable *known,
                           RegionSize *change, GError **error)
{
    const Address *address = &mutation->address;
    if (!space_has_size(address->space))
        return true;
    g_autoptr(GBytes) fetched = NULL;
    void *expected = NULL;
    if (!g_hash_table_lookup_extended(known, key, NULL, &expected) &&
        !store_get(records->store, NULL, slice_of_bytes(key), &fetched, error))
        return false;
    /* A damaged entry weighs nothing, so that it can still be replaced or deleted. */
    RegionSize before;
    size_of_record(address, slice_of_bytes(expected ? expected : fetched), &before, NULL);
    if (!size_of_record(address, mutation->bytes, change, error))
        return false;
    region_size_subtract(change, before);
    return true;
}

static bool stage(StoreBatch *batch, uint32_t table, Slice key, const Mutation *mutation, GError **error)
{
    g_autoptr(GByteArray) source = NULL;
    switch (mutation->kind) {
    case MUTATE_PUT:
        store_put(batch, key, mutation->bytes);
        if (mutation->address.space == SPACE_SHEET)
            sheets_note_use(batch, table, mutation->address.column);
        return true;
    case MUTATE_DELETE:
        store_delete(batch, key);
        return true;
    case MUTATE_WRITE:
        return body_write(batch, key, mutation->offset, mutation->bytes, mutation->codec, error);
    case MUTATE_PUNCH:
        return body_punch(batch, key, mutation->range, error);
    case MUTATE_DROP:
        return body_drop(batch, key, error);
    case MUTATE_CLONE:
        source = address_encode(table, &mutation->source);
        return body_clone(batch, key, mutation->offset, slice_of_array(source), mutation->range, error);
    case MUTATE_MERGE:
        break;
    }
    return error_set(error, EINVAL, "unknown mutation %d", mutation->kind);
}

bool records_stage(const Records *records, const Batch *batch, StoreBatch *staged, RegionSize *changes,
                   GError **error)
{
    g_autoptr(GHashTable) known =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    if (!records_check(records, batch->expectations, known, error))
        return false;
    for (size_t i = 0; i < batch->mutations->len; i++) {
        const Mutation *mutation = &g_array_index(batch->mutations, Mutation, i);
        g_autoptr(GBytes) key =
            g_byte_array_free_to_bytes(address_encode(records->table, &mutation->address));
        if ((changes && !measure_change(records, mutation, key, known, &changes[i], error)) ||
            !stage(staged, records->table, slice_of_bytes(key), mutation, error))
            return false;
    }
    return true;
}

bool records_find_column(const Records *records, Space space, uint32_t *column, GError **error)
{
    g_autoptr(GByteArray) start = address_bound(records->table, &(Address){space, *column, "", 0}, false);
    g_autoptr(GByteArray) stop = address_bound(records->table, &(Address){space, ALL_COLUMNS, "", 0}, false);
    g_autoptr(Cursor) cursor =
        store_cursor(records->store, records->snapshot, slice_of_array(start), slice_of_array(stop));
    *column = ALL_COLUMNS;
    if (!cursor_valid(cursor))
        return cursor_finish(cursor, error);
    uint32_t table;
    Address found;
    g_autofree char *key = address_decode(cursor_key(cursor), &table, &found, error);
    if (key)
        *column = found.column;
    return key != NULL;
}

bool records_each_stretch(const Records *records, const char *spaces, KeyRange range, StretchVisitor visit,
                          void *data, GError **error)
{
    for (; *spaces; spaces++) {
        for (uint32_t column = 0;; column++) {
            if (!records_find_column(records, *spaces, &column, error))
                return false;
            if (column == ALL_COLUMNS)
                break;
            g_autoptr(GByteArray) start =
                address_bound(records->table, &(Address){*spaces, column, range.start, 0}, false);
            g_autoptr(GByteArray) stop =
                address_bound(records->table, &(Address){*spaces, column, range.stop, 0}, true);
            if (!visit(slice_of_array(start), slice_of_array(stop), data, error))
                return false;
        }
    }
    return true;
}

Slice cursor_body(const Cursor *cursor)
{
    Slice key = cursor_key(cursor);
    return slice_of(key.data, key.size - CHUNK_NUMBER_BYTES);
}

void cursor_pass_body(Cursor *cursor)
{
    g_autoptr(GByteArray) past = g_byte_array_new();
    put_raw(past, cursor_body(cursor));
    put_be64(past, UINT64_MAX);
    cursor_seek(cursor, slice_of_array(past));
}

static bool erase_one(StoreBatch *batch, Cursor *cursor, GError **error)
{
    if (cursor_key(cursor).data[0] != SPACE_BODY) {
        store_delete(batch, cursor_key(cursor));
        cursor_next(cursor);
        return true;
    }
    if (!body_drop(batch, cursor_body(cursor), error))
        return false;
    cursor_pass_body(cursor);
    return true;
}

bool records_erase_stretch(Slice start, Slice stop, void *store, GError **error)
{
    g_autoptr(Cursor) cursor = store_cursor(store, NULL, start, stop);
    while (cursor_valid(cursor)) {
        g_autoptr(StoreBatch) batch = store_batch_new(store, true);
        for (size_t count = 0; count < ERASED_KEYS_PER_BATCH && cursor_valid(cursor); count++)
            if (!erase_one(batch, cursor, error))
                return false;
        if (!store_commit(batch, error))
            return false;
    }
    return cursor_finish(cursor, error);
}
