/* Nodes, health and regions, for people and for Prometheus. */
#include "balancer/errand.h"
#include "base/hardware.h"
#include "base/metrics.h"
#include "fs/handlers/console.h"
#include "fs/meter.h"
#include "fs/report.h"

enum { MOVES_SHOWN_MAX = 1000, REGIONS_SHOWN_MAX = 1000 };

static double number_in(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_true(value) + json_number_value(value);
}

static bool may_list(Access *access, uint32_t table)
{
    return access_check(access, &(RowPath){table, TABLE_COLUMN, ""}, R_OK | X_OK, NULL);
}

static json_t *embedded_overview(const Call *call, GError **error)
{
    Tables *tables = call->services->tables;
    g_autoptr(Access) access = access_new(tables, call->caller);
    g_autoptr(GPtrArray) schemas = tables_list(tables);
    json_int_t regions = 0, bytes = 0;
    for (size_t i = 0; i < schemas->len; i++) {
        uint32_t table = ((const Schema *)schemas->pdata[i])->id;
        g_autoptr(RegionMap) map = may_list(access, table) ? tables_regions(tables, table, NULL) : NULL;
        for (size_t k = 0; map && k < map->count; k++, regions++)
            bytes += (json_int_t)map->regions[k].size.bytes;
    }
    DiskSpace space;
    if (!tables_space(tables, &space, error))
        return NULL;
    json_int_t total = (json_int_t)space.total_bytes, free = (json_int_t)space.free_bytes;
    json_t *node =
        json_pack("{s:s, s:b, s:b, s:I, s:I, s:I, s:f, s:f, s:f, s:f, s:I, s:I, s:o}", "name", LOCAL_NODE,
                  "up", true, "draining", false, "regions", regions, "primaries", regions, "bytes", bytes,
                  "share", 1.0, "target", 1.0, "primary_share", 1.0, "primary_target", 1.0, "disk_bytes",
                  total, "free_bytes", free, "hardware", hardware_describe());
    json_t *warnings = free < total / 20 ? json_pack("[s]", "the disk is nearly full") : json_array();
    return json_pack("{s:b, s:b, s:[], s:o, s:i, s:I, s:i, s:i, s:i, s:[o], s:I, s:I, s:[]}", "is_cluster",
                     false, "healthy", true, "problems", "warnings", warnings, "copies", 1, "regions",
                     regions, "unreachable", 0, "short", 0, "moving", 0, "nodes", node, "usable_bytes", total,
                     "free_bytes", free, "moves");
}

static json_t *names_in(const NodeList *nodes)
{
    json_t *names = json_array();
    for (unsigned i = 0; i < nodes->count; i++)
        json_array_append_new(names, json_text(nodes->names[i]));
    return names;
}

/* A region is given by its place in its table, since its keys may be closed to the caller. */
static json_t *moves_under_way(const Call *call, Atlas *atlas)
{
    g_autoptr(Access) access = access_new(call->services->tables, call->caller);
    g_autoptr(GPtrArray) regions = atlas_regions(atlas, ALL_TABLES);
    json_t *moves = json_array();
    for (size_t i = 0, number = 0; i < regions->len && json_array_size(moves) < MOVES_SHOWN_MAX; i++) {
        const Placement *region = regions->pdata[i];
        number = *region->start ? number + 1 : 1;
        if (!region->copies.count || node_list_equal(&region->copies, &region->wanted))
            continue;
        g_autoptr(Schema) schema = atlas_schema(atlas, region->table);
        if (schema && may_list(access, region->table))
            json_array_append_new(moves,
                                  json_pack("{s:o, s:I, s:o, s:o}", "table", json_text(schema->name),
                                            "number", (json_int_t)number, "from", names_in(&region->copies),
                                            "to", names_in(&region->wanted)));
    }
    return moves;
}

json_t *handle_overview(Call *call, GError **error)
{
    Errand errand = {.cluster = tables_cluster(call->services->tables)};
    if (!errand.cluster)
        return embedded_overview(call, error);
    json_t *overview = errand_nodes(&errand, error);
    if (!overview)
        return NULL;
    json_object_update_new(overview, errand_health(&errand, NULL));
    json_object_set_new(overview, "is_cluster", json_true());
    json_object_set_new(overview, "moves", moves_under_way(call, cluster_atlas(errand.cluster)));
    return overview;
}

