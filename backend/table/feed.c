#include "table/feed.h"

#include "base/limits.h"
#include "table/define.h"
#include "table/internal.h"
#include "table/peers.h"
#include "table/trace.h"

enum {
    HEAD_VERSION = 1,
    TRACES_PER_SCAN = 256,
    TRACES_PER_PAGE = 4096,
    PAGES_PER_SCAN = 8,
    PAGES_PER_EXPIRY = 4096
};
#define PAGE_BYTES (256 * KIB)
#define NANOSECONDS UINT64_C(1000000000)
#define CLOCKS_DIFFER_MAX (10 * NANOSECONDS)

static const Address HEAD = {SPACE_NOTE, NOTE_FEED_HEAD, "", 0};

typedef struct {
    uint64_t term;   /* the schema's, when the head was made */
    uint64_t erased; /* no page has an event below this number */
    FeedSpan span;
    uint64_t last_load; /* the latest time of a loaded cell's event */
} Head;

static uint64_t nanoseconds_now(void)
{
    struct timespec now = time_now();
    return now.tv_sec * NANOSECONDS + now.tv_nsec;
}

static void put_head(Change *change, const Head *head)
{
    GByteArray *out = g_byte_array_new();
    put_u8(out, HEAD_VERSION);
    put_be64(out, head->term);
    put_be64(out, head->span.identity);
    put_varint(out, head->erased);
    put_varint(out, head->span.first);
    put_varint(out, head->span.next);
    put_varint(out, head->last_load);
    g_autoptr(GBytes) record = g_byte_array_free_to_bytes(out);
    change_use_reserve(change);
    change_put(change, &HEAD, record);
}

/* A missing head is all zeros. */
static bool get_head(Change *change, Head *head, GError **error)
{
    g_autoptr(GBytes) record = NULL;
    *head = (Head){0};
    change->may_guess = false; /* most plans here commit nothing, and would then run twice */
    if (!change_get(change, &HEAD, &record, error))
        return false;
    if (!record)
        return true;
    Reader in = reader_of(slice_of_bytes(record));
    if (!take_version(&in, HEAD_VERSION, "head of a feed", error))
        return false;
    head->term = take_be64(&in);
    head->span.identity = take_be64(&in);
    head->erased = take_varint(&in);
    head->span.first = take_varint(&in);
    head->span.next = take_varint(&in);
    head->last_load = take_varint(&in);
    return reader_finish(&in, "head of a feed", error);
}

static GPtrArray *scan_notes(Tables *tables, uint32_t table, Address from, size_t limit, GError **error)
{
    return tables_scan(tables, table, &(Scan){from, "", 0, limit}, error);
}

/* Some pages, from the one that has the event `position`. */
static GPtrArray *scan_pages(Tables *tables, uint32_t table, uint64_t position, size_t limit, GError **error)
{
    /* They all have the key "", so no other region need be asked. */
    g_autofree char *stop = key_after("");
    return tables_scan(tables, table, &(Scan){{SPACE_NOTE, NOTE_FEED, "", position + 1}, stop, 0, limit},
                       error);
}

/* Collecting */

typedef struct {
    Tables *tables;
    const Schema *schema;
    uint64_t horizon; /* later traces wait, or they could overtake one that the pass has gone by */
    Head head;

    /* Where the pass goes on, and the same once the planned change has committed. */
    char *key, *next_key;
    uint64_t time, next_time;
    bool has_more;
} Pass;

static void pass_clear(Pass *pass)
{
    g_free(pass->key);
    g_free(pass->next_key);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pass, pass_clear)

static Schema *require_feed(Tables *tables, uint32_t table, GError **error)
{
    g_autoptr(Schema) schema = tables_schema(tables, table, error);
    if (schema && !schema->feed.seconds) {
        error_set(error, ENODATA, "the changes of the table \"%s\" are not being recorded", schema->name);
        return NULL;
    }
    return g_steal_pointer(&schema);
}

/* The numbers go on, so that what an earlier term has left cannot pass for new events. */
static bool plan_head(Change *change, void *data, GError **error)
{
    Pass *pass = data;
    Head *head = &pass->head;
    if (!get_head(change, head, error))
        return false;
    if (head->term == pass->schema->feed.term)
        return true;
    /* This mount's schema may be the one that is behind. */
    g_autoptr(Schema) current =
        peers_catch_up(pass->tables, error) ? require_feed(pass->tables, change->table, error) : NULL;
    if (!current || current->feed.term == head->term)
        return current != NULL;
    /* This holds each region, so the changes that left no trace are over, and it refuses any more. */
    if (!intents_finish(pass->tables, change->table, error))
        return false;
    head->term = current->feed.term;
    head->span.identity = (uint64_t)g_random_int() << 32 | g_random_int();
    head->span.first = head->span.next;
    put_head(change, head);
    return true;
}

/* A trace that a failover undoes, or a stop erases, must give no event. So each is a condition. */
static bool take_trace(Change *change, const Found *trace, GArray *events, GError **error)
{
    Address address = {SPACE_NOTE, NOTE_TRACE, trace->key, trace->number};
    change_expect(change, &address, trace->value);
    change_delete(change, &address);
    return events_decode(slice_of_bytes(trace->value), events, error);
}

