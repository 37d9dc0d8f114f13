/* A client's writes and holds. */
#include "cluster/node/internal.h"

static bool check_only(Stay *stay, const Batch *batch, GError **error)
{
    Store *store = stay->lead->node->store;
    g_autoptr(StoreBatch) unused = store_batch_new(store, true);
    g_autoptr(GError) cause = NULL;
    if (records_stage(&(Records){store, NULL, stay->placement->table}, batch, unused, NULL, &cause))
        return stay_verify(stay, error);
    lead_distrust(stay->lead, &cause);
    return error_move(error, &cause);
}

static bool check_no_feed(const Stay *stay, GError **error)
{
    g_autoptr(Schema) schema = atlas_schema(stay->lead->node->atlas, stay->placement->table);
    return !schema || !schema->feed.seconds || error_set(error, ERESTART, "the table has gained a feed");
}

bool serve_apply(Inquiry *inquiry, GError **error)
{
    const Wire__Request *request = inquiry->request;
    g_auto(Stay) stay = {0};
    g_auto(Batch) batch = {0};
    if (!stay_enter(&stay, inquiry->node, request, error) ||
        !wire_take_batch(request, inquiry->bulk, range_of(stay.placement), &batch, error) ||
        !stay_take_turn(&stay, error) || (batch.expects_no_feed && !check_no_feed(&stay, error)))
        return false;
    if (!batch.mutations->len && !batch.is_pledge)
        return check_only(&stay, &batch, error);
    Write write = {&batch, batch.is_pledge ? &request->holder : NULL, NULL, request->sync};
    g_autoptr(Placement) placement = placement_ref(stay.placement);
    if (request->lane) {
        if (!receipts_read(stay.lead, placement->start, request->lane, &inquiry->reply.number, error))
            return false;
        if (inquiry->reply.number >= request->serial)
            return lead_write(stay.lead, &(Write){.sync = request->sync}, error);
        receipts_add(&batch, &inquiry->draft, placement->start, request->lane, request->serial);
    }
    /* A client that has given up may have been told by now that its batch is not in. */
    if (link_is_closed(inquiry->link))
        return error_set(error, EHOSTUNREACH, "the client has gone");
    return lead_write(stay.lead, &write, error);
}

bool serve_confirm(Inquiry *inquiry, GError **error)
{
    const Wire__Request *request = inquiry->request;
    Address address;
    g_auto(Stay) stay = {0};
    if (!wire_take_address(request->address, &address, error) ||
        !stay_beside(&stay, inquiry->node, request->region, error) || !stay_take_turn(&stay, error))
        return false;
    if (!range_has(range_of(stay.placement), address.key))
        return error_set(error, EREMCHG, "the region has changed");
    for (size_t i = 0; i < request->n_numbers; i++) {
        uint64_t serial;
        if (!receipts_read(stay.lead, address.key, request->numbers[i], &serial, error))
            return false;
        inquiry_add_number(inquiry, serial);
    }
    /* With no backup to keep in step, writers need not wait for the disk. */
    bool is_alone = stay.placement->copies.count == 1;
    if (!lead_write(stay.lead, &(Write){.sync = request->sync && !is_alone}, error))
        return false;
    stay_end_turn(&stay);
    return !request->sync || !is_alone || store_sync(inquiry->node->store, error);
}

bool serve_hold(Inquiry *inquiry, GError **error)
{
    g_auto(Stay) stay = {0};
    return stay_beside(&stay, inquiry->node, inquiry->request->region, error) &&
           stay_hold(&stay, inquiry->request, error);
}

bool serve_release(Inquiry *inquiry, GError **error)
{
    const Wire__Request *request = inquiry->request;
    g_auto(Stay) stay = {0};
    if (!request->holder)
        return error_set(error, EPROTO, "a release needs a holder");
    if (!stay_beside(&stay, inquiry->node, request->region, error) || !stay_take_turn(&stay, error))
        return false;
    bool is_owner;
    inquiry->reply.is_found = stay_release(&stay, request->holder, &is_owner);
    const uint64_t nobody = 0;
    return request->unfinished || !is_owner || !stay.lead->state.pledge ||
           lead_write(stay.lead, &(Write){.pledge = &nobody}, error);
}