static void label_region(json_t *region, const Call *call, const Schema *schema, size_t index)
{
    json_object_set_new(region, "table", json_text(schema->name));
    json_object_set_new(region, "number", json_integer((json_int_t)index + 1));
    if (schema->id == REGISTRY_TABLE && !caller_is_operator(call->caller)) /* they would give records away */
        json_object_update_new(region, json_pack("{s:n, s:n, s:n}", "start", "stop", "rows"));
}

json_t *handle_region_map(Call *call, GError **error)
{
    Tables *tables = call->services->tables;
    size_t offset = argument_count(call, "offset", INT_MAX), total = 0;
    size_t end = offset + argument_count(call, "limit", REGIONS_SHOWN_MAX);
    g_autoptr(GPtrArray) schemas = tables_list(tables);
    g_autoptr(json_t) items = json_array();
    for (size_t i = 0; i < schemas->len; i++) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(json_t) regions = report_regions(tables, call->caller, schemas->pdata[i], &cause);
        if (!regions && error_code(cause) != EACCES && error_code(cause) != ENOENT) {
            error_move(error, &cause);
            return NULL;
        }
        for (size_t k = 0; k < json_array_size(regions); k++, total++)
            if (total >= offset && total < end) {
                label_region(json_array_get(regions, k), call, schemas->pdata[i], k);
                json_array_append(items, json_array_get(regions, k));
            }
    }
    return json_pack("{s:I, s:O}", "total", (json_int_t)total, "items", items);
}

/* Metrics */

typedef struct {
    const char *member, *name, *help;
} Gauge;

static const Gauge store_gauges[] = {
    {"healthy", "healthy", "Whether every region has all its copies, as regionfs health judges."},
    {"regions", "regions", "Regions of all tables."},
    {"moving", "regions_moving", "Regions that are being moved."},
    {"short", "regions_short", "Regions that have too few copies."},
    {"unreachable", "regions_unreachable", "Regions that have no copy on a node that is up."},
    {"usable_bytes", "usable_bytes", "What files can take in all, given the number of copies."},
    {"free_bytes", "free_bytes", "What files can still take."},
};

static const Gauge node_gauges[] = {
    {"up", "node_up", "Whether the node answers."},
    {"bytes", "node_stored_bytes", "The size of the node's copies."},
    {"free_bytes", "node_free_bytes", "Room on the node's disk."},
    {"regions", "node_regions", "Regions of which the node has a copy."},
    {"share", "node_share_ratio", "The node's share of all copies' bytes."},
    {"target", "node_target_ratio", "The share that the balancer aims at."},
    {"primary_share", "node_primary_share_ratio", "The node's share of the primaries' bytes."},
    {"primary_target", "node_primary_target_ratio", "The node's share of the capacity."},
};

static void put_node_gauge(GString *out, const Gauge *gauge, const json_t *nodes)
{
    metrics_put_heading(out, gauge->name, "gauge", gauge->help);
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        g_autofree char *name = json_dumps(json_object_get(node, "name"), JSON_ENCODE_ANY);
        g_autofree char *labels = g_strconcat("node=", name, NULL);
        metrics_put_sample(out, gauge->name, labels, number_in(node, gauge->member));
    }
}

json_t *handle_metrics(Call *call, GError **error)
{
    if (!caller_is_operator(call->caller)) {
        error_set(error, EACCES, "only root and the user who mounted the store may read its metrics");
        return NULL;
    }
    g_autoptr(json_t) overview = handle_overview(call, error);
    if (!overview)
        return NULL;
    g_autoptr(GString) out = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(store_gauges); i++)
        metrics_put_single(out, store_gauges[i].name, store_gauges[i].help,
                           number_in(overview, store_gauges[i].member));
    for (size_t i = 0; i < G_N_ELEMENTS(node_gauges); i++)
        put_node_gauge(out, &node_gauges[i], json_object_get(overview, "nodes"));
    metrics_put_single(out, "region_splits_total", "Regions split.", (double)tally_read(TALLY_SPLITS));
    metrics_put_single(out, "region_merges_total", "Regions merged.", (double)tally_read(TALLY_MERGES));
    metrics_put_single(out, "region_moves_total", "Moves begun, to balance, drain or repair.",
                       (double)tally_read(TALLY_MOVES));
    meter_put_metrics(out);
    return json_pack("{s:O, s:s}", "healthy", json_object_get(overview, "healthy"), "text", out->str);
}
