#include "balancer/chart.h"
#include "balancer/errand.h"

typedef struct {
    json_int_t regions, bytes, primaries, primary_bytes;
    double capacity; /* 0 unless it receives */
} Load;

static void add_copy(Load *load, bool is_primary, uint64_t bytes)
{
    load->regions++;
    load->bytes += (json_int_t)bytes;
    load->primaries += is_primary;
    load->primary_bytes += is_primary ? (json_int_t)bytes : 0;
}

static Load *weigh(const Chart *chart, Load *total)
{
    const Census *census = chart->census;
    Load *loads = g_new0(Load, census->nodes->len);
    for (size_t i = 0; i < census->regions->len; i++) {
        const RegionReport *region = &g_array_index(census->regions, RegionReport, i);
        for (unsigned slot = 0; slot < region->placement->copies.count; slot++) {
            int node = chart_find(chart, region->placement->copies.names[slot]);
            if (node < 0)
                continue;
            add_copy(&loads[node], slot == 0, region->size.bytes);
            add_copy(total, slot == 0, region->size.bytes);
        }
    }
    for (size_t i = 0; i < census->nodes->len; i++)
        if (chart->nodes[i].up && !chart->nodes[i].draining)
            total->capacity += loads[i].capacity = chart->nodes[i].capacity;
    return loads;
}

static double part_of(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static json_t *describe(const NodeReport *node, Load load, Load total, double target)
{
    const Member *member = node->member;
    double by_capacity = part_of(load.capacity, total.capacity);
    return json_pack(
        "{s:o, s:b, s:f, s:f, s:o, s:I, s:f, s:f, s:I, s:I, s:I, s:f, s:f, s:I, s:I, s:b, s:o, s:o?}", "name",
        json_text(member->name), "up", member->incarnation && node->answered, "cpus", member->cpus, "mips",
        member->mips, "mips_source", json_text(member->mips_source), "bytes", load.bytes, "share",
        part_of(load.bytes, total.bytes), "target", total.bytes ? target : by_capacity, "regions",
        load.regions, "primaries", load.primaries, "primary_bytes", load.primary_bytes, "primary_share",
        part_of(load.primary_bytes, total.primary_bytes), "primary_target", by_capacity, "disk_bytes",
        (json_int_t)node->space.total_bytes, "free_bytes", (json_int_t)node->space.free_bytes, "draining",
        member->draining, "address", json_text(member->address), "hardware",
        node->hardware ? json_loads(node->hardware, 0, NULL) : NULL);
}

json_t *errand_nodes(const Errand *errand, GError **error)
{
    g_autoptr(Chart) chart = chart_new(errand->cluster, EVERYTHING);
    PlanCluster cluster = chart_cluster(chart);
    g_autofree double *targets = NULL;
    if (cluster.node_count > 0 && !(targets = plan_targets(&cluster, error)))
        return NULL;
    Load total = {0};
    g_autofree Load *loads = weigh(chart, &total);
    json_t *nodes = json_array();
    for (size_t i = 0; i < cluster.node_count; i++)
        json_array_append_new(nodes, describe(chart_node(chart, i), loads[i], total, targets[i]));
    const Census *census = chart->census;
    return json_pack("{s:o, s:i, s:I, s:I}", "nodes", nodes, "copies", census->settings.copies,
                     "usable_bytes", (json_int_t)census->usable.total_bytes, "free_bytes",
                     (json_int_t)census->usable.free_bytes);
}
