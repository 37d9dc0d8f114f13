/* The region interface's reads. */
#include "cluster/client/internal.h"

#include "base/limits.h"

/* Below this size, asking the primary for its version costs as much as asking it for the bytes. */
#define OWN_COPY_BYTES_MIN (16 * KIB)

static _Thread_local uint64_t bytes_read_remotely;

bool region_error(GError **error, GError **cause)
{
    if (error_code(*cause) == ENOLCK)
        (*cause)->code = EAGAIN;
    return error_move(error, cause);
}

static bool run_read(Call *call, const Address *address, GError **error)
{
    g_autoptr(GError) cause = NULL;
    call->request.address = wire_address(&call->draft, address);
    return call_run(call, &cause) || region_error(error, &cause);
}

static bool remote_get(RegionService *service, const RegionRef *ref, const Address *address, GBytes **value,
                       GError **error)
{
    g_auto(Call) call = call_new(CLUSTER_OF(service, regions), WIRE__KIND__GET, ref);
    *value = NULL;
    if (!run_read(&call, address, error))
        return false;
    if (call.exchange.reply->is_found)
        *value = g_steal_pointer(&call.exchange.bulk);
    return true;
}

typedef struct {
    GPtrArray *found;
    size_t found_before;
} Scanning;

static bool take_records(Call *call, GError **error)
{
    const Scanning *scanning = call->data;
    const Wire__Reply *reply = call->exchange.reply;
    if (!call->frames)
        g_ptr_array_set_size(scanning->found, (int)scanning->found_before);
    for (size_t i = 0; i < reply->n_records; i++) {
        const Wire__Record *record = reply->records[i];
        if (!record->address)
            return error_set(error, EIO, "node %s sent a malformed record", call->exchange.node);
        Found found = {g_strdup(record->address->key), record->address->number,
                       g_bytes_new(record->value.data, record->value.len)};
        g_ptr_array_add(scanning->found, g_memdup2(&found, sizeof found));
    }
    return true;
}

static bool remote_scan(RegionService *service, const RegionRef *ref, const Scan *scan, GPtrArray *found,
                        GError **error)
{
    g_auto(Call) call = call_new(CLUSTER_OF(service, regions), WIRE__KIND__SCAN, ref);
    Scanning scanning = {found, found->len};
    call.request.stop = (char *)scan->stop;
    call.request.depth = scan->depth;
    call.request.limit = scan->limit;
    call.take = take_records;
    call.data = &scanning;
    return run_read(&call, &scan->from, error);
}

void cluster_set_own_node(Cluster *cluster, const char *name)
{
    cluster->own_node = g_intern_string(name);
}

uint64_t cluster_bytes_read_remotely(void)
{
    return bytes_read_remotely;
}

static bool has_own_backup(Cluster *cluster, const Wire__Request *read)
{
    const char *own = cluster->own_node;
    if (!own || read->holder || read->snapshot || read->end - read->start < OWN_COPY_BYTES_MIN)
        return false;
    g_autoptr(Placement) placement = atlas_region(cluster->atlas, read->region);
    return placement && node_list_has(&placement->copies, own) && placement->copies.names[0] != own &&
           network_is_up(cluster->network, own);
}

/* The primary vouches for the version, so the read is as fresh as one from there. `*is_read` stays false if
 * the backup cannot answer, whatever the cause. */
static bool read_own_backup(Call *read, const RegionRef *ref, const Address *address, bool *is_read,
                            GError **error)
{
    g_auto(Call) asking = call_new(read->cluster, WIRE__KIND__VERSION, ref);
    if (!run_read(&asking, address, error))
        return false;
    Wire__Request request = asking.request;
    request.kind = WIRE__KIND__READ_COPY;
    request.start = read->request.start;
    request.end = read->request.end;
    request.epoch = asking.exchange.reply->number;
    request.before = asking.exchange.reply->state;
    g_auto(Exchange) exchange = exchange_new(read->cluster->network, read->cluster->own_node, BRIEF_SECONDS);
    exchange.room = read->room;
    exchange.room_size = read->room_size;
    *is_read = exchange_run(&exchange, &request, NULL, NULL) &&
               slice_of_bytes(exchange.bulk).size == read->room_size;
    return true;
}

static bool remote_read(RegionService *service, const RegionRef *ref, const Address *address, uint64_t offset,
                        void *buffer, size_t size, GError **error)
{
    for (size_t done = 0, part; done < size; done += part) {
        g_auto(Call) call = call_new(CLUSTER_OF(service, regions), WIRE__KIND__READ, ref);
        part = MIN(size - done, READ_BYTES_MAX);
        call.request.start = offset + done;
        call.request.end = offset + done + part;
        call.room = (uint8_t *)buffer + done;
        call.room_size = part;
        bool is_read = false;
        if (has_own_backup(call.cluster, &call.request) &&
            !read_own_backup(&call, ref, address, &is_read, error))
            return false;
        if (is_read)
            continue;
        if (!run_read(&call, address, error))
            return false;
        Slice bytes = slice_of_bytes(call.exchange.bulk);
        if (bytes.size != part)
            return error_set(error, EIO, "node %s sent %zu bytes for %zu", call.exchange.node, bytes.size,
                             part);
        if (call.exchange.node != call.cluster->own_node)
            bytes_read_remotely += part;
    }
    return true;
}

static GArray *remote_map(RegionService *service, const RegionRef *ref, const Address *address, Span *range,
                          GError **error)
{
    g_auto(Call) call = call_new(CLUSTER_OF(service, regions), WIRE__KIND__MAP, ref);
    call.request.start = range->start;
    call.request.end = range->end;
    if (!run_read(&call, address, error))
        return NULL;
    const Wire__Reply *reply = call.exchange.reply;
    GArray *spans = g_array_new(false, false, sizeof(Span));
    for (size_t i = 0; i + 1 < reply->n_numbers; i += 2)
        spans_add(spans, (Span){reply->numbers[i], reply->numbers[i + 1]});
    range->end = reply->number;
    return spans;
}

void reads_install(RegionService *service)
{
    service->get = remote_get;
    service->scan = remote_scan;
    service->read = remote_read;
    service->map = remote_map;
}
