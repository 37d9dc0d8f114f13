#include "table/image.h"

#include "base/limits.h"
#include "table/internal.h"

enum { IDENTITY_VERSION = 1 };
static const Address IDENTITY = {SPACE_NOTE, TABLE_COLUMN, "", 0}; /* in ROOT_TABLE */

bool image_walk(Tables *snapshot, uint32_t table, Space space, uint32_t column, SightVisitor visit,
                void *data, GError **error)
{
    RegionRef ref = {.table = table, .snapshot = snapshot->snapshot};
    return snapshot->regions->audit(snapshot->regions, &ref, &(Audit){space, column, false, visit, data},
                                    error);
}

static char *describe_end(Tables *tables, uint32_t table, const Address *address, const char *otherwise)
{
    return address->key ? row_path_text(tables, &(RowPath){table, address->column, address->key})
                        : g_strdup(otherwise);
}

char *image_describe_gap(Tables *snapshot, const Sight *gap)
{
    g_autofree char *from = describe_end(snapshot, gap->table, &gap->address, "the table's start");
    g_autofree char *to = describe_end(snapshot, gap->table, &gap->next, "the table's end");
    return g_strdup_printf("the rows between %s and %s cannot be read: %s", from, to, gap->damage);
}

GArray *image_spans(Tables *snapshot, uint32_t table, const Entry *file, Span *range, GError **error)
{
    Address body = home_address(SPACE_BODY, file);
    return route_spans(snapshot, table, &body, range, error);
}

bool image_get_xattrs(Tables *snapshot, uint32_t table, const Entry *entry, GBytes **record, GError **error)
{
    Address address = home_address(SPACE_XATTRS, entry);
    *record = NULL;
    if (!entry->has_xattrs)
        return true;
    g_autoptr(GTree) xattrs = tables_get(snapshot, table, &address, record, error)
                                  ? image_decode_xattrs(slice_of_bytes(*record), error)
                                  : NULL;
    return xattrs != NULL;
}

GTree *image_decode_xattrs(Slice record, GError **error)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(record.data, record.size);
    return record.size ? xattrs_decode(bytes, error) : xattrs_new();
}

static bool plan_identity(Change *change, void *data, GError **error)
{
    char **identity = data;
    g_autoptr(GBytes) record = NULL;
    g_clear_pointer(identity, g_free);
    if (!change_get(change, &IDENTITY, &record, error))
        return false;
    if (record) {
        Reader in = reader_of(slice_of_bytes(record));
        if (!take_version(&in, IDENTITY_VERSION, "identity", error))
            return false;
        *identity = take_string(&in);
        return reader_finish(&in, "identity", error);
    }
    *identity = g_uuid_string_random();
    GByteArray *out = g_byte_array_new();
    put_u8(out, IDENTITY_VERSION);
    put_string(out, *identity);
    record = g_byte_array_free_to_bytes(out);
    change_put(change, &IDENTITY, record);
    change_use_reserve(change);
    return true;
}

char *image_identity(Tables *tables)
{
    char *identity = NULL;
    g_autoptr(GError) cause = NULL;
    /* A store that takes no more changes is the one that most needs its backup. */
    if (!change_run(tables, ROOT_TABLE, plan_identity, &identity, &cause) || !tables_sync(tables, &cause))
        g_warning("cannot keep the store's identity, so its next backup may need a new directory: %s",
                  cause->message);
    return identity ? identity : g_uuid_string_random();
}

bool image_inode_bound(Tables *tables, uint64_t *bound, GError **error)
{
    return tables->catalog->take_numbers(tables->catalog, COUNTER_INODE, 0, bound, error);
}

static bool raise_counter(Tables *tables, Counter counter, uint64_t bound, GError **error)
{
    uint64_t next = 0;
    return tables->catalog->take_numbers(tables->catalog, counter, 0, &next, error) &&
           (next >= bound ||
            tables->catalog->take_numbers(tables->catalog, counter, bound - next, &next, error));
}

bool image_raise_inode_bound(Tables *tables, uint64_t bound, GError **error)
{
    WITH_MUTEX(&tables->inode_lock);
    tables->inodes_left = 0;
    return raise_counter(tables, COUNTER_INODE, bound, error);
}

bool image_remove_tables(Tables *tables, GError **error)
{
    g_auto(Turn) turn = {0};
    g_autoptr(GPtrArray) schemas =
        turn_take(&turn, tables, error) ? tables->catalog->schemas(tables->catalog, error) : NULL;
    for (size_t i = 0; schemas && i < schemas->len; i++) {
        uint32_t table = ((const Schema *)schemas->pdata[i])->id;
        if (!tables->catalog->remove_table(tables->catalog, table, error))
            return false;
        tables_cache_schema(tables, table, NULL);
    }
    return schemas != NULL;
}

