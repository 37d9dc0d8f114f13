/* Splitting and merging. No data moves: each is one transaction in etcd, among regions with the same copies.
 */
#include "cluster/node/internal.h"

#include "base/random.h"
#include "region/sizes.h"

#include <string.h>

enum { MERGE_LOOK_SECONDS = 10 };

/* Neither is split or merged while an intent may reach it. */
static bool seize_finished(Stay *stay, Lead *lead, uint64_t shape, GError **error)
{
    if (!stay_seize(stay, lead, error))
        return false;
    if (stay->placement->shape != shape)
        return error_set(error, EREMCHG, "the region has changed");
    return !lead_state(lead).pledge || error_set(error, EINPROGRESS, "a change to the region is unfinished");
}

/* The copies of the new half are in step already, so it needs no activation. */
static void serve_at_once(ClusterNode *node, const Placement *right, uint64_t session)
{
    g_autoptr(Lead) lead = lead_of(node, right->id);
    WITH_MUTEX(&lead->turn);
    if (!lead->placement && !lead->term && !lead->is_retired)
        lead_adopt(lead, right, session, true, NULL);
}

/* The sync is for the new half: its writes have their receipts in the old one, where an fsync looks. */
static bool cut(Lead *lead, uint64_t shape, const char *key, bool pinned, GError **error)
{
    ClusterNode *node = lead->node;
    uint64_t id;
    g_auto(Stay) stay = {0};
    if (!atlas_take_numbers(node->atlas, COUNTER_REGION, 1, &id, error) || !store_sync(node->store, error) ||
        !seize_finished(&stay, lead, shape, error) || !stay_take_turn(&stay, error) ||
        !lead_write(lead, &(Write){.sync = true}, error))
        return false;
    g_autoptr(Placement) left = lead_draft(lead, error);
    if (!left)
        return false;
    g_autoptr(Placement) right = placement_new(left->table, id, key, left->stop);
    right->pinned = pinned;
    right->copies = left->copies;
    right->wanted = left->wanted;
    g_free(left->stop);
    left->stop = g_strdup(key);
    left->shape++;
    g_autoptr(Edit) edit = edit_new(node->atlas);
    edit_put_region(edit, left);
    edit_put_region(edit, right);
    if (!lead_commit(lead, edit, error) || !lead_adopt(lead, left, lead->session, true, error))
        return false;
    lead->uncut_weight = 0;
    serve_at_once(node, right, lead->session);
    /* The backups cut their sheets now, or a scrub would find that they differ. One that fails is dropped. */
    lead_write(lead, &(Write){0}, NULL);
    return true;
}

static bool split(Lead *lead, const Placement *placement, SplitRule rule, bool *worked, GError **error)
{
    g_autoptr(Pin) pin = pin_new(lead->node->store);
    Records records = {pin->store, pin->snapshot, placement->table};
    CopyState state;
    if (!copy_state_in(&records, range_of(placement), &state))
        return true;
    g_auto(Cutter) cutter = cutter_start(rule, state.size);
    bool walked = sizes_feed(&records, range_of(placement), &cutter, error);
    if (!walked || !cutter.cut) {
        lead->uncut_weight = cutter.total + cutter.total / 8;
        return walked;
    }
    *worked = true;
    return cut(lead, placement->shape, cutter.cut, false, error);
}

static bool is_at_rest(const Placement *placement)
{
    return node_list_equal(&placement->copies, &placement->wanted);
}

/* Both get one version first, by which each node knows that its two copies make one. */
static bool merge(Lead *left, Lead *right, const Placement *first, const Placement *second, GError **error)
{
    g_auto(Stay) one = {0}, other = {0};
    if (!seize_finished(&one, left, first->shape, error) ||
        !seize_finished(&other, right, second->shape, error) || !stay_take_turn(&one, error) ||
        !stay_take_turn(&other, error))
        return false;
    CopyVersion shared = {MAX(left->state.version.sequence, right->state.version.sequence) + 1,
                          random_bits()};
    Write write = {.version = &shared, .sync = true};
    if (!lead_write(left, &write, error) || !lead_write(right, &write, error))
        return false;
    g_autoptr(Placement) whole = lead_draft(left, error);
    g_autoptr(Placement) gone = whole ? lead_draft(right, error) : NULL;
    if (!gone)
        return false;
    if (gone->pinned || !node_list_equal(&whole->copies, &gone->copies))
        return true;
    g_free(whole->stop);
    whole->stop = g_strdup(gone->stop);
    whole->shape++;
    g_autoptr(Edit) edit = edit_new(left->node->atlas);
    edit_put_region(edit, whole);
    edit_remove_region(edit, gone);
    lead_resign(right);
    return lead_commit(left, edit, error) && lead_adopt(left, whole, left->session, true, error);
}

static bool ask_size(ClusterNode *node, const Placement *placement, RegionSize *size)
{
    Wire__Request request = request_about(WIRE__KIND__POLL, placement);
    g_auto(Exchange) exchange = exchange_new(node->network, placement->copies.names[0], POLL_SECONDS);
    if (peer_is_shunned(node, exchange.node) || !exchange_run(&exchange, &request, NULL, NULL))
        return false;
    *size = wire_take_state(exchange.reply->state).size;
    return true;
}

/* One round over a table, or over all. */
typedef struct {
    ClusterNode *node;
    bool is_asked_for; /* a client waits for the result */
    bool worked;
    GError *first_failure;
} Resizing;

