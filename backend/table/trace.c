#include "table/trace.h"

#include "region/sheet.h"
#include "table/internal.h"

#include <string.h>

enum { EVENTS_VERSION = 1, EVENTS_PER_TRACE = 256 };

GByteArray *events_start(void)
{
    GByteArray *out = g_byte_array_new();
    put_u8(out, EVENTS_VERSION);
    return out;
}

void events_put(GByteArray *out, const Event *event)
{
    put_varint(out, event->kind);
    put_varint(out, event->time);
    put_varint(out, event->column);
    put_raw(out, slice_of(event->column_name, strlen(event->column_name) + 1));
    put_raw(out, slice_of(event->key, strlen(event->key) + 1));
    put_varint(out, event->size);
}

static const char *take_terminated(Reader *in)
{
    size_t length = in->rest.size ? strnlen((const char *)in->rest.data, in->rest.size) : 0;
    return (const char *)take_raw(in, length + 1).data;
}

bool events_decode(Slice record, GArray *events, GError **error)
{
    Reader in = reader_of(record);
    if (!take_version(&in, EVENTS_VERSION, "list of changes", error))
        return false;
    do {
        Event event = {.kind = take_at_most(&in, EVENT_DELETE)};
        event.time = take_varint(&in);
        event.column = take_at_most(&in, UINT32_MAX);
        event.column_name = take_terminated(&in);
        event.key = take_terminated(&in);
        event.size = take_at_most(&in, INT64_MAX);
        if (!in.failed)
            g_array_append_val(events, event);
    } while (in.rest.size && !in.failed);
    return reader_finish(&in, "list of changes", error);
}

/* Never the same twice, so that no trace of this process replaces another. */
static uint64_t unique_time(void)
{
    static _Atomic uint64_t last;
    struct timespec now = time_now();
    uint64_t time = now.tv_sec * UINT64_C(1000000000) + now.tv_nsec, before = last;
    while (!atomic_compare_exchange_weak(&last, &before, MAX(time, before + 1)))
        continue;
    return MAX(time, before + 1);
}

static const Column *traced_column(const Schema *schema, uint32_t id)
{
    const Column *column = schema && schema->feed.seconds ? schema_column(schema, id) : NULL;
    return column && *column->name != '.' ? column : NULL;
}

static void put_trace(Change *change, const char *key, uint64_t time, GByteArray *events)
{
    g_autoptr(GBytes) record = g_byte_array_free_to_bytes(events);
    change_put(change, &(Address){SPACE_NOTE, NOTE_TRACE, key, time}, record);
}

void trace_row(Change *change, const RowPath *path, const Entry *entry, EventKind kind)
{
    if (S_ISDIR(entry->mode))
        return;
    g_autoptr(Schema) schema = tables_schema(change->tables, change->table, NULL);
    const Column *column = traced_column(schema, path->column);
    if (!column)
        return;
    Event event = {kind, unique_time(), column->id, column->name, path->key, entry->size};
    GByteArray *out = events_start();
    events_put(out, &event);
    put_trace(change, path->key, event.time, out);
}

void trace_removal(Change *change, const RowPath *path)
{
    g_autoptr(Schema) schema = tables_schema(change->tables, change->table, NULL);
    if (!traced_column(schema, path->column))
        return;
    g_autoptr(Entry) entry = NULL;
    for (size_t i = change->expectations->len; i > 0 && !entry; i--) {
        const Expectation *read = &g_array_index(change->expectations, Expectation, i - 1);
        if (read->value && read->address.space == SPACE_ENTRY && read->address.column == path->column &&
            g_str_equal(read->address.key, path->key))
            entry = entry_decode(slice_of_bytes(read->value), path->key, NULL);
    }
    trace_row(change, path, entry ? entry : &(Entry){.mode = S_IFREG}, EVENT_DELETE);
}

void trace_sheet(Change *change, uint32_t column_id, GBytes *sheet)
{
    g_autoptr(Schema) schema = tables_schema(change->tables, change->table, NULL);
    const Column *column = traced_column(schema, column_id);
    g_auto(SheetReader) cells = {0};
    /* The sheet was made a moment ago, so reading it cannot fail. */
    for (bool is_read = column && sheet_open(&cells, sheet, NULL); is_read && cells.cell.key;) {
        g_autofree char *first = g_strdup(cells.cell.key);
        uint64_t time = unique_time();
        GByteArray *out = events_start();
        for (int count = 0; is_read && cells.cell.key && count < EVENTS_PER_TRACE; count++) {
            events_put(out, &(Event){EVENT_PUT, time, column->id, column->name, cells.cell.key,
                                     cells.cell.value.size});
            is_read = sheet_next(&cells, NULL);
        }
        put_trace(change, first, time, out);
    }
}
