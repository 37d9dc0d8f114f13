#include "balancer/await.h"

#include "cluster/choice.h"

enum { POLL_MILLISECONDS = 100, BLOCKED_SECONDS = 3 * LEASE_SECONDS };

typedef struct {
    size_t moving, blocked, stranded;
    const char *down; /* a node that a blocked region needs */
} Tally;

static const char *first_down(Atlas *atlas, const char *const *names, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        g_autoptr(Member) member = atlas_member(atlas, names[i]);
        if (!member || !member->incarnation)
            return names[i];
    }
    return NULL;
}

static bool has_nowhere_to_go(Atlas *atlas, const Placement *region, const char *draining)
{
    if (!node_list_has(&region->wanted, draining))
        return false;
    NodeList mended = choose_without(atlas, region, draining);
    return node_list_has(&mended, draining);
}

static Tally count_regions(Atlas *atlas, uint32_t table, const char *draining)
{
    Tally tally = {0};
    g_autoptr(GPtrArray) regions = atlas_regions(atlas, table);
    for (size_t i = 0; i < regions->len; i++) {
        const Placement *region = regions->pdata[i];
        const NodeList *copies = &region->copies, *wanted = &region->wanted;
        bool is_left = draining && placement_involves(region, draining);
        if (!is_left && (draining || node_list_equal(copies, wanted)))
            continue;
        const char *down = first_down(atlas, copies->names, MIN(copies->count, 1));
        if (down || (down = first_down(atlas, wanted->names, wanted->count))) {
            tally.blocked++;
            tally.down = down;
        } else if (draining && has_nowhere_to_go(atlas, region, draining)) {
            tally.stranded++;
        } else {
            tally.moving++;
        }
    }
    return tally;
}

static bool check_still_wanted(Atlas *atlas, const char *draining, GError **error)
{
    if (!draining)
        return !atlas_settings(atlas).paused ||
               error_set(error, ECANCELED, "balancing was paused; the moves go on when it is resumed");
    g_autoptr(Member) member = atlas_member(atlas, draining);
    return (member && member->draining) ||
           error_set(error, ECANCELED, "the drain of %s was undone", draining);
}

/* Without etcd the map stands still, and so would the count. */
static bool check_etcd(const Errand *errand, GError **error)
{
    if (session_number(cluster_session(errand->cluster)) ||
        atlas_catch_up(cluster_atlas(errand->cluster), error))
        return true;
    g_prefix_error(error, "the moves go on once etcd answers: ");
    return false;
}

static bool check_some_can_move(const Errand *errand, uint32_t table, size_t moving, GError **error)
{
    g_autoptr(Census) census = cluster_census(errand->cluster, ALL_TABLES, ALL_COLUMNS);
    return census_check_stuck(census, table, moving, error);
}

bool await_moves(const Errand *errand, uint32_t table, const char *draining, GError **error)
{
    Atlas *atlas = cluster_atlas(errand->cluster);
    Tally tally = {0};
    int64_t counted = -1;
    gint64 asked_at = g_get_monotonic_time();
    for (gint64 moving_at = g_get_monotonic_time();; g_usleep(POLL_MILLISECONDS * G_TIME_SPAN_MILLISECOND)) {
        if (counted != atlas_revision(atlas)) {
            counted = atlas_revision(atlas);
            tally = count_regions(atlas, table, draining);
        }
        if (tally.moving + tally.blocked == 0)
            return !tally.stranded ||
                   error_set(
                       error, ENOSPC,
                       "%zu copies on %s have nowhere to go, since the other nodes are too few, down or "
                       "draining; add a node, or end a drain with --undo",
                       tally.stranded, draining);
        if (tally.moving)
            moving_at = g_get_monotonic_time();
        if (g_get_monotonic_time() - moving_at > BLOCKED_SECONDS * G_TIME_SPAN_SECOND)
            return error_set(error, EHOSTDOWN, "%zu regions cannot move while node %s is down", tally.blocked,
                             tally.down);
        if (g_get_monotonic_time() - asked_at > BLOCKED_SECONDS * G_TIME_SPAN_SECOND) {
            if (tally.moving && !check_some_can_move(errand, table, tally.moving, error))
                return false;
            asked_at = g_get_monotonic_time();
        }
        g_autofree char *text =
            g_strdup_printf("%zu regions to go", tally.moving + tally.blocked + tally.stranded);
        if (!check_etcd(errand, error) || !check_still_wanted(atlas, draining, error) ||
            !errand->progress(errand->data, text, error))
            return false;
    }
}
