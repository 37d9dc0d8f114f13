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
    PAGES_PER_SCAN = 16,
    PAGES_PER_DROP = 4096
};
#define PAGE_BYTES MIB
#define NEWS_TIME G_TIME_SPAN_SECOND /* for a new schema to reach the other mounts */
#define NANOSECONDS UINT64_C(1000000000)
#define CLOCKS_DIFFER_MAX (10 * NANOSECONDS)

static const Address HEAD = {SPACE_NOTE, NOTE_FEED_HEAD, "", 0};

typedef struct {
    uint64_t term; /* the schema's, when the head was made */
    FeedSpan span;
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
    put_varint(out, head->span.first);
    put_varint(out, head->span.next);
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
    head->span.first = take_varint(&in);
    head->span.next = take_varint(&in);
    return reader_finish(&in, "head of a feed", error);
}

static GPtrArray *scan_notes(Tables *tables, uint32_t table, Address from, size_t limit, GError **error)
{
    return tables_scan(tables, table, &(Scan){from, "", 0, limit}, error);
}

static Address page_after(uint64_t position)
{
    return (Address){SPACE_NOTE, NOTE_FEED, "", position + 1};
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

/* The numbers go on, so that what a stopped feed has left cannot pass for new events. */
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
    head->term = current->feed.term;
    head->span.identity = (uint64_t)g_random_int() << 32 | g_random_int();
    head->span.first = head->span.next;
    put_head(change, head);
    return true;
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
        pass->has_more = traces->len == TRACES_PER_SCAN;
        for (size_t i = 0; i < traces->len; i++, count++) {
            const Found *trace = traces->pdata[i];
            g_free(pass->next_key);
            pass->next_key = g_strdup(trace->key);
            pass->next_time = trace->number + 1;
            if (trace->number > pass->horizon && trace->number < nanoseconds_now() + CLOCKS_DIFFER_MAX)
                continue;
            if (!events_decode(slice_of_bytes(trace->value), events, error))
                return false;
            bytes += g_bytes_get_size(trace->value);
            g_ptr_array_add(change->values, g_bytes_ref(trace->value));
            change_delete(change, &(Address){SPACE_NOTE, NOTE_TRACE, trace->key, trace->number});
        }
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

/* Writers' clocks differ, so a deletion and a creation may be out of order. The row itself has the last word.
 */
static bool settle_row(const Pass *pass, const Event *last, GByteArray *page, uint64_t *count, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Entry) entry =
        row_get(pass->tables, &(RowRef){.path = {pass->schema->id, last->column, last->key}}, &cause);
    if (!entry && error_code(cause) != ENOENT)
        return error_move(error, &cause);
    Event now = *last;
    now.kind = entry && !S_ISDIR(entry->mode) ? EVENT_PUT : EVENT_DELETE;
    now.size = entry ? entry->size : 0;
    if (now.kind != last->kind) {
        events_put(page, &now);
        ++*count;
    }
    return true;
}

/* Of a row's successive puts, such as the writes of one copy, only the last is kept. */
static bool fill_page(const Pass *pass, GArray *events, GByteArray *page, uint64_t *count, GError **error)
{
    g_array_sort(events, compare_times); /* stable */
    const Event *all = (const Event *)events->data;
    g_autoptr(GHashTable) latest = g_hash_table_new(hash_row, is_same_row);
    g_autoptr(GHashTable) deleted = g_hash_table_new(hash_row, is_same_row);
    g_autofree bool *is_superseded = g_new0(bool, events->len);
    for (const Event *event = all; event < all + events->len; event++) {
        const Event *before = g_hash_table_lookup(latest, event);
        if (before && before->kind == EVENT_PUT && event->kind == EVENT_PUT)
            is_superseded[before - all] = true;
        g_hash_table_add(latest, (Event *)event);
        if (event->kind == EVENT_DELETE)
            g_hash_table_add(deleted, (Event *)event);
    }
    for (const Event *event = all; event < all + events->len; event++) {
        if (is_superseded[event - all])
            continue;
        events_put(page, event);
        ++*count;
        if (g_hash_table_contains(deleted, event) && g_hash_table_lookup(latest, event) == event &&
            !settle_row(pass, event, page, count, error))
            return false;
    }
    return true;
}

