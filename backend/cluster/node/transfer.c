/* Giving a node a copy while writes go on. The primary sends a snapshot, and notes what changes meanwhile.
 * It sends those parts from a newer snapshot, and so on. Writes wait only for the last few.
 *
 * A note is a stored key, then the start and end of a stretch if it is a body's. */
#include "cluster/node/internal.h"

#define PARCEL_BYTES (2 * MIB)
#define DROPPED UINT64_MAX /* as a start: the whole body goes, after any other note of it */

enum { ROUNDS_MAX = 8, FEW_CHANGES = 32, MUTATION_BYTES = 256, SPAN_BYTES = 16 };

static void note(GTree *changed, uint32_t table, const Address *address, Span span)
{
    GByteArray *key = address_encode(table, address);
    put_be64(key, span.start);
    put_be64(key, span.end);
    g_tree_replace(changed, g_byte_array_free_to_bytes(key), NULL);
}

static Span whole_slabs(uint64_t start, uint64_t end)
{
    return (Span){start - start % SLAB_BYTES,
                  MIN((end + SLAB_BYTES - 1) / SLAB_BYTES * SLAB_BYTES, INT64_MAX)};
}

static Span span_changed_by(const Mutation *mutation)
{
    switch (mutation->kind) {
    case MUTATE_WRITE:
        return whole_slabs(mutation->offset, mutation->offset + mutation->bytes.size);
    case MUTATE_PUNCH:
        return whole_slabs(mutation->range.start, mutation->range.end);
    case MUTATE_CLONE:
        return whole_slabs(mutation->offset, mutation->offset + mutation->range.end - mutation->range.start);
    case MUTATE_DROP:
        return (Span){DROPPED, DROPPED};
    default:
        return (Span){0};
    }
}

void transfer_note(GTree *changed, uint32_t table, const Batch *batch)
{
    for (size_t i = 0; i < batch->mutations->len; i++) {
        const Mutation *mutation = &g_array_index(batch->mutations, Mutation, i);
        note(changed, table, &mutation->address, span_changed_by(mutation));
    }
}

typedef struct {
    Stay stay;
    ClusterNode *node;
    const char *target;
    uint64_t shape, ticket;
    bool is_catching_up;
    bool has_met_rot; /* that could not be healed; any other EIO is from the records */
    bool is_noting;   /* Lead.changed is this transfer's */
    Pin *pin;
    GTree *changed; /* what `pin` has that the target lacks */

    Batch parcel;
    Draft memory; /* of the parcel */
    size_t parcel_bytes;
} Transfer;

static bool is_paced(const Transfer *transfer)
{
    g_autoptr(Placement) now = atlas_region(transfer->node->atlas, transfer->stay.lead->id);
    return !transfer->is_catching_up && now && !is_short_of_copies(transfer->node, now);
}

static bool check_still_wanted(const Transfer *transfer, GError **error)
{
    g_autoptr(Placement) now = atlas_region(transfer->node->atlas, transfer->stay.lead->id);
    bool is_paused = atlas_settings(transfer->node->atlas).paused && is_paced(transfer);
    if (!now || now->shape != transfer->shape || !node_list_has(&now->wanted, transfer->target) ||
        transfer->node->is_stopping || is_paused)
        return error_set(error, ECANCELED, "the move is off");
    return stay_verify(&transfer->stay, error);
}

/* The rate is read again and again, since in a long wait it may be raised, or a copy be lost. */
static bool pace(const Transfer *transfer, double bytes, GError **error)
{
    while (check_still_wanted(transfer, error)) {
        double rate = (double)atlas_settings(transfer->node->atlas).move_rate;
        if (rate <= 0 || bytes <= 0 || !is_paced(transfer))
            return true;
        double slice = MIN(bytes, rate / 10);
        g_usleep((gulong)(slice / rate * G_USEC_PER_SEC));
        bytes -= slice;
    }
    return false;
}

static Wire__Request join_request(const Transfer *transfer, Wire__Kind kind)
{
    /* With the record that wants the target, so that the target does not take the copy for garbage. */
    g_autoptr(Placement) now = atlas_region(transfer->node->atlas, transfer->stay.lead->id);
    Wire__Request request = request_about(kind, now ? now : transfer->stay.placement);
    request.ticket = transfer->ticket;
    return request;
}

static bool ask_target(Exchange *exchange, const Wire__Request *request, const Draft *draft, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (exchange_run(exchange, request, draft, &cause))
        return true;
    if (cause->code == EIO || cause->code == ENOSPC)
        cause->code = ENODEV;
    return error_move(error, &cause);
}

static bool call_target(const Transfer *transfer, const Wire__Request *request, const Draft *draft,
                        GError **error)
{
    g_auto(Exchange) exchange = exchange_new(transfer->node->network, transfer->target, PEER_SYNC_SECONDS);
    if (transfer->stay.has_turn) /* writers are waiting */
        exchange.seconds = PEER_SECONDS;
    return ask_target(&exchange, request, draft, error);
}

