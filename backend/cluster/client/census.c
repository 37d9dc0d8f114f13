/* Asking all nodes for their disks and their regions' sizes. */
#include "cluster/client/internal.h"

enum { COUNT_SECONDS = 60, CENSUS_TRIES = 3 };

static int largest_first(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x < y) - (x > y);
}

/* The most bytes that fit on these disks with no two copies on one. A disk that is larger than that total
 * takes one copy of everything, and the rest share the other copies. */
static uint64_t usable_bytes(GArray *disks, unsigned copies)
{
    g_array_sort(disks, largest_first);
    uint64_t rest = 0;
    for (size_t i = 0; i < disks->len; i++)
        rest += g_array_index(disks, uint64_t, i);
    copies = MIN(copies, disks->len);
    for (size_t i = 0; copies > 1 && g_array_index(disks, uint64_t, i) > rest / copies; i++, copies--)
        rest -= g_array_index(disks, uint64_t, i);
    return copies ? rest / copies : 0;
}

static DiskSpace usable_space(Cluster *cluster, const GArray *answers)
{
    g_autoptr(GArray) total = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GArray) free = g_array_new(false, false, sizeof(uint64_t));
    for (size_t i = 0; i < answers->len; i++) {
        const Exchange *answer = &g_array_index(answers, Exchange, i);
        g_autoptr(Member) member = atlas_member(cluster->atlas, answer->node);
        if (!answer->reply || !member || (member->draining && answers->len > 1))
            continue;
        g_array_append_val(total, answer->reply->total_bytes);
        g_array_append_val(free, answer->reply->free_bytes);
    }
    unsigned copies = atlas_settings(cluster->atlas).copies;
    return (DiskSpace){usable_bytes(total, copies), usable_bytes(free, copies)};
}

static bool refresh_space(Cluster *cluster, DiskSpace *space, GError **error)
{
    WITH_MUTEX(&cluster->space_lock);
    unsigned copies = atlas_settings(cluster->atlas).copies;
    if (g_get_monotonic_time() >= cluster->space_until || copies != cluster->space_copies) {
        Wire__Request request = request_new(WIRE__KIND__SPACE);
        g_autoptr(GArray) answers = exchange_with_all(cluster->network, &request, 1);
        if (!answers->len)
            return error_set(error, EHOSTUNREACH, "no node answers");
        cluster->space = usable_space(cluster, answers);
        cluster->space_copies = copies;
        cluster->space_until = g_get_monotonic_time() + G_TIME_SPAN_SECOND;
    }
    *space = cluster->space;
    return true;
}

bool remote_space(RegionService *service, DiskSpace *space, GError **error)
{
    Cluster *cluster = CLUSTER_OF(service, regions);
    g_autoptr(GError) cause = NULL;
    for (Retry retry = retry_start(cluster, cluster->wait_seconds); !refresh_space(cluster, space, &cause);)
        if (!retry_pause(&retry, &cause, error))
            return false;
    return true;
}

/* What one node said of one region. */
typedef struct {
    uint64_t region, shape;
    const char *node;
    RegionSize size;
    uint64_t column_bytes;
    bool is_stuck;
} Statement;

/* Afterwards the exchange has its last frame, or none if it failed. */
static void collect_statements(Cluster *cluster, Exchange *exchange, GArray *statements)
{
    for (bool is_whole = true; is_whole; is_whole = exchange_receive(exchange, NULL)) {
        const Wire__Reply *reply = exchange->reply;
        for (size_t i = 0; i < reply->n_reports; i++) {
            const Wire__RegionReport *report = reply->reports[i];
            Statement statement = {report->region,       report->shape,
                                   exchange->node,       wire_take_state(report->state).size,
                                   report->column_bytes, report->is_stuck};
            g_array_append_val(statements, statement);
        }
        if (!reply->more) {
            atlas_await(cluster->atlas, reply->revision, 1000);
            return;
        }
    }
    exchange_clear(exchange);
}

static void node_report_clear(void *report)
{
    member_unref(((NodeReport *)report)->member);
    g_free(((NodeReport *)report)->hardware);
}

static void region_report_clear(void *report)
{
    placement_unref(((RegionReport *)report)->placement);
}