/* Traces never change, and whoever deletes one changes the head. So the head is the only condition. */
static bool plan_page(Change *change, void *data, GError **error)
{
    Pass *pass = data;
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(Event));
    g_autoptr(GByteArray) page = events_start();
    if (!get_head(change, &pass->head, error) || !take_traces(change, pass, events, error))
        return false;
    if (!events->len)
        return true;
    if (!fill_page(pass, events, page, &pass->head.span.next, error))
        return false;
    g_autoptr(GBytes) record = g_byte_array_free_to_bytes(g_steal_pointer(&page));
    change_put(change, &(Address){SPACE_NOTE, NOTE_FEED, "", pass->head.span.next}, record);
    put_head(change, &pass->head);
    return true;
}

static bool is_old(const Pass *pass, const Found *page)
{
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(Event));
    if (pass->head.span.next - page->number >= FEED_EVENTS_MAX ||
        !events_decode(slice_of_bytes(page->value), events, NULL))
        return true;
    uint64_t newest = g_array_index(events, Event, events->len - 1).time;
    return newest / NANOSECONDS + pass->schema->feed.seconds < pass->horizon / NANOSECONDS;
}

static bool plan_drop(Change *change, void *data, GError **error)
{
    Pass *pass = data;
    FeedSpan *span = &pass->head.span;
    if (!get_head(change, &pass->head, error))
        return false;
    for (size_t count = 0; count < PAGES_PER_DROP && span->first < span->next; count++) {
        g_autoptr(GPtrArray) pages =
            scan_notes(pass->tables, change->table, page_after(span->first), 1, error);
        if (!pages)
            return false;
        const Found *page = pages->len ? pages->pdata[0] : NULL;
        if (!page || page->number > span->next || !is_old(pass, page))
            break;
        span->first = page->number;
        change_delete(change, &(Address){SPACE_NOTE, NOTE_FEED, "", page->number});
    }
    if (change->steps->len)
        put_head(change, &pass->head);
    return true;
}

bool feed_collect(Tables *tables, uint32_t table, gint64 microseconds, FeedSpan *span, bool *has_more,
                  GError **error)
{
    gint64 deadline = g_get_monotonic_time() + microseconds;
    g_autoptr(Schema) schema = require_feed(tables, table, error);
    g_auto(Pass) pass = {tables, schema, nanoseconds_now(), .key = g_strdup("")};
    /* Dropping comes first, so that a watcher that keeps up sees even an event that is old on arrival. */
    if (!schema || !change_run(tables, table, plan_head, &pass, error) ||
        !change_run(tables, table, plan_drop, &pass, error))
        return false;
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

bool feed_read(Tables *tables, uint32_t table, uint64_t *position, EventVisitor visit, void *data,
               GError **error)
{
    g_autoptr(GPtrArray) pages = scan_notes(tables, table, page_after(*position), 1, error);
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(Event));
    const Found *page = pages && pages->len ? pages->pdata[0] : NULL;
    if (!pages || (page && !events_decode(slice_of_bytes(page->value), events, error)))
        return false;
    if (!page || page->number - *position > events->len)
        return error_set(error, ERANGE, "changes after it are no longer kept");
    for (size_t i = events->len - (page->number - *position); i < events->len; i++) {
        ++*position;
        if (!visit(&g_array_index(events, Event, i), data, error))
            return false;
    }
    return true;
}

/* Starting and stopping */

bool feed_await_writers(Tables *tables, uint32_t table, GError **error)
{
    g_autoptr(Schema) schema = require_feed(tables, table, error);
    if (schema && peers_count(tables) > 1)
        g_usleep(CLAMP((gint64)schema->feed.term + NEWS_TIME - g_get_real_time(), 0, NEWS_TIME));
    return schema != NULL;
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
