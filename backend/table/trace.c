#include "table/trace.h"

#include "region/sheet.h"
#include "table/internal.h"

#include <string.h>

enum { EVENTS_VERSION = 1, EVENTS_PER_TRACE = 256 };
enum { FLAG_DELETE = 1, FLAG_PUBLIC = 2, ALL_FLAGS = 3 };
#define DIRECTORY_AGE_MAX G_TIME_SPAN_SECOND

typedef struct {
    uint32_t column;
    char *key;
    uint64_t ino; /* 0 if it cannot be read */
    bool is_public;
} Directory;

typedef struct Tracing {
    Schema *schema;
    Directory last; /* the rows of one change are mostly neighbours */
} Tracing;

GByteArray *events_start(void)
{
    GByteArray *out = g_byte_array_new();
    put_u8(out, EVENTS_VERSION);
    return out;
}

void events_put(GByteArray *out, const Event *event)
{
    put_varint(out, (event->kind == EVENT_DELETE ? FLAG_DELETE : 0) | (event->was_public ? FLAG_PUBLIC : 0));
    put_varint(out, event->time);
    put_varint(out, event->column);
    put_raw(out, slice_of(event->column_name, strlen(event->column_name) + 1));
    put_raw(out, slice_of(event->key, strlen(event->key) + 1));
    put_varint(out, event->size);
    put_varint(out, event->directory);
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
        uint64_t flags = take_at_most(&in, ALL_FLAGS);
        Event event = {.kind = flags & FLAG_DELETE ? EVENT_DELETE : EVENT_PUT,
                       .was_public = flags & FLAG_PUBLIC};
        event.time = take_varint(&in);
        event.column = take_at_most(&in, UINT32_MAX);
        event.column_name = take_terminated(&in);
        event.key = take_terminated(&in);
        event.size = take_at_most(&in, INT64_MAX);
        event.directory = take_varint(&in);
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

void trace_begin(Change *change)
{
    g_autoptr(Schema) schema = tables_schema(change->tables, change->table, NULL);
    change->expects_no_feed = schema && !schema->feed.seconds;
    if (schema && schema->feed.seconds)
        change->tracing = g_memdup2(&(Tracing){.schema = g_steal_pointer(&schema)}, sizeof(Tracing));
}

void trace_end(Change *change)
{
    if (!change->tracing)
        return;
    schema_unref(change->tracing->schema);
    g_free(change->tracing->last.key);
    g_clear_pointer(&change->tracing, g_free);
}

static const Column *traced_column(const Change *change, uint32_t id)
{
    const Column *column = change->tracing ? schema_column(change->tracing->schema, id) : NULL;
    return column && *column->name != '.' ? column : NULL;
}

/* Directories */

/* An extended attribute may be an ACL that shuts someone out. */
static bool anyone_may_list(const Entry *directory)
{
    const uint32_t listable = S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH;
    return (directory->mode & listable) == listable && !directory->has_xattrs;
}

static const Directory *learn_directory(Change *change, uint32_t column, const char *key)
{
    Directory *last = &change->tracing->last;
    if (last->column == column && g_strcmp0(last->key, key) == 0)
        return last;
    g_free(last->key);
    *last = (Directory){column, g_strdup(key), 0, true};
    for (unsigned own = key_depth(key), up = 0; up <= own && last->is_public; up++) {
        g_autofree char *ancestor = key_ancestor(key, own - up);
        RowRef ref = {.path = {change->table, column, ancestor}};
        g_autoptr(Entry) entry = row_get_recent(change->tables, &ref, DIRECTORY_AGE_MAX, NULL);
        last->is_public = entry && anyone_may_list(entry);
        if (entry && !up)
            last->ino = entry->ino;
    }
    return last;
}

bool trace_is_public(Change *change, const RowPath *directory)
{
    return traced_column(change, directory->column) &&
           learn_directory(change, directory->column, directory->key)->is_public;
}

static void add_directory(Change *change, Event *event)
{
    g_autofree char *key = key_parent(event->key);
    const Directory *directory = learn_directory(change, event->column, key);
    event->directory = directory->ino;
    event->was_public = directory->is_public;
}

/* Events */

static Event event_in(const Column *column, EventKind kind, const char *key)
{
    return (Event){.kind = kind, .column = column->id, .column_name = column->name, .key = key};
}

static void put_trace(Change *change, const char *key, uint64_t time, GByteArray *events)
{
    g_autoptr(GBytes) record = g_byte_array_free_to_bytes(events);
    change_put(change, &(Address){SPACE_NOTE, NOTE_TRACE, key, time}, record);
}

static void put_event(Change *change, Event *event)
{
    event->time = unique_time();
    GByteArray *out = events_start();
    events_put(out, event);
    put_trace(change, event->key, event->time, out);
}

/* What the change has found under this name, or NULL. */
static Entry *entry_as_read(const Change *change, const RowPath *path)
{
    for (size_t i = change->expectations->len; i > 0; i--) {
        const Expectation *read = &g_array_index(change->expectations, Expectation, i - 1);
        if (read->address.space == SPACE_ENTRY && read->address.column == path->column &&
            g_str_equal(read->address.key, path->key))
            return read->value ? entry_decode(slice_of_bytes(read->value), path->key, NULL) : NULL;
    }
    return NULL;
}

void trace_put(Change *change, const RowPath *path, const Entry *entry)
{
    const Column *column = traced_column(change, path->column);
    if (!column || S_ISDIR(entry->mode))
        return;
    Event event = event_in(column, EVENT_PUT, path->key);
    event.size = entry->size;
    put_event(change, &event);
}

/* A file that is open can outlive the name by which it is known. */
void trace_update(Change *change, const RowPath *path, const Entry *entry)
{
    g_autoptr(Entry) named = change->tracing && entry->shared ? entry_as_read(change, path) : NULL;
    if (!entry->shared || (named && named->ino == entry->ino))
        trace_put(change, path, entry);
}

void trace_removal(Change *change, const RowPath *path)
{
    const Column *column = traced_column(change, path->column);
    g_autoptr(Entry) entry = column ? entry_as_read(change, path) : NULL;
    if (!column || (entry && S_ISDIR(entry->mode)))
        return;
    Event event = event_in(column, EVENT_DELETE, path->key);
    add_directory(change, &event);
    put_event(change, &event);
}

void trace_departure(Change *change, MoveTrace *move, const RowPath *path, const Entry *entry)
{
    const Column *column = traced_column(change, path->column);
    if (!column)
        return;
    bool is_public = move->is_public && !(move->closed && key_is_within(path->key, move->closed));
    if (!S_ISDIR(entry->mode)) {
        Event event = event_in(column, EVENT_DELETE, path->key);
        event.was_public = is_public;
        put_event(change, &event);
    } else if (is_public && !anyone_may_list(entry)) {
        g_free(move->closed);
        move->closed = g_strdup(path->key);
    }
}

void move_trace_clear(MoveTrace *move)
{
    g_free(move->closed);
}

void trace_sheet(Change *change, uint32_t column_id, GBytes *sheet)
{
    const Column *column = traced_column(change, column_id);
    g_auto(SheetReader) cells = {0};
    /* The sheet was made a moment ago, so reading it cannot fail. */
    for (bool is_read = column && sheet_open(&cells, sheet, NULL); is_read && cells.cell.key;) {
        g_autofree char *first = g_strdup(cells.cell.key);
        uint64_t time = unique_time();
        GByteArray *out = events_start();
        for (int count = 0; is_read && cells.cell.key && count < EVENTS_PER_TRACE; count++) {
            Event event = event_in(column, EVENT_PUT, cells.cell.key);
            event.time = time;
            event.size = cells.cell.value.size;
            add_directory(change, &event);
            events_put(out, &event);
            is_read = sheet_next(&cells, NULL);
        }
        put_trace(change, first, time, out);
    }
}