static bool send_parcel(Transfer *transfer, GError **error)
{
    if (!transfer->parcel.mutations->len)
        return true;
    Wire__Request request = join_request(transfer, WIRE__KIND__JOIN_LOAD);
    wire_put_batch(&transfer->memory, &transfer->parcel, &request);
    bool sent = pace(transfer, (double)transfer->parcel_bytes, error) &&
                call_target(transfer, &request, &transfer->memory, error);
    g_array_set_size(transfer->parcel.mutations, 0);
    draft_clear(&transfer->memory);
    transfer->parcel_bytes = 0;
    return sent;
}

static bool count_packed(Transfer *transfer, size_t bytes, GError **error)
{
    transfer->parcel_bytes += bytes + MUTATION_BYTES;
    return transfer->parcel_bytes < PARCEL_BYTES || send_parcel(transfer, error);
}

static bool pack(Transfer *transfer, Mutation mutation, GError **error)
{
    mutation.address.key = draft_string(&transfer->memory, mutation.address.key);
    g_array_append_val(transfer->parcel.mutations, mutation);
    return count_packed(transfer, mutation.bytes.size, error);
}

static bool pack_record(const Address *address, GBytes *value, void *data, GError **error)
{
    Transfer *transfer = data;
    Mutation mutation = {.kind = value ? MUTATE_PUT : MUTATE_DELETE,
                         .address = *address,
                         .bytes = draft_keep(&transfer->memory, value)};
    return pack(transfer, mutation, error);
}

/* Healing is a write, so the slab is noted and goes in the next round. */
static bool heal_for_later(Transfer *transfer, const Address *body, const Slab *slab, GError **error)
{
    transfer->has_met_rot = true;
    if (transfer->stay.has_turn)
        return error_set(error, EIO, "%s", slab->damage);
    bool healed = stay_take_turn(&transfer->stay, error) &&
                  lead_heal(transfer->stay.lead, body, (Span){slab->offset, slab->offset + 1}, false, error);
    stay_end_turn(&transfer->stay);
    transfer->has_met_rot = !healed;
    return healed;
}

static bool pack_slab(const Address *body, const Slab *slab, void *data, GError **error)
{
    Transfer *transfer = data;
    if (slab->damage)
        return heal_for_later(transfer, body, slab, error);
    Address address = *body;
    address.key = draft_string(&transfer->memory, body->key);
    Slab kept = *slab;
    kept.bytes.data = draft_copy(&transfer->memory, slab->bytes.data, slab->bytes.size);
    batch_add_slab(&transfer->parcel, &address, &kept);
    return count_packed(transfer, slab->bytes.size, error);
}

static Records pinned_records(const Transfer *transfer)
{
    return (Records){transfer->pin->store, transfer->pin->snapshot, transfer->stay.placement->table};
}

static bool pack_change(Transfer *transfer, Slice noted, GError **error)
{
    Records records = pinned_records(transfer);
    uint32_t table;
    Address address;
    g_autofree char *key = address_decode(noted, &table, &address, error);
    g_autoptr(GBytes) value = NULL;
    if (!key)
        return false;
    /* Not records_get(), which would make an entry of its own of a cell that is in a sheet. */
    if (address.space != SPACE_BODY)
        return store_get(records.store, records.snapshot, slice_of(noted.data, noted.size - SPAN_BYTES),
                         &value, error) &&
               pack_record(&address, value, transfer, error);
    const uint8_t *bounds = noted.data + noted.size - SPAN_BYTES;
    Span span = {be64_load(bounds), be64_load(bounds + SPAN_BYTES / 2)};
    if (span.start == DROPPED)
        return pack(transfer, (Mutation){.kind = MUTATE_DROP, .address = address}, error);
    return pack(transfer, (Mutation){.kind = MUTATE_PUNCH, .address = address, .range = span}, error) &&
           dump_body(&records, &address, span, &(Dump){.slab = pack_slab, .data = transfer}, error);
}

static bool send_changes(Transfer *transfer, GError **error)
{
    for (GTreeNode *each = g_tree_node_first(transfer->changed); each; each = g_tree_node_next(each))
        if (!pack_change(transfer, slice_of_bytes(g_tree_node_key(each)), error))
            return false;
    return send_parcel(transfer, error);
}

static int compare_notes(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    return g_bytes_compare(a, b);
}

