/* What a node says of its disk and of its copies' sizes. */
#include "cluster/node/internal.h"

#include "base/hardware.h"
#include "region/sizes.h"

bool serve_space(Inquiry *inquiry, GError **error)
{
    DiskSpace space;
    if (!store_space(inquiry->node->store, &space, error))
        return false;
    inquiry->reply.total_bytes = space.total_bytes;
    inquiry->reply.free_bytes = space.free_bytes;
    return true;
}

static bool add_bytes(Sight *sight, void *sum, G_GNUC_UNUSED GError **error)
{
    RegionSize size;
    if (sight->value && size_of_record(&sight->address, slice_of_bytes(sight->value), &size, NULL))
        *(uint64_t *)sum += size.bytes;
    return true;
}

static bool report_region(Inquiry *inquiry, uint64_t region, GError **error)
{
    const Wire__Request *request = inquiry->request;
    g_auto(Grip) grip = {0};
    if (!grip_take(&grip, inquiry->node->copies, region, NULL) || grip.copy->state.is_partial)
        return true;
    g_autoptr(Placement) placement = placement_ref(grip.placement);
    Wire__RegionReport report = WIRE__REGION_REPORT__INIT;
    report.region = region;
    report.shape = placement->shape;
    report.state = wire_state(&inquiry->draft, &grip.copy->state);
    grip_release(&grip);
    g_autoptr(Lead) lead = lead_serving(inquiry->node, region);
    report.is_stuck = lead && lead->is_stuck && !node_list_equal(&placement->copies, &placement->wanted);
    Audit count = {SPACE_ENTRY, request->column, false, add_bytes, &report.column_bytes};
    if (request->column != ALL_COLUMNS && placement->table == request->table &&
        choose_leader(inquiry->node->atlas, placement) == inquiry->node->name &&
        !records_walk(&(Records){inquiry->node->store, NULL, placement->table}, range_of(placement), &count,
                      error))
        return false;
    return inquiry_add(inquiry, draft_copy(&inquiry->draft, &report, sizeof report), error);
}

bool serve_report(Inquiry *inquiry, GError **error)
{
    g_autoptr(GPtrArray) regions = atlas_regions(inquiry->node->atlas, ALL_TABLES);
    for (size_t i = 0; i < regions->len; i++) {
        const Placement *placement = regions->pdata[i];
        if (node_list_has(&placement->copies, inquiry->node->name) &&
            !report_region(inquiry, placement->id, error))
            return false;
    }
    g_autoptr(json_t) hardware = hardware_describe();
    g_autofree char *text = json_dumps(hardware, JSON_COMPACT);
    inquiry->reply.hardware = draft_string(&inquiry->draft, text);
    return serve_space(inquiry, error);
}
