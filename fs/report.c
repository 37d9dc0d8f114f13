#include "fs/report.h"

#include "cluster/client.h"

#define HIDDEN "(hidden)"

static RegionMap *listable_regions(Tables *tables, Access *access, const Schema *schema, GError **error)
{
    if (!access_check(access, &(RowPath){schema->id, TABLE_COLUMN, ""}, R_OK | X_OK, error))
        return NULL;
    return tables_regions(tables, schema->id, error);
}

json_t *report_table(Tables *tables, const Caller *caller, const Schema *schema, GError **error)
{
    g_autoptr(Access) access = access_new(tables, caller);
    g_autoptr(RegionMap) map = listable_regions(tables, access, schema, error);
    if (!map)
        return NULL;
    RegionSize size = {0};
    for (size_t i = 0; i < map->count; i++)
        region_size_add(&size, map->regions[i].size);
    json_t *columns = json_array();
    bool has_ttl = schema_has_ttl(schema);
    for (size_t i = 0; i < schema->columns->len; i++) {
        const Column *column = &g_array_index(schema->columns, Column, i);
        uint64_t ttl = has_ttl ? schema_ttl(schema, column) : AGE_NEVER;
        json_array_append_new(columns, json_pack("{s:o,s:s,s:o*}", "name", json_text(column->name),
                                                 "compress", codec_name(column->codec), "ttl",
                                                 ttl == AGE_NEVER ? NULL : json_integer((json_int_t)ttl)));
    }
    return json_pack("{s:o,s:s,s:I,s:i,s:o,s:I,s:I,s:I}", "name", json_text(schema->name), "split",
                     split_policy_name(schema->split.policy), "region_size",
                     (json_int_t)schema->split.region_bytes, "keep_together",
                     (int)schema->split.keep_together, "columns", columns, "regions", (json_int_t)map->count,
                     "rows", (json_int_t)size.rows, "bytes", (json_int_t)size.bytes);
}

static bool could_list(Access *access, const Schema *schema, const char *key)
{
    g_autofree char *parent = key_parent(key);
    for (size_t i = 0; i < schema->columns->len; i++) {
        uint32_t column = g_array_index(schema->columns, Column, i).id;
        if (access_check(access, &(RowPath){schema->id, column, parent}, R_OK, NULL) &&
            access_check(access, &(RowPath){schema->id, column, key}, F_OK, NULL))
            return true;
    }
    return false;
}

static json_t *visible_bound(Access *access, const Caller *caller, const Schema *schema, const char *key)
{
    for (unsigned depth = 1; !caller_is_operator(caller) && depth <= key_depth(key); depth++) {
        g_autofree char *part = key_ancestor(key, depth);
        if (could_list(access, schema, part))
            continue;
        g_autofree char *parent = key_parent(part);
        g_autofree char *shown = key_join(parent, HIDDEN);
        return json_text(shown);
    }
    return json_text(key);
}

static json_t *nodes_of(Tables *tables, const RegionInfo *region)
{
    Cluster *cluster = tables_cluster(tables);
    if (!cluster)
        return json_pack("[s]", LOCAL_NODE);
    json_t *names = json_array();
    g_autoptr(Placement) placement = atlas_region(cluster_atlas(cluster), region->id);
    for (unsigned i = 0; placement && i < placement->copies.count; i++)
        json_array_append_new(names, json_text(placement->copies.names[i]));
    return names;
}

json_t *report_regions(Tables *tables, const Caller *caller, const Schema *schema, GError **error)
{
    g_autoptr(Access) access = access_new(tables, caller);
    g_autoptr(RegionMap) map = listable_regions(tables, access, schema, error);
    if (!map)
        return NULL;
    json_t *regions = json_array(), *start = json_string("");
    for (const RegionInfo *region = map->regions; region < map->regions + map->count; region++) {
        json_t *stop = visible_bound(access, caller, schema, region->stop);
        json_array_append_new(regions,
                              json_pack("{s:o,s:O,s:I,s:I,s:o}", "start", start, "stop", stop, "rows",
                                        (json_int_t)region->size.rows, "bytes",
                                        (json_int_t)region->size.bytes, "nodes", nodes_of(tables, region)));
        start = stop;
    }
    json_decref(start);
    return regions;
}