/* A small region whose neighbour has other copies moves there first. */
static bool merge_leftwards(Resizing *resizing, Lead *lead, const Placement *placement,
                            const char *left_start, uint64_t region_bytes, GError **error)
{
    ClusterNode *node = resizing->node;
    RegionSize size = lead_state(lead).size, left_size;
    g_autoptr(Placement) left = atlas_region_at(node->atlas, placement->table, left_start);
    if (placement->pinned || !split_should_merge(size, (RegionSize){0}, region_bytes) || !left ||
        strcmp(left->stop, placement->start) != 0 || !left->copies.count)
        return true;
    g_autoptr(Lead) neighbour = lead_serving(node, left->id);
    if (neighbour && node_list_equal(&left->copies, &placement->copies)) {
        if (!split_should_merge(lead_state(neighbour).size, size, region_bytes))
            return true;
        resizing->worked = true;
        return merge(neighbour, lead, left, placement, error);
    }
    gint64 now = g_get_monotonic_time();
    if (!resizing->is_asked_for && now < lead->next_merge)
        return true;
    lead->next_merge = now + MERGE_LOOK_SECONDS * G_TIME_SPAN_SECOND;
    if (!is_at_rest(left) || atlas_settings(node->atlas).paused || !ask_size(node, left, &left_size) ||
        !split_should_merge(left_size, size, region_bytes))
        return true;
    resizing->worked = true;
    return wanted_set(node, placement, left->wanted, error);
}

static bool resize(Resizing *resizing, const Placement *listed, const char *left_start, GError **error)
{
    ClusterNode *node = resizing->node;
    g_autoptr(Lead) lead = lead_serving(node, listed->id);
    g_autoptr(Schema) schema = lead ? atlas_schema(node->atlas, listed->table) : NULL;
    g_autoptr(Placement) placement = schema ? atlas_region(node->atlas, listed->id) : NULL;
    if (!placement)
        return true;
    uint64_t weight = region_size_weight(lead_state(lead).size);
    lead->uncut_weight = MIN(lead->uncut_weight, weight + weight / 8);
    lead->split_weight = MAX(schema->split.region_bytes, lead->uncut_weight);
    if (weight > schema->split.region_bytes && (weight > lead->uncut_weight || resizing->is_asked_for))
        return split(lead, placement, schema->split, &resizing->worked, error);
    return !left_start ||
           merge_leftwards(resizing, lead, placement, left_start, schema->split.region_bytes, error);
}

static bool is_passing(const GError *error)
{
    const int codes[] = {EAGAIN, EBUSY, EINPROGRESS, EREMCHG, EREMOTE, EREMOTEIO};
    for (size_t i = 0; i < G_N_ELEMENTS(codes); i++)
        if (error_code(error) == codes[i])
            return true;
    return false;
}

static void resize_round(Resizing *resizing, uint32_t table)
{
    ClusterNode *node = resizing->node;
    WITH_MUTEX(&node->resize_lock);
    g_autoptr(GPtrArray) regions = atlas_regions(node->atlas, table);
    for (size_t i = 0; i < regions->len && !node->is_stopping; i++) {
        const Placement *placement = regions->pdata[i], *left = i ? regions->pdata[i - 1] : NULL;
        g_autoptr(GError) cause = NULL;
        if (!resize(resizing, placement, left && *placement->start ? left->start : NULL, &cause) &&
            !is_passing(cause) && !resizing->first_failure)
            resizing->first_failure = g_steal_pointer(&cause);
    }
}

void resize_in_background(void *node)
{
    Resizing resizing = {.node = node};
    resize_round(&resizing, ALL_TABLES);
    if (resizing.first_failure)
        worker_report("cannot split or merge a region", resizing.first_failure);
    g_clear_error(&resizing.first_failure);
}

bool serve_resize(Inquiry *inquiry, GError **error)
{
    Resizing resizing = {.node = inquiry->node, .is_asked_for = true};
    resize_round(&resizing, inquiry->request->table);
    inquiry->reply.is_found = resizing.worked;
    return !resizing.first_failure || error_move(error, &resizing.first_failure);
}

static bool pin_start(Stay *stay, GError **error)
{
    g_autoptr(Placement) next = stay_take_turn(stay, error) ? lead_draft(stay->lead, error) : NULL;
    if (!next)
        return false;
    next->pinned = true;
    return lead_publish(stay->lead, next, error);
}

bool serve_cut(Inquiry *inquiry, GError **error)
{
    Address address;
    WITH_MUTEX(&inquiry->node->resize_lock);
    g_auto(Stay) stay = {0};
    if (!wire_take_address(inquiry->request->address, &address, error) ||
        !stay_beside(&stay, inquiry->node, inquiry->request->region, error))
        return false;
    if (!range_has(range_of(stay.placement), address.key))
        return error_set(error, EREMCHG, "the region has changed");
    g_autoptr(GError) cause = NULL;
    if (strcmp(stay.placement->start, address.key) == 0
            ? pin_start(&stay, &cause)
            : cut(stay.lead, stay.placement->shape, address.key, true, &cause))
        return true;
    if (error_code(cause) == EAGAIN || error_code(cause) == EHOSTUNREACH)
        cause->code = EREMOTE;
    return error_move(error, &cause);
}
