/* An entry, a sheet, an address, a schema or a region is refused, or is stable when written and read again.
 */
#include "base/limits.h"
#include "region/entry.h"
#include "region/internal.h"
#include "region/sheet.h"
#include "tests/fuzz/fuzz.h"

static void try_entry(Slice record)
{
    GError *error = NULL;
    g_autoptr(Entry) entry = entry_decode(record, "a/b", &error);
    if (!check_decoding(entry, &error))
        return;
    g_assert(entry->holes <= entry->size && entry->size <= FILE_BYTES_MAX);
    g_autoptr(GBytes) first = entry_encode(entry, "moved");
    g_autoptr(Entry) again = entry_decode(slice_of_bytes(first), "moved", NULL);
    g_assert(again && g_str_equal(again->home, entry->home));
    g_autoptr(GBytes) second = entry_encode(again, "moved");
    g_assert(g_bytes_equal(first, second));
}

static void try_sheet(Slice bytes)
{
    GError *error = NULL;
    g_autoptr(GBytes) record = g_bytes_new_static(bytes.data, bytes.size);
    g_auto(SheetReader) reader = {0}, again = {0};
    g_auto(SheetWriter) writer = {0};
    bool is_read = sheet_open(&reader, record, &error);
    for (; is_read && reader.cell.key; is_read = sheet_next(&reader, &error)) {
        g_assert(!writer.count || key_compare(writer.last->str, reader.cell.key) < 0);
        sheet_add(&writer, &reader.cell);
    }
    if (!check_decoding(is_read, &error) || sheet_is_full(&writer, 4))
        return;
    g_autoptr(GBytes) written = sheet_finish(&writer);
    g_assert(sheet_open(&again, written, NULL) && again.count == reader.count);
    g_assert(sheet_skip_to(&again, writer.last->str, NULL) &&
             g_strcmp0(again.cell.key, writer.last->str) == 0);
}

static void try_address(Slice stored)
{
    GError *error = NULL;
    uint32_t table;
    Address address;
    g_autofree char *key = address_decode(stored, &table, &address, &error);
    /* No stored key has a slash, which would be read as a separator. */
    if (!check_decoding(key, &error) || memchr(stored.data, '/', stored.size))
        return;
    g_autoptr(GByteArray) written = address_encode(table, &address);
    g_assert(slice_has_prefix(stored, slice_of_array(written)));
}

static void try_schema(Slice record)
{
    GError *error = NULL;
    g_autoptr(Schema) schema = schema_decode(record, &error);
    if (!check_decoding(schema, &error))
        return;
    g_autoptr(GBytes) first = schema_encode(schema);
    g_autoptr(Schema) again = schema_decode(slice_of_bytes(first), NULL);
    g_assert(again);
    g_autoptr(GBytes) second = schema_encode(again);
    g_assert(g_bytes_equal(first, second));
}

static void try_region(Slice record)
{
    GError *error = NULL;
    g_autoptr(Region) named = region_new(3, 4, "", "");
    g_autoptr(GByteArray) key = region_key(named);
    g_autoptr(Region) region = region_decode(slice_of_array(key), record, &error);
    if (check_decoding(region, &error))
        g_assert(region->table == 3 && region->info.id == 4 && region->info.start);
    g_autoptr(Region) misnamed = region_decode(record, record, &error);
    check_decoding(misnamed, &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_entry(slice_of(data, size));
    try_sheet(slice_of(data, size));
    try_address(slice_of(data, size));
    try_schema(slice_of(data, size));
    try_region(slice_of(data, size));
    return 0;
}
