/* Making a region's copies what Placement.wanted says: first add, then hand over, and only then remove. */
#include "cluster/node/internal.h"

#include <inttypes.h>

enum { RETRY_MS = 1000, RETRY_AFTER_REFUSAL_MS = 10000 };

bool wanted_set(ClusterNode *node, const Placement *placement, NodeList wanted, GError **error)
{
    if (!wanted.count || node_list_equal(&wanted, &placement->wanted))
        return true;
    g_autoptr(Placement) next = placement_copy(placement);
    next->wanted = wanted;
    g_autoptr(Edit) edit = edit_new(node->atlas);
    edit_put_region(edit, next);
    return edit_commit(edit, error);
}

static bool check_successor(Lead *lead, const char *successor, GError **error)
{
    Wire__Request request = request_about(WIRE__KIND__POLL, lead->placement);
    g_auto(Round) round = {0};
    round_send(&round, lead->node, &(NodeList){1, {successor}}, &request, NULL, POLL_SECONDS);
    round_receive(&round, lead->node);
    const Wire__Reply *reply = round_reply(&round, successor);
    CopyState state = wire_take_state(reply ? reply->state : NULL);
    if (reply && !reply->is_suspect && !state.is_partial && version_equal(state.version, lead->state.version))
        return true;
    return (!reply || lead_write(lead, &(Write){0}, error)) &&
           error_set(error, EREMOTE, "node %s cannot take the region over", successor);
}

/* It stops serving before etcd says so, which is why the successor need not wait for its lease to end. */
bool lead_hand_over(Lead *lead, const char *successor, GError **error)
{
    g_auto(Stay) stay = {0};
    if (!stay_seize(&stay, lead, error) || !stay_take_turn(&stay, error))
        return false;
    NodeList copies = lead->placement->copies;
    if (!node_list_has(&copies, successor))
        return error_set(error, EREMOTE, "node %s has no copy", successor);
    if (!check_successor(lead, successor, error))
        return false;
    node_list_lead(&copies, successor);
    bool handed = lead_set_copies(lead, copies, error);
    lead_resign(lead);
    return handed;
}

/* The copies that stay must have everything on their disks before the others erase theirs. */
static bool drop_surplus(Lead *lead, GError **error)
{
    g_auto(Stay) stay = {0};
    if (!stay_seize(&stay, lead, error) || !stay_take_turn(&stay, error) ||
        !lead_write(lead, &(Write){.sync = true}, error))
        return false;
    g_autoptr(Placement) next = lead_draft(lead, error);
    if (!next)
        return false;
    for (unsigned i = 0; i < next->wanted.count; i++)
        if (!node_list_has(&next->copies, next->wanted.names[i]))
            return true;
    next->copies = next->wanted;
    return next->copies.names[0] != lead->node->name || lead_publish(lead, next, error);
}

static bool is_reachable(ClusterNode *node, const char *name)
{
    return network_is_up(node->network, name) && !peer_is_shunned(node, name);
}

/* Each failure starts the search further on, so that one bad node keeps no other waiting. */
static const char *find_missing(const Lead *lead, const Placement *placement)
{
    ClusterNode *node = lead->node;
    unsigned first = lead->failed_joins;
    for (unsigned i = 0; i < placement->wanted.count; i++) {
        const char *name = placement->wanted.names[(first + i) % placement->wanted.count];
        if (!node_list_has(&placement->copies, name) && is_reachable(node, name))
            return name;
    }
    return NULL;
}

bool is_short_of_copies(ClusterNode *node, const Placement *placement)
{
    unsigned lasting = 0;
    for (unsigned i = 0; i < placement->copies.count; i++) {
        g_autoptr(Member) member = atlas_member(node->atlas, placement->copies.names[i]);
        lasting += member && member->incarnation && !member->draining;
    }
    return lasting < placement->wanted.count;
}

static void add_copy(Lead *lead, const char *target)
{
    ClusterNode *node = lead->node;
    g_autoptr(GError) cause = NULL;
    gint64 began = g_get_monotonic_time();
    if (began < lead->next_join)
        return;
    int code = transfer_run(lead, target, &cause) ? 0 : error_code(cause);
    lead->is_stuck = code == EIO;
    if (!code)
        return;
    bool is_refused = code == ENODEV || code == EIO;
    lead->failed_joins++;
    lead->next_join =
        g_get_monotonic_time() + (is_refused ? RETRY_AFTER_REFUSAL_MS : RETRY_MS) * G_TIME_SPAN_MILLISECOND;
    if (code == EHOSTUNREACH && g_get_monotonic_time() > began + POLL_SECONDS * G_TIME_SPAN_SECOND &&
        network_is_up(node->network, target))
        peer_shun(node, target);
    if (!is_refused)
        return;
    g_warning("cannot copy region %" PRIu64 " to node %s: %s", lead->id, target, cause->message);
    g_autoptr(Placement) placement = atlas_region(node->atlas, lead->id);
    if (placement && code == ENODEV) /* if this fails, so will the next try, and then it is done again */
        wanted_set(node, placement, choose_without(node->atlas, placement, target), NULL);
}

static bool has_all_wanted(ClusterNode *node, const Placement *placement)
{
    for (unsigned i = 0; i < placement->wanted.count; i++)
        if (!node_list_has(&placement->copies, placement->wanted.names[i]) ||
            !is_reachable(node, placement->wanted.names[i]))
            return false;
    return true;
}

/* What fails here for now is tried again in the next pass. */
static void converge(Lead *lead, bool is_repair)
{
    ClusterNode *node = lead->node;
    g_autoptr(Placement) placement = atlas_region(node->atlas, lead->id);
    if (!placement || !placement->wanted.count || node_list_equal(&placement->copies, &placement->wanted) ||
        !lead_is_serving(lead))
        return;
    bool is_paused = atlas_settings(node->atlas).paused;
    const char *missing = find_missing(lead, placement), *first = placement->wanted.names[0];
    if (missing) {
        if (is_repair == is_short_of_copies(node, placement) && (is_repair || !is_paused))
            add_copy(lead, missing);
    } else if (is_repair && first != node->name) {
        if (node_list_has(&placement->copies, first) && is_reachable(node, first) &&
            !(is_paused && node_list_has(&placement->wanted, node->name)))
            lead_hand_over(lead, first, NULL);
    } else if (is_repair && has_all_wanted(node, placement)) {
        drop_surplus(lead, NULL);
    }
}

static void converge_all(ClusterNode *node, bool is_repair)
{
    g_autoptr(GPtrArray) leads = leads_list(node);
    for (size_t i = 0; i < leads->len && !node->is_stopping; i++)
        converge(leads->pdata[i], is_repair);
}

void converge_repairs(void *node)
{
    converge_all(node, true);
}

void converge_moves(void *node)
{
    converge_all(node, false);
}