static bool take_traces(Change *change, Pass *pass, GArray *events, GError **error)
{
    g_free(pass->next_key);
    pass->next_key = g_strdup(pass->key);
    pass->next_time = pass->time;
    pass->has_more = true;
    for (size_t count = 0, bytes = 0; pass->has_more && count < TRACES_PER_PAGE && bytes < PAGE_BYTES;) {
        g_autoptr(GPtrArray) traces = scan_notes(
            pass->tables, change->table, (Address){SPACE_NOTE, NOTE_TRACE, pass->next_key, pass->next_time},
            TRACES_PER_SCAN, error);
        if (!traces)
            return false;
        size_t seen = 0;
        for (; seen < traces->len && bytes < PAGE_BYTES; seen++, count++) {
            const Found *trace = traces->pdata[seen];
            g_free(pass->next_key);
            pass->next_key = g_strdup(trace->key);
            pass->next_time = trace->number + 1;
            if (trace->number > pass->horizon && trace->number < nanoseconds_now() + CLOCKS_DIFFER_MAX)
                continue;
            if (!take_trace(change, trace, events, error))
                return false;
            bytes += g_bytes_get_size(trace->value);
        }
        pass->has_more = seen < traces->len || traces->len == TRACES_PER_SCAN;
    }
    return true;
}

static int compare_times(const void *a, const void *b)
{
    uint64_t first = ((const Event *)a)->time, second = ((const Event *)b)->time;
    return (first > second) - (first < second);
}

static unsigned hash_row(const void *event)
{
    return g_str_hash(((const Event *)event)->key) * 31 + ((const Event *)event)->column;
}

static gboolean is_same_row(const void *a, const void *b)
{
    const Event *first = a, *second = b;
    return first->column == second->column && g_str_equal(first->key, second->key);
}

/* The time by this clock from which every trace is this process's own. */
static uint64_t own_traces_since(Tables *tables)
{
    gint64 since = peers_alone_since(tables);
    if (since == 0 || since == G_MAXINT64)
        return since ? UINT64_MAX : 0;
    return nanoseconds_now() - (g_get_monotonic_time() - since) * 1000 + CLOCKS_DIFFER_MAX;
}

static void add_event(Pass *pass, GByteArray *page, const Event *event)
{
    events_put(page, event);
    pass->head.span.next++;
}

/* Writers' clocks differ, and a sheet's trace lies before those of its rows. So a row's events may be out of
 * order, and the row itself has the last word. */
static bool add_last_event(Pass *pass, GByteArray *page, const Event *last, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Entry) entry =
        row_get(pass->tables, &(RowRef){.path = {pass->schema->id, last->column, last->key}}, &cause);
    if (!entry && error_code(cause) != ENOENT)
        return error_move(error, &cause);
    Event now = *last;
    now.kind = entry && !S_ISDIR(entry->mode) ? EVENT_PUT : EVENT_DELETE;
    now.size = now.kind == EVENT_PUT ? entry->size : 0;
    if (now.kind != last->kind) {
        add_event(pass, page, last);
        now.directory = 0;
        now.was_public = false;
    }
    add_event(pass, page, &now);
    return true;
}

/* Of a row's successive puts, such as the writes of one copy, only the last is kept. */
static bool fill_page(Pass *pass, GArray *events, GByteArray *page, GError **error)
{
    g_array_sort(events, compare_times); /* stable */
    const Event *all = (const Event *)events->data;
    g_autoptr(GHashTable) latest = g_hash_table_new(hash_row, is_same_row);
    g_autofree const Event **successors = g_new0(const Event *, events->len);
    for (const Event *event = all; event < all + events->len; event++) {
        const Event *before = g_hash_table_lookup(latest, event);
        if (before)
            successors[before - all] = event;
        g_hash_table_add(latest, (Event *)event);
    }
    uint64_t ordered_since = own_traces_since(pass->tables);
    ordered_since = MAX(ordered_since, pass->head.last_load);
    for (const Event *event = all; event < all + events->len; event++) {
        const Event *next = successors[event - all];
        if (next && next->kind == EVENT_PUT && event->kind == EVENT_PUT)
            continue;
        /* Only a loaded cell's put knows its directory. Those are too many to look up. */
        bool is_loaded = event->kind == EVENT_PUT && event->directory;
        if (is_loaded)
            pass->head.last_load = MAX(pass->head.last_load, event->time);
        if (next || is_loaded || event->time >= ordered_since)
            add_event(pass, page, event);
        else if (!add_last_event(pass, page, event, error))
            return false;
    }
    return true;
}

static bool plan_page(Change *change, void *data, GError **error)
{
    Pass *pass = data;
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(Event));
    g_autoptr(GByteArray) page = events_start();
    if (!get_head(change, &pass->head, error) || !take_traces(change, pass, events, error))
        return false;
    if (!events->len)
        return true;
    if (!fill_page(pass, events, page, error))
        return false;
    g_autoptr(GBytes) record = g_byte_array_free_to_bytes(g_steal_pointer(&page));
    change_put(change, &(Address){SPACE_NOTE, NOTE_FEED, "", pass->head.span.next}, record);
    put_head(change, &pass->head);
    return true;
}