static GArray *report_nodes(Cluster *cluster, const GArray *answers)
{
    GArray *reports = g_array_new(false, false, sizeof(NodeReport));
    g_array_set_clear_func(reports, node_report_clear);
    g_autoptr(GPtrArray) members = atlas_members(cluster->atlas);
    for (size_t i = 0; i < members->len; i++) {
        NodeReport report = {.member = member_ref(members->pdata[i])};
        for (size_t k = 0; k < answers->len; k++) {
            const Exchange *answer = &g_array_index(answers, Exchange, k);
            if (answer->node == report.member->name && answer->reply)
                report = (NodeReport){report.member,
                                      true,
                                      {answer->reply->total_bytes, answer->reply->free_bytes},
                                      g_strdup(answer->reply->hardware)};
        }
        g_array_append_val(reports, report);
    }
    return reports;
}

static GArray *report_regions(Cluster *cluster, const GArray *statements)
{
    g_autoptr(GPtrArray) regions = atlas_regions(cluster->atlas, ALL_TABLES);
    GArray *reports = g_array_set_size(g_array_new(false, true, sizeof(RegionReport)), regions->len);
    g_array_set_clear_func(reports, region_report_clear);
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; i < regions->len; i++) {
        RegionReport *report = &g_array_index(reports, RegionReport, i);
        report->placement = placement_ref(regions->pdata[i]);
        report->is_known = !report->placement->copies.count; /* it has never been written */
        g_hash_table_insert(by_id, &report->placement->id, report);
    }
    for (size_t i = 0; i < statements->len; i++) {
        const Statement *statement = &g_array_index(statements, Statement, i);
        RegionReport *report = g_hash_table_lookup(by_id, &statement->region);
        if (!report || report->placement->shape != statement->shape ||
            !node_list_has(&report->placement->copies, statement->node))
            continue;
        if (!report->is_known || report->placement->copies.names[0] == statement->node)
            report->size = statement->size;
        report->is_known = true;
        report->is_stuck |= statement->is_stuck;
        report->column_bytes = MAX(report->column_bytes, statement->column_bytes);
    }
    return reports;
}

static Census *take_census(Cluster *cluster, uint32_t table, uint32_t column)
{
    Wire__Request request = request_new(WIRE__KIND__REPORT);
    request.revision = atlas_revision(cluster->atlas);
    request.table = table;
    request.column = column;
    g_autoptr(GArray) answers =
        exchange_with_all(cluster->network, &request, column == ALL_COLUMNS ? BRIEF_SECONDS : COUNT_SECONDS);
    g_autoptr(GArray) statements = g_array_new(false, false, sizeof(Statement));
    for (size_t i = 0; i < answers->len; i++)
        collect_statements(cluster, &g_array_index(answers, Exchange, i), statements);
    Census census = {atlas_settings(cluster->atlas), report_nodes(cluster, answers),
                     report_regions(cluster, statements), usable_space(cluster, answers)};
    return g_memdup2(&census, sizeof census);
}

/* Whether a region split or moved while the nodes were answering, so that none spoke for it. */
static bool was_overtaken(const Census *census, int64_t revision)
{
    for (size_t i = 0; i < census->regions->len; i++) {
        const RegionReport *report = &g_array_index(census->regions, RegionReport, i);
        if (!report->is_known && report->placement->revision > revision)
            return true;
    }
    return false;
}

Census *cluster_census(Cluster *cluster, uint32_t table, uint32_t column)
{
    for (int try = 1;; try++) {
        int64_t revision = atlas_revision(cluster->atlas);
        g_autoptr(Census) census = take_census(cluster, table, column);
        if (try == CENSUS_TRIES || !was_overtaken(census, revision))
            return g_steal_pointer(&census);
    }
}

bool census_check_stuck(const Census *census, uint32_t table, size_t at_least, GError **error)
{
    size_t stuck = 0;
    for (size_t i = 0; i < census->regions->len; i++) {
        const RegionReport *report = &g_array_index(census->regions, RegionReport, i);
        stuck += report->is_stuck && (table == ALL_TABLES || report->placement->table == table);
    }
    return stuck < at_least || error_set(error, EIO,
                                         "%zu of the regions cannot be copied because of damaged files; "
                                         "regionfs scrub names those, to be deleted or restored",
                                         stuck);
}

void census_free(Census *census)
{
    g_array_unref(census->nodes);
    g_array_unref(census->regions);
    g_free(census);
}
