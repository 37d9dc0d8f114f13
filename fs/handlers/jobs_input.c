#include "fs/handlers/jobs_input.h"

#include "base/error.h"
#include "cluster/client.h"
#include "fs/jobs.h"

#include <inttypes.h>
#include <sys/stat.h>

static bool path_in(const Call *call, const char *member, char **text, RowPath *path, GError **error)
{
    *text = json_exact_get(json_object_get(call->request, member));
    return row_path_parse(call->services->tables, *text ? *text : "", path, error) &&
           (path->column != TABLE_COLUMN || error_set(error, EINVAL, "a job reads from a column"));
}

json_t *handle_job_read(Call *call, GError **error)
{
    Tables *tables = call->services->tables;
    g_autoptr(Access) access = access_new(tables, call->caller);
    g_autofree char *text = NULL;
    RowPath path;
    if (!path_in(call, "path", &text, &path, error) || !access_check(access, &path, R_OK, error))
        return NULL;
    g_autoptr(Entry) entry = row_get(tables, &(RowRef){.path = path}, error);
    if (!entry || !(S_ISREG(entry->mode) || error_set(error, EINVAL, "it is not a file")))
        return NULL;
    uint64_t offset = MAX(json_integer_value(json_object_get(call->request, "offset")), 0);
    size_t size = CLAMP(json_integer_value(json_object_get(call->request, "size")), 0, JOB_READ_BYTES_MAX);
    g_autofree char *memory = g_malloc(size + DISK_BLOCK_BYTES);
    char *bytes = memory + -(uintptr_t)memory % DISK_BLOCK_BYTES; /* so that the disk can fill it */
    uint64_t remote_before = cluster_bytes_read_remotely();
    ssize_t count = row_read(tables, path.table, entry, offset, bytes, size, error);
    uint64_t remote = cluster_bytes_read_remotely() - remote_before;
    /* What the row is after the read tells whether it changed meanwhile. */
    g_autoptr(Entry) after =
        count < 0 ? NULL : row_get(tables, &(RowRef){.path = path, .ino = entry->ino}, error);
    if (!after || !call_send_item(call, NULL, slice_of(bytes, count), error))
        return NULL;
    return json_pack("{s:I,s:[I,I],s:I}", "size", (json_int_t)after->size, "mtime",
                     (json_int_t)after->mtime.tv_sec, (json_int_t)after->mtime.tv_nsec, "local",
                     (json_int_t)(count - MIN(remote, (uint64_t)count)));
}

static uint64_t locate_in_cluster(Atlas *atlas, uint32_t table, const char *home, json_t *nodes)
{
    g_autoptr(Placement) placement = atlas_region_at(atlas, table, home);
    if (!placement)
        return 0;
    g_autofree char *number = g_strdup_printf("%" PRIu64, placement->id);
    if (json_object_get(nodes, number))
        return placement->id;
    json_t *names = json_array();
    for (unsigned i = 0; i < placement->copies.count; i++) {
        g_autoptr(Member) member = atlas_member(atlas, placement->copies.names[i]);
        if (member && member->incarnation)
            json_array_append_new(names, json_text(member->name));
    }
    json_object_set_new(nodes, number, names);
    return placement->id;
}

json_t *handle_job_locate(Call *call, GError **error)
{
    Tables *tables = call->services->tables;
    Cluster *cluster = tables_cluster(tables);
    g_autofree char *text = NULL;
    RowPath path;
    g_autoptr(RegionMap) map = NULL;
    if (!path_in(call, "column", &text, &path, error) ||
        (!cluster && !(map = tables_regions(tables, path.table, error))))
        return NULL;
    g_autoptr(Access) access = access_new(tables, call->caller);
    const json_t *keys = json_object_get(call->request, "keys");
    json_t *regions = json_array(), *nodes = json_object();
    for (size_t i = 0; i < json_array_size(keys); i++) {
        g_autofree char *key = json_exact_get(json_array_get(keys, i));
        path.key = key;
        g_autoptr(Entry) entry = key && key_validate(key, NULL) && access_check(access, &path, F_OK, NULL)
                                     ? row_get_recent(tables, &(RowRef){.path = path}, ANY_AGE, NULL)
                                     : NULL;
        uint64_t region = !entry ? 0
                          : cluster
                              ? locate_in_cluster(cluster_atlas(cluster), path.table, entry->home, nodes)
                              : map->regions[region_map_find(map, entry->home)].id;
        json_array_append_new(regions, json_integer(region));
    }
    return json_pack("{s:o,s:o}", "regions", regions, "nodes", nodes);
}