bool image_put_schema(Tables *tables, Schema *schema, GError **error)
{
    g_auto(Turn) turn = {0};
    if (!turn_take(&turn, tables, error) ||
        !raise_counter(tables, COUNTER_TABLE, (uint64_t)schema->id + 1, error) ||
        !tables->catalog->put_schema(tables->catalog, schema, error))
        return false;
    tables_cache_schema(tables, schema->id, schema);
    return true;
}

typedef struct {
    const Mutation *mutations;
    size_t count;
} Mutations;

static bool plan_mutations(Change *change, void *data, GError **error G_GNUC_UNUSED)
{
    const Mutations *all = data;
    for (size_t i = 0; i < all->count; i++)
        change_add(change, all->mutations[i], true);
    return true;
}

static bool apply(Tables *tables, uint32_t table, const Mutation *mutations, size_t count, GError **error)
{
    return change_run(tables, table, plan_mutations, &(Mutations){mutations, count}, error);
}

bool image_put_record(Tables *tables, uint32_t table, const Address *address, Slice value, GError **error)
{
    Mutation put = {.kind = MUTATE_PUT, .address = *address, .bytes = value};
    return apply(tables, table, &put, 1, error);
}

/* Cells that lie in two regions become entries of their own. */
bool image_put_sheet(Tables *tables, uint32_t table, uint32_t column, SheetWriter *sheet, GError **error)
{
    if (!sheet->count)
        return true;
    g_autoptr(GBytes) record = sheet_finish(sheet);
    g_autoptr(GError) cause = NULL;
    Mutation merge = sheet_merge(sheet, column, record);
    if (apply(tables, table, &merge, 1, &cause) || error_code(cause) != EXDEV)
        return !cause || error_move(error, &cause);
    g_auto(SheetReader) cells = {0};
    bool is_put = sheet_open(&cells, record, error);
    while (is_put && cells.cell.key) {
        g_autoptr(GBytes) entry = sheet_cell_entry(&cells.cell);
        is_put = image_put_record(tables, table, &(Address){SPACE_ENTRY, column, cells.cell.key, 0},
                                  slice_of_bytes(entry), error) &&
                 sheet_next(&cells, error);
    }
    return is_put;
}

typedef struct {
    const RowPath *path;
    const Entry *entry;
    GTree *xattrs;
} Placing;

static bool plan_row(Change *change, void *data, GError **error)
{
    const Placing *placing = data;
    g_auto(Slot) slot = {*placing->path, entry_copy(placing->entry)};
    slot.entry->has_xattrs = false;
    if (!xattrs_save(change, slot.entry, placing->xattrs, error))
        return false;
    if (slot.entry->shared)
        slot_put_stub(change, &slot);
    Address address = slot.entry->shared ? home_address(SPACE_SHARED, slot.entry) : entry_address(&slot.path);
    g_autoptr(GBytes) record = entry_encode(slot.entry, address.key);
    change_put(change, &address, record);
    return true;
}

bool image_put_row(Tables *tables, const RowPath *path, const Entry *entry, GTree *xattrs, GError **error)
{
    return change_run(tables, path->table, plan_row, &(Placing){path, entry, xattrs}, error);
}

bool image_write(Tables *tables, const RowPath *path, const Entry *file, uint64_t offset, const GArray *spans,
                 Slice data, GError **error)
{
    g_autofree Mutation *writes = g_new(Mutation, spans->len);
    Reader bytes = reader_of(data);
    for (size_t i = 0; i < spans->len; i++) {
        Span span = g_array_index(spans, Span, i);
        writes[i] = (Mutation){.kind = MUTATE_WRITE,
                               .address = home_address(SPACE_BODY, file),
                               .bytes = take_raw(&bytes, span.end - span.start),
                               .offset = offset + span.start,
                               .codec = column_codec(tables, path)};
    }
    return apply(tables, path->table, writes, spans->len, error);
}

bool image_clone(Tables *tables, uint32_t table, const Entry *file, uint64_t offset, const Entry *source,
                 Span range, GError **error)
{
    Mutation clone = {.kind = MUTATE_CLONE,
                      .address = home_address(SPACE_BODY, file),
                      .offset = offset,
                      .source = home_address(SPACE_BODY, source),
                      .range = range};
    return apply(tables, table, &clone, 1, error);
}

bool image_clear_body(Tables *tables, uint32_t table, const Entry *file, GError **error)
{
    Mutation punch = {
        .kind = MUTATE_PUNCH, .address = home_address(SPACE_BODY, file), .range = {0, FILE_BYTES_MAX}};
    return apply(tables, table, &punch, 1, error);
}
