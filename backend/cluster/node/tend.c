/* The round that a node makes every second, and whenever the atlas changes. */
#include "cluster/node/internal.h"

static void retire_others(ClusterNode *node)
{
    g_autoptr(GPtrArray) leads = leads_list(node);
    for (size_t i = 0; i < leads->len; i++) {
        Lead *lead = leads->pdata[i];
        g_autoptr(Placement) placement = atlas_region(node->atlas, lead->id);
        if (!placement || choose_leader(node->atlas, placement) != node->name)
            lead_retire(lead);
    }
}

static void check_backups(Lead *lead)
{
    if (pthread_mutex_trylock(&lead->turn) != 0) /* a write is under way, and does as well */
        return;
    g_autoptr(GError) error = NULL;
    gint64 now = g_get_monotonic_time();
    if (lead_is_serving(lead) && lead_needs_check(lead))
        lead_write(lead, &(Write){0}, NULL);
    if (lead_is_serving(lead) && now >= lead->next_sweep) {
        lead->next_sweep = now + G_TIME_SPAN_HOUR;
        if (!receipts_sweep(lead, &error))
            worker_report("cannot delete old receipts", error);
    }
    pthread_mutex_unlock(&lead->turn);
}

static void mend_wanted(ClusterNode *node, uint64_t region)
{
    g_autoptr(Placement) placement = atlas_region(node->atlas, region);
    if (placement)
        wanted_set(node, placement, choose_without(node->atlas, placement, NULL), NULL);
}

/* What fails here for now is tried again in the next round. */
void tend_regions(void *data)
{
    ClusterNode *node = data;
    pins_expire(node);
    retire_others(node);
    g_autoptr(GPtrArray) regions = atlas_regions(node->atlas, ALL_TABLES);
    for (size_t i = 0; i < regions->len && !node->is_stopping; i++) {
        const Placement *placement = regions->pdata[i];
        if (choose_leader(node->atlas, placement) != node->name)
            continue;
        g_autoptr(Lead) lead = lead_of(node, placement->id);
        if (lead_activate(lead, NULL)) {
            check_backups(lead);
            mend_wanted(node, lead->id);
        }
    }
}
