#include "region/sheets.h"

#include <string.h>

enum { USE_KEY_BYTES = 9 };

static Slice use_key(uint8_t key[USE_KEY_BYTES], uint32_t table, uint32_t column)
{
    key[0] = KEY_SHEETS;
    be64_store(key + 1, (uint64_t)table << 32 | column);
    return slice_of(key, USE_KEY_BYTES);
}

bool sheets_are_used(const Records *records, uint32_t column, bool *are_used, GError **error)
{
    uint8_t key[USE_KEY_BYTES];
    g_autoptr(GBytes) note = NULL;
    bool is_read =
        store_get(records->store, records->snapshot, use_key(key, records->table, column), &note, error);
    *are_used = note != NULL;
    return is_read;
}

void sheets_note_use(StoreBatch *batch, uint32_t table, uint32_t column)
{
    uint8_t key[USE_KEY_BYTES];
    store_put(batch, use_key(key, table, column), slice_of("", 0));
}

static bool read_sheet(Leafer *leafer, GError **error)
{
    g_clear_pointer(&leafer->last, g_free);
    leafer->reader.cell.key = NULL;
    if (!cursor_valid(leafer->cursor))
        return cursor_finish(leafer->cursor, error);
    uint32_t table;
    Address address;
    g_autoptr(GBytes) record = cursor_value(leafer->cursor, error);
    return record && (leafer->last = address_decode(cursor_key(leafer->cursor), &table, &address, error)) &&
           sheet_open(&leafer->reader, record, error);
}

bool leafer_open_sheet(Leafer *leafer, const char *key, GError **error)
{
    const Records *records = leafer->records;
    Address address = {SPACE_SHEET, leafer->column, key, 0};
    g_autoptr(GByteArray) start = address_bound(records->table, &address, false);
    if (leafer->cursor) {
        cursor_seek(leafer->cursor, slice_of_array(start));
    } else {
        address.key = "";
        g_autoptr(GByteArray) stop = address_bound(records->table, &address, true);
        leafer->cursor =
            store_cursor(records->store, records->snapshot, slice_of_array(start), slice_of_array(stop));
    }
    return read_sheet(leafer, error);
}

bool leafer_seek(Leafer *leafer, const char *key, GError **error)
{
    bool is_elsewhere = !leafer->cursor || (leafer->last && key_compare(leafer->last, key) < 0);
    return (!is_elsewhere || leafer_open_sheet(leafer, key, error)) &&
           sheet_skip_to(&leafer->reader, key, error);
}

static bool leafer_next(Leafer *leafer, GError **error)
{
    if (!sheet_next(&leafer->reader, error))
        return false;
    if (leafer->reader.cell.key)
        return true;
    cursor_next(leafer->cursor);
    return read_sheet(leafer, error);
}

void leafer_clear(Leafer *leafer)
{
    g_clear_pointer(&leafer->cursor, cursor_free);
    sheet_reader_clear(&leafer->reader);
    g_free(leafer->last);
}

bool sheets_get(const Records *records, const Address *address, GBytes **value, GError **error)
{
    g_auto(Leafer) leafer = {records, address->column, .cursor = NULL};
    const SheetCell *cell = &leafer.reader.cell;
    bool is_read = leafer_seek(&leafer, address->key, error);
    *value = is_read && g_strcmp0(cell->key, address->key) == 0 ? sheet_cell_entry(cell) : NULL;
    return is_read;
}

static bool skip_subtree(Leafer *leafer, unsigned depth, GError **error)
{
    g_autofree char *root = key_ancestor(leafer->reader.cell.key, depth);
    g_autofree char *next = key_after_subtree(root);
    return leafer_seek(leafer, next, error);
}

bool sheets_scan(const Records *records, const Scan *scan, GPtrArray *found, GError **error)
{
    g_auto(Leafer) leafer = {records, scan->from.column, .cursor = NULL};
    const SheetCell *cell = &leafer.reader.cell;
    bool is_read = leafer_seek(&leafer, scan->from.key, error);
    for (size_t count = 0;
         is_read && count < scan->limit && cell->key && key_is_before(cell->key, scan->stop);) {
        if (scan->depth && key_depth(cell->key) > scan->depth) {
            is_read = skip_subtree(&leafer, scan->depth, error);
            continue;
        }
        Found entry = {g_memdup2(cell->key, cell->key_size + 1), 0, sheet_cell_entry(cell)};
        g_ptr_array_add(found, g_memdup2(&entry, sizeof entry));
        is_read = ++count == scan->limit || leafer_next(&leafer, error);
    }
    return is_read;
}
