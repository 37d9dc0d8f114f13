#include "cluster/choice.h"

#include "base/hash.h"

#include <math.h>
#include <string.h>

const char *choose_leader(Atlas *atlas, const Placement *placement)
{
    const NodeList *list = placement->copies.count ? &placement->copies : &placement->wanted;
    for (unsigned i = 0; i < list->count; i++) {
        g_autoptr(Member) member = atlas_member(atlas, list->names[i]);
        if (member && member->incarnation)
            return member->name;
    }
    /* A region that was never served has nothing to lose, so it need not wait for anyone. */
    g_autoptr(GPtrArray) members = placement->copies.count ? NULL : atlas_members(atlas);
    for (size_t i = 0; members && i < members->len; i++)
        if (((const Member *)members->pdata[i])->incarnation)
            return ((const Member *)members->pdata[i])->name;
    return NULL;
}

const Member *members_find(const GPtrArray *members, const char *name)
{
    for (size_t i = 0; i < members->len; i++)
        if (((const Member *)members->pdata[i])->name == name)
            return members->pdata[i];
    return NULL;
}

/* Weighted rendezvous hashing: the highest score wins, with a chance in proportion to capacity. */
static double score_of(const Member *member, const Placement *placement)
{
    if (node_list_has(&placement->copies, member->name))
        return INFINITY;
    uint64_t hash = hash_bytes(slice_of(member->name, strlen(member->name)), placement->id);
    return -member->cpus * member->mips / log(ldexp((double)(hash >> 12) + 0.5, -52));
}

static const char *choose_another(const Placement *placement, const GPtrArray *members, const NodeList *taken,
                                  const char *unfit)
{
    const Member *best = NULL;
    for (size_t i = 0; i < members->len; i++) {
        const Member *member = members->pdata[i];
        if (member->incarnation && !member->draining && member->name != unfit &&
            !node_list_has(taken, member->name) &&
            (!best || score_of(member, placement) > score_of(best, placement)))
            best = member;
    }
    return best ? best->name : NULL;
}

static bool should_leave(const Member *member, const Settings *settings, const char *unfit)
{
    gint64 patience = settings->repair_after_seconds * G_TIME_SPAN_SECOND;
    return member->draining || member->name == unfit ||
           (!member->incarnation && g_get_monotonic_time() - member->down_since >= patience);
}

/* The last of those that are least use. */
static const char *choose_surplus(const Placement *placement, const GPtrArray *members, const NodeList *list)
{
    const char *worst = NULL;
    int worst_rank = G_MAXINT;
    for (unsigned i = 0; i < list->count; i++) {
        const Member *member = members_find(members, list->names[i]);
        int rank = 4 * !member->draining + 2 * (member->incarnation != 0) +
                   node_list_has(&placement->copies, member->name);
        if (rank <= worst_rank) {
            worst = member->name;
            worst_rank = rank;
        }
    }
    return worst;
}

NodeList choose_wanted(const Placement *placement, const GPtrArray *members, const Settings *settings,
                       const char *unfit)
{
    NodeList wanted = {0};
    for (unsigned i = 0; i < placement->wanted.count; i++)
        if (members_find(members, placement->wanted.names[i]))
            node_list_add(&wanted, placement->wanted.names[i]);
    while (wanted.count > settings->copies)
        node_list_remove(&wanted, choose_surplus(placement, members, &wanted));
    for (const char *name;
         wanted.count < settings->copies && (name = choose_another(placement, members, &wanted, unfit));)
        node_list_add(&wanted, name);
    for (unsigned i = 0; i < wanted.count; i++) {
        const char *name = should_leave(members_find(members, wanted.names[i]), settings, unfit)
                               ? choose_another(placement, members, &wanted, unfit)
                               : NULL;
        if (name)
            wanted.names[i] = name;
    }
    return wanted;
}

NodeList choose_without(Atlas *atlas, const Placement *placement, const char *unfit)
{
    /* The members are read after the placement, so they have every node that it wants. */
    g_autoptr(GPtrArray) members = atlas_members(atlas);
    Settings settings = atlas_settings(atlas);
    return choose_wanted(placement, members, &settings, unfit);
}
