/* A client's reads: of a region on its primary, or of a snapshot or a current copy on any node. */
#include "cluster/node/internal.h"

enum { LAG_MICROSECONDS_MAX = 20000, LAG_PAUSE_MICROSECONDS = 200 };

typedef struct {
    Stay stay;
    Pin *pin;
    Records records;
    Address address;
    GError *failure; /* of the read itself */
} Reading;

static bool reading_start(Reading *reading, const Inquiry *inquiry, GError **error)
{
    const Wire__Request *request = inquiry->request;
    reading->records = (Records){inquiry->node->store, NULL, request->table};
    if (!wire_take_address(request->address, &reading->address, error) ||
        !wire_check_span((Span){request->start, request->end}, error))
        return false;
    if (!request->snapshot)
        return stay_enter(&reading->stay, inquiry->node, request, error);
    reading->pin = pin_find(inquiry->node, request->snapshot, error);
    reading->records.snapshot = reading->pin ? reading->pin->snapshot : NULL;
    return reading->pin != NULL;
}

/* The lease is looked at again afterwards: this thread may have slept through a failover. */
static bool reading_finish(Reading *reading, GError **error)
{
    if (reading->stay.lead && !stay_verify(&reading->stay, error))
        return false;
    if (reading->failure && reading->stay.lead && stay_take_turn(&reading->stay, NULL))
        lead_distrust(reading->stay.lead, &reading->failure);
    stay_end(&reading->stay);
    return !reading->failure || error_move(error, &reading->failure);
}

static void reading_clear(Reading *reading)
{
    stay_end(&reading->stay);
    g_clear_pointer(&reading->pin, pin_unref);
    g_clear_error(&reading->failure);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

bool serve_get(Inquiry *inquiry, GError **error)
{
    g_auto(Reading) reading = {0};
    g_autoptr(GBytes) value = NULL;
    if (!reading_start(&reading, inquiry, error))
        return false;
    records_get(&reading.records, &reading.address, &value, &reading.failure);
    inquiry->reply.is_found = value != NULL;
    draft_add_bulk(&inquiry->draft, draft_keep(&inquiry->draft, value));
    return reading_finish(&reading, error);
}

bool serve_scan(Inquiry *inquiry, GError **error)
{
    const Wire__Request *request = inquiry->request;
    g_auto(Reading) reading = {0};
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)found_free);
    if (!reading_start(&reading, inquiry, error))
        return false;
    records_scan(&reading.records, &(Scan){reading.address, request->stop, request->depth, request->limit},
                 found, &reading.failure);
    if (!reading_finish(&reading, error))
        return false;
    for (size_t i = 0; i < found->len; i++) {
        const Found *each = found->pdata[i];
        Address address = {.key = draft_string(&inquiry->draft, each->key), .number = each->number};
        if (!inquiry_add(inquiry, wire_record(&inquiry->draft, &address, each->value), error))
            return false;
    }
    return true;
}

static bool read_span(const Reading *reading, Span span, void *buffer, GError **error)
{
    g_autoptr(GByteArray) body = address_encode(reading->records.table, &reading->address);
    return body_read(reading->records.store, reading->records.snapshot, slice_of_array(body), span.start,
                     buffer, span.end - span.start, error);
}

bool serve_read(Inquiry *inquiry, GError **error)
{
    Span span = {inquiry->request->start, inquiry->request->end};
    g_auto(Reading) reading = {0};
    if (span.end - span.start > READ_BYTES_MAX)
        return error_set(error, EPROTO, "a read is too large");
    if (!reading_start(&reading, inquiry, error))
        return false;
    void *buffer = draft_allocate(&inquiry->draft, span.end - span.start);
    draft_add_bulk(&inquiry->draft, slice_of(buffer, span.end - span.start));
    if (read_span(&reading, span, buffer, reading.pin ? error : NULL))
        return reading_finish(&reading, error);
    if (reading.pin || !stay_take_turn(&reading.stay, error))
        return false;
    if (lead_heal(reading.stay.lead, &reading.address, span, true, error))
        return read_span(&reading, span, buffer, error) && stay_verify(&reading.stay, error);
    return false;
}

bool serve_version(Inquiry *inquiry, GError **error)
{
    g_auto(Reading) reading = {0};
    if (!stay_enter(&reading.stay, inquiry->node, inquiry->request, error))
        return false;
    CopyState state = lead_state(reading.stay.lead);
    inquiry->reply.state = wire_state(&inquiry->draft, &state);
    inquiry->reply.number = reading.stay.placement->epoch;
    return reading_finish(&reading, error);
}

/* Within one epoch a backup takes only that primary's writes, in order, so a later version has all of an
 * earlier one. Errors: EAGAIN if the copy is behind, else ESTALE. */
static Pin *pin_current_copy(const Inquiry *inquiry, GError **error)
{
    g_auto(Grip) grip = {0};
    if (!grip_for_primary(&grip, inquiry, error))
        return NULL;
    const Copy *copy = grip.copy;
    CopyVersion wanted = wire_take_state(inquiry->request->before).version;
    bool is_sound = node_list_has(&grip.placement->copies, inquiry->node->name) && !copy->state.is_partial &&
                    !copy->is_suspect;
    if (is_sound && (version_equal(copy->state.version, wanted) ||
                     (copy->is_confirmed && copy->state.version.sequence > wanted.sequence)))
        return pin_new(inquiry->node->store);
    error_set(error, is_sound && copy->is_confirmed ? EAGAIN : ESTALE, "its copy is out of step");
    return NULL;
}

/* The primary commits first, so the write that a backup lacks is most likely on its way. */
bool serve_read_copy(Inquiry *inquiry, GError **error)
{
    const Wire__Request *request = inquiry->request;
    Span span = {request->start, request->end};
    g_auto(Reading) reading = {0};
    if (!wire_take_address(request->address, &reading.address, error) || !wire_check_span(span, error))
        return false;
    if (span.end - span.start > READ_BYTES_MAX)
        return error_set(error, EPROTO, "a read is too large");
    gint64 deadline = g_get_monotonic_time() + LAG_MICROSECONDS_MAX;
    while (!(reading.pin = pin_current_copy(inquiry, &reading.failure))) {
        if (error_code(reading.failure) != EAGAIN || g_get_monotonic_time() > deadline)
            return error_move(error, &reading.failure);
        g_clear_error(&reading.failure);
        g_usleep(LAG_PAUSE_MICROSECONDS);
    }
    reading.records = (Records){inquiry->node->store, reading.pin->snapshot, request->table};
    void *buffer = draft_allocate(&inquiry->draft, span.end - span.start);
    draft_add_bulk(&inquiry->draft, slice_of(buffer, span.end - span.start));
    return read_span(&reading, span, buffer, error);
}

bool serve_map(Inquiry *inquiry, GError **error)
{
    g_auto(Reading) reading = {0};
    if (!reading_start(&reading, inquiry, error))
        return false;
    Span range = {inquiry->request->start, inquiry->request->end};
    g_autoptr(GByteArray) body = address_encode(reading.records.table, &reading.address);
    g_autoptr(GArray) spans = body_map(reading.records.store, reading.records.snapshot, slice_of_array(body),
                                       &range, &reading.failure);
    if (spans)
        inquiry_add_spans(inquiry, spans);
    inquiry->reply.number = range.end;
    return reading_finish(&reading, error);
}
