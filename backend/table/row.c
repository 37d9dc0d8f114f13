#include "table/internal.h"

#include <inttypes.h>
#include <string.h>

void row_free(Row *row)
{
    g_free(row->key);
    entry_free(row->entry);
    g_free(row);
}

static bool add_row(Tables *tables, RowPath path, GBytes *record, GPtrArray *rows, GError **error)
{
    g_auto(Slot) slot = {.entry = entry_decode(slice_of_bytes(record), path.key, error)};
    if (!slot.entry)
        return false;
    if (slot.entry->shared) {
        slot_clear(&slot);
        if (!slot_read(tables, NULL, &(RowRef){.path = path}, &slot, error))
            return false;
    }
    if (slot.entry)
        g_ptr_array_add(rows,
                        g_memdup2(&(Row){g_strdup(path.key), g_steal_pointer(&slot.entry)}, sizeof(Row)));
    return true;
}

static GPtrArray *scan_rows(Tables *tables, uint32_t table, Scan scan, GError **error)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)row_free);
    g_autofree char *start = NULL;
    /* A hard link can vanish between the scan and the read of its attributes, which leaves a page short. */
    for (size_t wanted = scan.limit; rows->len < wanted; scan.limit = wanted - rows->len) {
        Ticket ticket = recent_ticket(tables->recent);
        g_autoptr(GPtrArray) found = tables_scan(tables, table, &scan, error);
        if (!found)
            return NULL;
        for (size_t i = 0; i < found->len; i++) {
            const Found *each = found->pdata[i];
            RowPath path = {table, scan.from.column, each->key};
            Address address = entry_address(&path);
            recent_note(tables->recent, ticket, table, &address, each->value);
            if (!add_row(tables, path, each->value, rows, error))
                return NULL;
        }
        if (found->len < scan.limit)
            break;
        g_free(start);
        scan.from.key = start = key_after(((const Found *)found->pdata[found->len - 1])->key);
    }
    return g_steal_pointer(&rows);
}

GPtrArray *row_list(Tables *tables, const RowPath *directory, const char *after, size_t limit, GError **error)
{
    g_autofree char *last = key_join(directory->key, after);
    g_autofree char *start = *after ? key_after_subtree(last) : key_after(directory->key);
    g_autofree char *stop = key_after_subtree(directory->key);
    Scan scan = {{SPACE_ENTRY, directory->column, start, 0}, stop, key_depth(directory->key) + 1, limit};
    return scan_rows(tables, directory->table, scan, error);
}

GPtrArray *row_scan(Tables *tables, const RowPath *from, const char *stop, size_t limit, GError **error)
{
    return scan_rows(tables, from->table, (Scan){entry_address(from), stop, 0, limit}, error);
}

ssize_t row_read(Tables *tables, uint32_t table, const Entry *entry, uint64_t offset, void *buffer,
                 size_t size, GError **error)
{
    size = offset < entry->size ? MIN(size, entry->size - offset) : 0;
    if (size && entry->content) {
        memcpy(buffer, slice_of_bytes(entry->content).data + offset, size);
        return (ssize_t)size;
    }
    Address body = home_address(SPACE_BODY, entry);
    return !size || route_read(tables, table, &body, offset, buffer, size, error) ? (ssize_t)size : -1;
}

GBytes *row_read_all(Tables *tables, uint32_t table, const Entry *entry, GError **error)
{
    g_autofree char *content = g_malloc0(entry->size + 1);
    if (row_read(tables, table, entry, 0, content, entry->size, error) < 0)
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&content), entry->size);
}

bool row_seek(Tables *tables, uint32_t table, const Entry *entry, bool data, uint64_t *offset, GError **error)
{
    if (*offset >= entry->size)
        return error_set(error, ENXIO, "that is past the end of the file");
    if (!entry->holes) {
        *offset = data ? *offset : entry->size;
        return true;
    }
    Address body = home_address(SPACE_BODY, entry);
    while (*offset < entry->size) {
        Span range = {*offset, entry->size};
        g_autoptr(GArray) spans = route_spans(tables, table, &body, &range, error);
        if (!spans)
            return false;
        Span first = spans->len ? g_array_index(spans, Span, 0) : (Span){range.end, range.end};
        if (!data && first.start > *offset)
            return true;
        *offset = data ? first.start : first.end;
        if (*offset < range.end)
            return true;
    }
    return !data || error_set(error, ENXIO, "only a hole follows");
}

char *row_path_text(Tables *tables, const RowPath *path)
{
    g_autoptr(Schema) schema = tables_schema(tables, path->table, NULL);
    if (!schema)
        return g_strdup_printf("(dropped table %" PRIu32 ")/%s", path->table, path->key);
    if (path->column == TABLE_COLUMN)
        return g_strdup(schema->name);
    const Column *column = schema_column(schema, path->column);
    g_autofree char *prefix = key_join(schema->name, column ? column->name : "(dropped column)");
    return key_join(prefix, path->key);
}

bool row_path_parse(Tables *tables, const char *text, RowPath *path, GError **error)
{
    *path = (RowPath){ROOT_TABLE, TABLE_COLUMN, ""};
    if (!*text)
        return true;
    g_auto(GStrv) parts = g_strsplit(text, "/", 3);
    g_autoptr(Schema) schema = tables_schema_named(tables, parts[0], error);
    if (!schema)
        return false;
    path->table = schema->id;
    if (!parts[1])
        return true;
    const Column *column = schema_column_named(schema, parts[1]);
    if (!column)
        return error_set(error, ENOENT, "the table \"%s\" has no column \"%s\"", parts[0], parts[1]);
    path->column = column->id;
    path->key = parts[2] ? text + strlen(text) - strlen(parts[2]) : "";
    return key_validate(path->key, error);
}
