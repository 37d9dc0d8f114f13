/* A write goes to the primary's store, then to all backups at once. It is acknowledged only when every node
 * in Placement.copies has it, so any one of them can take over. */
#include "cluster/node/internal.h"

#include "base/random.h"

#include "region/lower.h"

#include <inttypes.h>

static bool has_followed(const Lead *lead, uint64_t incarnation)
{
    for (size_t i = 0; i < G_N_ELEMENTS(lead->followers); i++)
        if (lead->followers[i] == incarnation)
            return true;
    return false;
}

/* A backup that is merely down stays until a write needs it: it may be back before then. */
bool lead_needs_check(Lead *lead)
{
    const NodeList *copies = &lead->placement->copies;
    for (unsigned i = 1; i < copies->count; i++) {
        g_autoptr(Member) member = atlas_member(lead->node->atlas, copies->names[i]);
        if (peer_is_shunned(lead->node, copies->names[i]) ||
            (member && member->incarnation && !has_followed(lead, member->incarnation)))
            return true;
    }
    return false;
}

void lead_distrust(Lead *lead, GError **error)
{
    bool has_successor = false;
    for (unsigned i = 1; lead->is_serving && i < lead->placement->copies.count; i++)
        has_successor |= network_is_up(lead->node->network, lead->placement->copies.names[i]);
    g_auto(Grip) grip = {0};
    if (error_code(*error) != EIO || !has_successor || !grip_take(&grip, lead->node->copies, lead->id, NULL))
        return;
    g_warning("leaving region %" PRIu64 " to its other copies: %s", lead->id, (*error)->message);
    grip.copy->is_suspect = true;
    lead_resign(lead);
    (*error)->code = EREMOTE;
}

/* Leaves in `write` the batch as it was committed, which `lowered` owns. */
static bool commit_here(Lead *lead, Write *write, Lowered *lowered, CopyState *before, CopyState *after,
                        GError **error)
{
    g_auto(Grip) grip = {0};
    if (!grip_take(&grip, lead->node->copies, lead->id, error))
        return false;
    if (grip.placement->epoch != lead->placement->epoch) {
        lead_resign(lead);
        return error_set(error, EREMOTE, "another node has taken the region over");
    }
    *before = *after = grip.copy->state;
    grip.copy->is_confirmed = true;
    if (!write->batch && !write->pledge && !write->version)
        return true;
    CopyVersion next = {before->version.sequence + 1, random_bits()};
    after->version = write->version ? *write->version : next;
    after->pledge = write->pledge ? *write->pledge : before->pledge;
    if (write->batch && !batch_lower(&grip.records, write->batch, lowered, error))
        return false;
    write->batch = lowered->batch;
    if (!grip_commit(&grip, write->batch, after, true, error))
        return false;
    if (lead->changed && write->batch)
        transfer_note(lead->changed, lead->placement->table, write->batch);
    WITH_MUTEX(&lead->lock);
    lead->state = *after;
    return true;
}

static bool keep_followers(Lead *lead, const Round *round, GError **error)
{
    NodeList kept = lead->placement->copies;
    for (unsigned i = kept.count - 1; i > 0; i--)
        if (!round_reply(round, kept.names[i]))
            node_list_remove(&kept, kept.names[i]);
    return kept.count == lead->placement->copies.count || lead_set_copies(lead, kept, error);
}

static bool replicate(Lead *lead, const Write *write, const CopyState *before, const CopyState *after,
                      GError **error)
{
    ClusterNode *node = lead->node;
    g_auto(Draft) draft = {0};
    g_auto(Round) round = {0};
    if (lead->placement->copies.count > 1) {
        Wire__Request request = request_about(WIRE__KIND__FOLLOW, lead->placement);
        if (write->batch)
            wire_put_batch(&draft, &(Batch){.mutations = write->batch->mutations}, &request);
        request.before = wire_state(&draft, before);
        request.after = wire_state(&draft, after);
        request.sync = write->sync;
        round_send(&round, node, &lead->placement->copies, &request, &draft,
                   write->sync ? PEER_SYNC_SECONDS : PEER_SECONDS);
    }
    g_autoptr(GError) unsynced = NULL, cause = NULL;
    bool synced = !write->sync || store_sync(node->store, &unsynced);
    round_receive(&round, node);
    if (!keep_followers(lead, &round, &cause))
        return error_set(error, EREMOTEIO, "%s", cause->message);
    for (unsigned i = 0; i < G_N_ELEMENTS(lead->followers); i++)
        lead->followers[i] = i < round.count && round.exchanges[i].reply ? round.exchanges[i].incarnation : 0;
    if (synced)
        return true;
    lead_distrust(lead, &unsynced);
    return error_set(error, lead->is_serving ? error_code(unsynced) : EREMOTEIO, "%s", unsynced->message);
}

static bool write_everywhere(Lead *lead, Write write, GError **error)
{
    g_auto(Lowered) lowered = {0};
    CopyState before, after;
    g_autoptr(GError) cause = NULL;
    if (!commit_here(lead, &write, &lowered, &before, &after, &cause)) {
        lead_distrust(lead, &cause);
        return error_move(error, &cause);
    }
    if (region_size_weight(after.size) > lead->split_weight && write.batch) {
        lead->split_weight = UINT64_MAX;
        node_wake(lead->node, WORK_RESIZE);
    }
    return replicate(lead, &write, &before, &after, error);
}

static const char *find_full_backup(const Lead *lead, const Batch *batch)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < batch->mutations->len; i++)
        bytes += g_array_index(batch->mutations, Mutation, i).bytes.size;
    for (unsigned i = 1; i < lead->placement->copies.count; i++)
        if (peer_free_bytes(lead->node, lead->placement->copies.names[i]) <= bytes)
            return lead->placement->copies.names[i];
    return NULL;
}

/* Backups take every write, out of their reserve if need be. So a full one must stop the write here. */
bool lead_write(Lead *lead, const Write *write, GError **error)
{
    if (write->batch && !write->batch->use_reserve && find_full_backup(lead, write->batch)) {
        if (!write_everywhere(lead, (Write){0}, error))
            return false;
        const char *full = find_full_backup(lead, write->batch);
        if (full)
            return error_set(error, ENOSPC, "the disk of node %s is full", full);
    }
    return write_everywhere(lead, *write, error);
}
