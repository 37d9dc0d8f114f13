/* Nodes, regions and balancing, and what monitors ask without a login. */
#include "tools/console/routes.h"

#define READING_LASTS G_TIME_SPAN_SECOND

bool api_cluster(Request *request, GError **error)
{
    return reply_json(request, request_call(request, "console-overview", NULL, error));
}

bool api_regions(Request *request, GError **error)
{
    Page page;
    if (!request_page(request, PAGE_DEFAULT, &page, error))
        return false;
    json_t *arguments =
        json_pack("{s:I, s:I}", "offset", (json_int_t)page.offset, "limit", (json_int_t)page.limit);
    return reply_page(request, request_call(request, "console-region-map", arguments, error), page);
}

bool api_balance(Request *request, GError **error)
{
    int is_dry = false;
    if (!request_unpack(request, error, "{s?b}", "dry_run", &is_dry))
        return false;
    request->audit_detail = g_strdup(is_dry ? "dry run" : "");
    json_t *errand = json_pack("{s:s, s:b, s:b}", "errand", "balance", "dry_run", is_dry, "no_wait", true);
    return reply_json(request, request_call(request, "errand", errand, error));
}

/* NULL if the daemon does not answer. A reading asks every node, and anyone may call, so it is kept a while.
 */
static json_t *take_reading(Pool *pool)
{
    static Mutex lock;
    static json_t *latest;
    static gint64 taken_at;
    WITH_MUTEX(&lock);
    if (!latest || g_get_monotonic_time() - taken_at > READING_LASTS) {
        json_decref(latest);
        latest = pool_call(pool, NULL, "console-metrics", NULL, NULL, NULL);
        taken_at = g_get_monotonic_time();
    }
    return json_deep_copy(latest);
}

bool api_metrics(Request *request, G_GNUC_UNUSED GError **error)
{
    g_autoptr(json_t) reading = take_reading(request->console->pool);
    g_autoptr(GString) text = g_string_new(json_string_value(json_object_get(reading, "text")));
    metrics_put_single(text, "up", "Whether the mount's daemon answers.", reading != NULL);
    routes_put_metrics(text);
    return reply_bytes(request, "text/plain; version=0.0.4; charset=utf-8", slice_of(text->str, text->len));
}

bool api_health(Request *request, GError **error)
{
    g_autoptr(json_t) reading = take_reading(request->console->pool);
    if (!reading)
        return error_set(error, ENOTCONN, "the mount's daemon does not answer");
    if (!json_is_true(json_object_get(reading, "healthy")))
        return error_set(error, EHOSTUNREACH, "the cluster is not healthy; regionfs health says why");
    return reply_json(request, json_pack("{s:b}", "healthy", true));
}