bool feed_collect(Tables *tables, uint32_t table, gint64 microseconds, FeedSpan *span, bool *has_more,
                  GError **error)
{
    gint64 deadline = g_get_monotonic_time() + microseconds;
    g_autoptr(Schema) schema = require_feed(tables, table, error);
    g_auto(Pass) pass = {tables, schema, .key = g_strdup("")};
    if (!schema || !change_run(tables, table, plan_head, &pass, error))
        return false;
    pass.horizon = nanoseconds_now();
    do {
        if (!change_run(tables, table, plan_page, &pass, error))
            return false;
        g_free(pass.key);
        pass.key = g_steal_pointer(&pass.next_key);
        pass.time = pass.next_time;
    } while (pass.has_more && g_get_monotonic_time() < deadline);
    *span = pass.head.span;
    *has_more = pass.has_more;
    return true;
}

/* Reading */

static bool refuse_gap(GError **error)
{
    return error_set(error, ERANGE, "changes after it are no longer kept");
}

bool feed_read(Tables *tables, uint32_t table, uint64_t *position, EventVisitor visit, void *data,
               GError **error)
{
    g_autoptr(GPtrArray) pages = scan_pages(tables, table, *position, PAGES_PER_SCAN, error);
    for (size_t i = 0; pages && i < pages->len; i++) {
        const Found *page = pages->pdata[i];
        g_autoptr(GArray) events = g_array_new(false, false, sizeof(Event));
        if (!events_decode(slice_of_bytes(page->value), events, error))
            return false;
        if (page->number - *position > events->len)
            return refuse_gap(error);
        while (*position < page->number)
            if (!visit(&g_array_index(events, Event, events->len - (page->number - (*position)++)), data,
                       error))
                return false;
    }
    return pages && (pages->len || refuse_gap(error));
}

/* Deleting */

/* A page that cannot be read is of no use either. Readers notice the gap. */
static bool has_expired(const Head *head, const Found *page, uint64_t seconds)
{
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(Event));
    if (page->number <= head->span.first || head->span.next - page->number >= FEED_EVENTS_MAX ||
        !events_decode(slice_of_bytes(page->value), events, NULL))
        return true;
    uint64_t newest = g_array_index(events, Event, events->len - 1).time;
    return newest / NANOSECONDS + seconds < nanoseconds_now() / NANOSECONDS;
}

static bool plan_expiry(Change *change, void *data, GError **error)
{
    const Schema *schema = data;
    Head head;
    if (!get_head(change, &head, error))
        return false;
    while (change->steps->len < PAGES_PER_EXPIRY && head.erased < head.span.next) {
        g_autoptr(GPtrArray) pages = scan_pages(change->tables, change->table, head.erased, 1, error);
        if (!pages)
            return false;
        const Found *page = pages->len ? pages->pdata[0] : NULL;
        if (!page || page->number > head.span.next || !has_expired(&head, page, schema->feed.seconds))
            break;
        head.erased = page->number;
        head.span.first = MAX(head.span.first, head.erased);
        change_delete(change, &(Address){SPACE_NOTE, NOTE_FEED, "", page->number});
    }
    if (change->steps->len)
        put_head(change, &head);
    return true;
}

bool feed_expire(Tables *tables, uint32_t table, GError **error)
{
    g_autoptr(Schema) schema = require_feed(tables, table, error);
    return schema && change_run(tables, table, plan_expiry, schema, error);
}

typedef struct {
    Address from;
    GPtrArray *found;
} Erasure;

static bool plan_erasure(Change *change, void *data, G_GNUC_UNUSED GError **error)
{
    const Erasure *erasure = data;
    change_use_reserve(change);
    for (size_t i = 0; i < erasure->found->len; i++) {
        const Found *note = erasure->found->pdata[i];
        change_delete(change, &(Address){SPACE_NOTE, erasure->from.column, note->key, note->number});
    }
    return true;
}

/* It ends early if someone has started the feed again. */
static bool erase_notes(Tables *tables, uint32_t table, uint32_t column, size_t step, GError **error)
{
    for (;;) {
        Erasure erasure = {.from = {SPACE_NOTE, column, "", 0}};
        g_autoptr(GPtrArray) found = erasure.found = scan_notes(tables, table, erasure.from, step, error);
        if (!found || !peers_catch_up(tables, error))
            return false;
        g_autoptr(Schema) restarted = require_feed(tables, table, NULL);
        if (!found->len || restarted)
            return true;
        if (!change_run(tables, table, plan_erasure, &erasure, error))
            return false;
    }
}

bool feed_stop(Tables *tables, uint32_t table, GError **error)
{
    return table_set_feed(tables, table, 0, error) &&
           erase_notes(tables, table, NOTE_TRACE, TRACES_PER_SCAN, error) &&
           erase_notes(tables, table, NOTE_FEED, PAGES_PER_SCAN, error);
}
