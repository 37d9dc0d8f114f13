/* Becoming a region's primary. Raising the epoch shuts out the one before: a backup that has answered a poll
 * of the new epoch takes no write of the old. The copies that win the election go on, and the rest leave. */
#include "cluster/node/election.h"
#include "cluster/node/internal.h"

/* After a power cut, a node that starts late may have the latest writes. */
enum { GRACE_SECONDS = 15 };

static bool poll_copies(Lead *lead, const Placement *placement, const NodeList *nodes, Vote *votes,
                        GError **error)
{
    Wire__Request request = request_about(WIRE__KIND__POLL, placement);
    g_auto(Round) round = {0};
    round_send(&round, lead->node, nodes, &request, NULL, POLL_SECONDS);
    round_receive(&round, lead->node);
    for (unsigned i = 1; i < nodes->count; i++) {
        const Wire__Reply *reply = round_reply(&round, nodes->names[i]);
        votes[i] = reply ? (Vote){true, reply->is_confirmed, reply->is_suspect, wire_take_state(reply->state)}
                         : (Vote){.state.is_partial = true};
    }
    g_auto(Grip) grip = {0};
    if (!grip_take(&grip, lead->node->copies, lead->id, error))
        return false;
    votes[0] = (Vote){true, grip.copy->is_confirmed, grip.copy->is_suspect, grip.copy->state};
    return true;
}

static NodeList those_at(CopyVersion version, const NodeList *nodes, const Vote *votes)
{
    NodeList equal = {0};
    for (unsigned i = 0; i < nodes->count; i++)
        if (vote_is_for(&votes[i], version))
            node_list_add(&equal, nodes->names[i]);
    return equal;
}

/* A region without copies starts empty, even where a node has some of it from before its copies were lost. */
static bool start_empty(Lead *lead, const Placement *placement, GError **error)
{
    g_auto(Grip) grip = {0};
    if (!grip_take(&grip, lead->node->copies, lead->id, error))
        return false;
    if (grip.placement->epoch != placement->epoch)
        return error_set(error, EREMOTE, "another node has taken the region over");
    bool is_empty = !grip.copy->state.is_partial && !grip.copy->state.version.sequence;
    if (!is_empty && (!grip_erase(&grip, error) || !grip_commit(&grip, NULL, &(CopyState){0}, false, error)))
        return false;
    grip.copy->is_confirmed = true;
    return true;
}

/* If this fails, so will the next activation, and then it is done again. */
static void leave_to_another(ClusterNode *node, const Placement *placement)
{
    NodeList wanted = choose_without(node->atlas, placement, node->name);
    if (wanted.count > 1 && wanted.names[0] == node->name)
        node_list_lead(&wanted, wanted.names[1]);
    wanted_set(node, placement, wanted, NULL);
}

static bool choose_first_copies(Lead *lead, const Placement *placement, NodeList *copies, GError **error)
{
    NodeList nodes = placement->wanted;
    node_list_lead(&nodes, lead->node->name);
    Vote votes[G_N_ELEMENTS(nodes.names)];
    g_autoptr(GError) cause = NULL;
    if (!start_empty(lead, placement, &cause)) {
        if (error_code(cause) == EIO || error_code(cause) == ENOSPC)
            leave_to_another(lead->node, placement);
        return error_move(error, &cause);
    }
    if (!poll_copies(lead, placement, &nodes, votes, error))
        return false;
    *copies = those_at((CopyVersion){0}, &nodes, votes);
    return true;
}

static bool claim(Lead *lead, const Placement *placement, uint64_t session, GError **error)
{
    ClusterNode *node = lead->node;
    g_autoptr(Placement) next = placement_copy(placement);
    g_autoptr(Edit) edit = edit_new(node->atlas);
    if (!placement->copies.count && !choose_first_copies(lead, placement, &next->copies, error))
        return false;
    if (placement->copies.count && placement->copies.names[0] != node->name)
        edit_require_incarnation(edit, placement->copies.names[0], 0);
    edit_require_incarnation(edit, node->name, session);
    node_list_lead(&next->copies, node->name);
    next->epoch++;
    edit_put_region(edit, next);
    return lead_commit(lead, edit, error) && lead_adopt(lead, next, session, false, error);
}

static bool choose_survivors(Lead *lead, NodeList *survivors, GError **error)
{
    const NodeList *nodes = &lead->placement->copies;
    Vote votes[G_N_ELEMENTS(nodes->names)];
    if (!poll_copies(lead, lead->placement, nodes, votes, error))
        return false;
    bool is_early = g_get_monotonic_time() < lead->node->started + GRACE_SECONDS * G_TIME_SPAN_SECOND;
    const Vote *best = election_winner(votes, nodes->count, is_early);
    if (!best)
        return error_set(error, EREMOTE, "it is waiting for the region's other copies");
    *survivors = those_at(best->state.version, nodes, votes);
    node_list_lead(survivors, nodes->names[best - votes]);
    return true;
}

static bool activate(Lead *lead, GError **error)
{
    ClusterNode *node = lead->node;
    uint64_t session = session_number(node->network->session);
    g_autoptr(Placement) placement = atlas_region(node->atlas, lead->id);
    if (!placement)
        return error_set(error, EREMCHG, "the region has changed");
    if (!session)
        return error_set(error, EREMOTE, "it has lost touch with etcd");
    if (lead->is_retired || node->is_stopping || choose_leader(node->atlas, placement) != node->name)
        return error_set(error, EREMOTE, "it is not the region's primary");
    if (!lead->placement || lead->placement->epoch != placement->epoch || lead->session != session) {
        lead_resign(lead);
        if (!claim(lead, placement, session, error))
            return false;
    }
    NodeList survivors;
    if (!choose_survivors(lead, &survivors, error) ||
        (!node_list_equal(&survivors, &lead->placement->copies) && !lead_set_copies(lead, survivors, error)))
        return false;
    if (survivors.names[0] != node->name) {
        lead_resign(lead);
        return error_set(error, EREMOTE, "node %s has a better copy", survivors.names[0]);
    }
    return lead_write(lead, &(Write){0}, error) && lead_adopt(lead, lead->placement, session, true, error);
}

bool lead_activate(Lead *lead, GError **error)
{
    if (lead_is_serving(lead))
        return true;
    WITH_MUTEX(&lead->turn);
    if (lead_is_serving(lead))
        return true;
    g_autoptr(GError) cause = NULL;
    if (!activate(lead, &cause))
        return error_set(error, error_code(cause) == EREMCHG ? EREMCHG : EREMOTE, "%s", cause->message);
    lead->split_weight = 0;
    node_wake(lead->node, WORK_REPAIR);
    node_wake(lead->node, WORK_MOVE);
    return true;
}
