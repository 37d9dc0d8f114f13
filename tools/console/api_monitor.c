/* What monitors ask without a login. It must be answered even while the daemon hangs or is busy, so readings
 * are taken by a thread and a connection of their own. One asks every node, so it is kept a while. */
#include "tools/console/routes.h"

enum { READING_LASTS_SECONDS = 1, READING_WAIT_SECONDS = 8 }; /* Prometheus gives up after 10 */

static struct {
    Mutex lock;
    Condition taken;
    bool is_under_way;
    gint64 changed_at; /* when the last one began, or ended */
    json_t *latest;
} readings;

static void *read_daemon(void *data)
{
    g_autofree char *mount = data;
    g_autoptr(Client) client = client_connect_mount(mount, NULL);
    json_t *reading =
        client ? client_call(client, "console-metrics", NULL, (Slice){0}, NULL, NULL, NULL) : NULL;
    WITH_MUTEX(&readings.lock);
    json_decref(readings.latest);
    readings.latest = reading;
    readings.is_under_way = false;
    readings.changed_at = g_get_monotonic_time();
    pthread_cond_broadcast(&readings.taken);
    return NULL;
}

/* NULL if the daemon does not answer. */
static json_t *take_reading(const char *mount)
{
    WITH_MUTEX(&readings.lock);
    gint64 now = g_get_monotonic_time();
    if (!readings.is_under_way &&
        (!readings.latest || now - readings.changed_at > READING_LASTS_SECONDS * G_TIME_SPAN_SECOND)) {
        readings.is_under_way = true;
        readings.changed_at = now;
        g_thread_unref(g_thread_new("reading", read_daemon, g_strdup(mount)));
    }
    gint64 deadline = readings.changed_at + READING_WAIT_SECONDS * G_TIME_SPAN_SECOND;
    while (readings.is_under_way && condition_wait_until(&readings.taken, &readings.lock, deadline))
        continue;
    return readings.is_under_way ? NULL : json_deep_copy(readings.latest);
}

bool api_metrics(Request *request, G_GNUC_UNUSED GError **error)
{
    g_autoptr(json_t) reading = take_reading(request->console->mount);
    g_autoptr(GString) text = g_string_new(json_string_value(json_object_get(reading, "text")));
    metrics_put_single(text, "up", "Whether the mount's daemon answers.", reading != NULL);
    routes_put_metrics(text);
    return reply_bytes(request, "text/plain; version=0.0.4; charset=utf-8", slice_of(text->str, text->len));
}

bool api_health(Request *request, GError **error)
{
    g_autoptr(json_t) reading = take_reading(request->console->mount);
    if (!reading)
        return error_set(error, ENOTCONN, "the mount's daemon does not answer");
    if (!json_is_true(json_object_get(reading, "healthy")))
        return error_set(error, EHOSTUNREACH, "the cluster is not healthy; regionfs health says why");
    return reply_json(request, json_pack("{s:b}", "healthy", true));
}