/* Takes the turn, and leaves it to the caller to end. */
static bool start_round(Transfer *transfer, GError **error)
{
    Lead *lead = transfer->stay.lead;
    if (!stay_take_turn(&transfer->stay, error))
        return false;
    if (transfer->stay.placement->shape != transfer->shape || (lead->changed && !transfer->is_noting) ||
        node_list_has(&transfer->stay.placement->copies, transfer->target))
        return error_set(error, ECANCELED, "the move is off");
    g_clear_pointer(&transfer->pin, pin_unref);
    g_clear_pointer(&transfer->changed, g_tree_unref);
    transfer->pin = pin_new(transfer->node->store);
    transfer->changed = lead->changed;
    lead->changed = g_tree_new_full(compare_notes, NULL, (GDestroyNotify)g_bytes_unref, NULL);
    transfer->is_noting = true;
    return true;
}

static bool send_snapshot(Transfer *transfer, GError **error)
{
    if (!start_round(transfer, error))
        return false;
    g_auto(Draft) draft = {0};
    Wire__Request request = join_request(transfer, WIRE__KIND__JOIN_BEGIN);
    request.before = wire_state(&draft, &transfer->stay.lead->state);
    g_autoptr(Placement) placement = placement_ref(transfer->stay.placement);
    stay_end_turn(&transfer->stay);
    g_auto(Exchange) exchange = exchange_new(transfer->node->network, transfer->target, PEER_SYNC_SECONDS);
    if (!ask_target(&exchange, &request, NULL, error))
        return false;
    transfer->ticket = exchange.reply->number;
    Records records = pinned_records(transfer);
    return exchange.reply->is_found ||
           (dump_range(&records, range_of(placement), &(Dump){pack_record, pack_slab, transfer}, error) &&
            send_parcel(transfer, error));
}

/* At full speed, or a busy region would never be caught. */
static bool catch_up(Transfer *transfer, GError **error)
{
    transfer->is_catching_up = true;
    Wire__Request flush = request_new(WIRE__KIND__FLUSH);
    if (!call_target(transfer, &flush, NULL, error))
        return false;
    for (int round = 0; round < ROUNDS_MAX; round++) {
        if (!start_round(transfer, error))
            return false;
        stay_end_turn(&transfer->stay);
        if (!send_changes(transfer, error))
            return false;
        if (g_tree_nnodes(transfer->changed) < FEW_CHANGES)
            break;
    }
    return true;
}

/* The target is told of the very record that is then replaced. So it has been wanted ever since, and has not
 * erased the copy. */
static bool admit_target(Transfer *transfer, GError **error)
{
    Lead *lead = transfer->stay.lead;
    for (;;) {
        g_autoptr(Placement) next = lead_draft(lead, error);
        if (!next)
            return false;
        if (!node_list_has(&next->wanted, transfer->target))
            return error_set(error, ECANCELED, "the move is off");
        g_auto(Draft) draft = {0};
        Wire__Request request = join_request(transfer, WIRE__KIND__JOIN_FINISH);
        request.after = wire_state(&draft, &lead->state);
        node_list_add(&next->copies, transfer->target);
        g_autoptr(GError) cause = NULL;
        if (call_target(transfer, &request, NULL, &cause) && lead_publish(lead, next, &cause))
            return true;
        if (error_code(cause) != EAGAIN)
            return error_move(error, &cause);
    }
}

/* A holder counts on the copies staying as they are. */
static bool finish(Transfer *transfer, GError **error)
{
    g_auto(Stay) seized = {0};
    for (;; stay_end(&seized)) {
        g_autoptr(GError) cause = NULL;
        if (stay_seize(&seized, transfer->stay.lead, &cause))
            break;
        if (error_code(cause) != EBUSY)
            return error_move(error, &cause);
        if (!check_still_wanted(transfer, error))
            return false;
    }
    return start_round(transfer, error) && send_changes(transfer, error) && admit_target(transfer, error);
}

static void transfer_clear(Transfer *transfer)
{
    if (transfer->is_noting) {
        if (!transfer->stay.has_turn)
            stay_take_turn(&transfer->stay, NULL);
        g_clear_pointer(&transfer->stay.lead->changed, g_tree_unref);
    }
    stay_end(&transfer->stay);
    g_clear_pointer(&transfer->pin, pin_unref);
    g_clear_pointer(&transfer->changed, g_tree_unref);
    wire_batch_clear(&transfer->parcel);
    draft_clear(&transfer->memory);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Transfer, transfer_clear)

bool transfer_run(Lead *lead, const char *target, GError **error)
{
    g_auto(Transfer) transfer = {.node = lead->node, .target = target, .parcel = wire_batch_new(false)};
    if (!stay_beside(&transfer.stay, lead->node, lead->id, error))
        return false;
    transfer.shape = transfer.stay.placement->shape;
    g_autoptr(GError) cause = NULL;
    if (send_snapshot(&transfer, &cause) && catch_up(&transfer, &cause) && finish(&transfer, &cause))
        return true;
    if (error_code(cause) == EIO && !transfer.has_met_rot &&
        (transfer.stay.has_turn || stay_take_turn(&transfer.stay, NULL)))
        lead_distrust(lead, &cause);
    return error_move(error, &cause);
}
