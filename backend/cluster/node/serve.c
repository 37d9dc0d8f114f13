/* A link's requests, one at a time, each to its handler. */
#include "cluster/node/internal.h"

#define ITEM_BYTES_PER_FRAME (1 * MIB)

static bool serve_renew(Inquiry *inquiry, G_GNUC_UNUSED GError **error)
{
    holds_renew(inquiry->node, inquiry->request->numbers, inquiry->request->n_numbers);
    pins_renew(inquiry->node, inquiry->request->numbers, inquiry->request->n_numbers);
    return true;
}

static bool serve_flush(Inquiry *inquiry, GError **error)
{
    return store_sync(inquiry->node->store, error);
}

static Handler *const HANDLERS[] = {
    [WIRE__KIND__GET] = serve_get,
    [WIRE__KIND__SCAN] = serve_scan,
    [WIRE__KIND__READ] = serve_read,
    [WIRE__KIND__VERSION] = serve_version,
    [WIRE__KIND__READ_COPY] = serve_read_copy,
    [WIRE__KIND__MAP] = serve_map,
    [WIRE__KIND__APPLY] = serve_apply,
    [WIRE__KIND__CONFIRM] = serve_confirm,
    [WIRE__KIND__HOLD] = serve_hold,
    [WIRE__KIND__RELEASE] = serve_release,
    [WIRE__KIND__CUT] = serve_cut,
    [WIRE__KIND__HEAL] = serve_heal,
    [WIRE__KIND__RENEW] = serve_renew,
    [WIRE__KIND__FLUSH] = serve_flush,
    [WIRE__KIND__SPACE] = serve_space,
    [WIRE__KIND__REPORT] = serve_report,
    [WIRE__KIND__RESIZE] = serve_resize,
    [WIRE__KIND__OPEN_SNAPSHOT] = serve_open_snapshot,
    [WIRE__KIND__CLOSE_SNAPSHOT] = serve_close_snapshot,
    [WIRE__KIND__COLUMNS] = serve_columns,
    [WIRE__KIND__WALK] = serve_walk,
    [WIRE__KIND__VERIFY] = serve_verify,
    [WIRE__KIND__DIGEST] = serve_digest,
    [WIRE__KIND__DISTRUST] = serve_distrust,
    [WIRE__KIND__POLL] = serve_poll,
    [WIRE__KIND__FOLLOW] = serve_follow,
    [WIRE__KIND__FETCH] = serve_fetch,
    [WIRE__KIND__JOIN_BEGIN] = serve_join_begin,
    [WIRE__KIND__JOIN_LOAD] = serve_join_load,
    [WIRE__KIND__JOIN_FINISH] = serve_join_finish,
};

static void attach_items(Inquiry *inquiry)
{
    Wire__Reply *reply = &inquiry->reply;
    reply->n_numbers = inquiry->numbers->len;
    reply->numbers = (uint64_t *)inquiry->numbers->data;
    const ProtobufCMessage *first = inquiry->items->len ? inquiry->items->pdata[0] : NULL;
    if (first && first->descriptor == &wire__record__descriptor) {
        reply->n_records = inquiry->items->len;
        reply->records = (Wire__Record **)inquiry->items->pdata;
    } else if (first && first->descriptor == &wire__sight__descriptor) {
        reply->n_sights = inquiry->items->len;
        reply->sights = (Wire__Sight **)inquiry->items->pdata;
    } else if (first) {
        reply->n_reports = inquiry->items->len;
        reply->reports = (Wire__RegionReport **)inquiry->items->pdata;
    }
}

static void reset_reply(Inquiry *inquiry)
{
    wire__reply__init(&inquiry->reply);
    draft_clear(&inquiry->draft);
    g_ptr_array_set_size(inquiry->items, 0);
    g_array_set_size(inquiry->numbers, 0);
    inquiry->item_bytes = 0;
}

static bool send_reply(Inquiry *inquiry, bool more, GError **error)
{
    attach_items(inquiry);
    inquiry->reply.more = more;
    inquiry->reply.revision = atlas_revision(inquiry->node->atlas);
    bool sent = message_send(inquiry->link, &inquiry->reply.base, &inquiry->draft, NULL, error);
    reset_reply(inquiry);
    return sent;
}

bool inquiry_add(Inquiry *inquiry, void *item, GError **error)
{
    g_ptr_array_add(inquiry->items, item);
    inquiry->item_bytes += protobuf_c_message_get_packed_size(item);
    return inquiry->item_bytes < ITEM_BYTES_PER_FRAME || send_reply(inquiry, true, error);
}

void inquiry_add_number(Inquiry *inquiry, uint64_t number)
{
    g_array_append_val(inquiry->numbers, number);
}

void inquiry_add_spans(Inquiry *inquiry, const GArray *spans)
{
    for (size_t i = 0; i < spans->len; i++) {
        inquiry_add_number(inquiry, g_array_index(spans, Span, i).start);
        inquiry_add_number(inquiry, g_array_index(spans, Span, i).end);
    }
}

static bool handle(Inquiry *inquiry, GError **error)
{
    const Wire__Request *request = inquiry->request;
    if (!request)
        return error_set(error, EPROTO, "the request is malformed");
    if ((size_t)request->kind >= G_N_ELEMENTS(HANDLERS) || !HANDLERS[request->kind])
        return error_set(error, EPROTO, "the request is of an unknown kind, %d", request->kind);
    if (atlas_revision(inquiry->node->atlas) < request->revision &&
        !atlas_await(inquiry->node->atlas, request->revision, 1000))
        return error_set(error, EREMOTE, "it has not heard the latest from etcd");
    return HANDLERS[request->kind](inquiry, error);
}

static bool serve_one(Inquiry *inquiry, GError **error)
{
    g_auto(Frame) frame = {0};
    if (!link_receive(inquiry->link, &frame, NULL, error))
        return false;
    Slice head = slice_of_bytes(frame.head);
    Wire__Request *request = wire__request__unpack(NULL, head.size, head.data);
    inquiry->request = request;
    inquiry->bulk = slice_of_bytes(frame.bulk);
    g_autoptr(GError) cause = NULL;
    if (!handle(inquiry, &cause)) {
        reset_reply(inquiry);
        inquiry->reply.error = error_code(cause);
        inquiry->reply.message = cause->message;
    }
    /* If a frame of a long reply could not be sent, the link is of no more use. */
    bool sent = error_code(cause) != EHOSTUNREACH && send_reply(inquiry, false, error);
    if (request)
        wire__request__free_unpacked(request, NULL);
    return sent && (error_code(cause) != EPROTO || error_move(error, &cause));
}

void serve_link(Link *link, void *node)
{
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(uint64_t));
    Inquiry inquiry = {
        .node = node, .link = link, .reply = WIRE__REPLY__INIT, .items = items, .numbers = numbers};
    g_autoptr(GError) cause = NULL;
    while (serve_one(&inquiry, &cause))
        continue;
    reset_reply(&inquiry);
    if (error_code(cause) == EPROTO)
        g_warning("closing a link: %s", cause->message);
}
