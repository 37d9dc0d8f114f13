#include "tools/console/routes.h"

#include "base/version.h"

#include <string.h>

#define API "/api/v1"

enum { QUIET, AUDITED };

static RouteHandler api_index;

/* clang-format off */
static const Route routes[] = {
    {"GET",    "/",                              "page",            ROLE_ANYONE,  QUIET,   "", serve_page},
    {"GET",    "/assets/{name}",                 "asset",           ROLE_ANYONE,  QUIET,   "", serve_asset},
    {"GET",    "/healthz",                       "health",          ROLE_ANYONE,  QUIET,   "", api_health},
    {"GET",    "/metrics",                       "metrics",         ROLE_ANYONE,  QUIET,   "", api_metrics},
    {"GET",    "/data.json",                     "harvest",         ROLE_ANYONE,  AUDITED, "", api_harvest},
    {"GET",    API,                              "index",           ROLE_ANYONE,  QUIET,   "", api_index},
    {"GET",    API "/openapi.yaml",              "openapi",         ROLE_ANYONE,  QUIET,   "", serve_openapi},

    {"GET",    API "/session",                   "session",         ROLE_ANYONE,  QUIET,   "", api_session},
    {"POST",   API "/session",                   "log_in",          ROLE_ANYONE,  AUDITED, "", api_log_in},
    {"DELETE", API "/session",                   "log_out",         ROLE_READER,  AUDITED, "", api_log_out},
    {"PUT",    API "/password",                  "change_password", ROLE_READER,  AUDITED, "", api_change_password},
    {"POST",   API "/tokens",                    "add_token",       ROLE_READER,  AUDITED, "", api_add_token},
    {"DELETE", API "/tokens/{id}",               "revoke_token",    ROLE_READER,  AUDITED, "", api_revoke_token},

    {"GET",    API "/search",                    "search",          ROLE_READER,  AUDITED,
     "q category publisher weights offset limit", api_search},
    {"GET",    API "/facets",                    "facets",          ROLE_READER,  AUDITED, "q category publisher", api_facets},
    {"GET",    API "/records/{record}",          "record",          ROLE_READER,  AUDITED, "", api_record},
    {"GET",    API "/weights",                   "weights",         ROLE_READER,  QUIET,   "", api_weights},
    {"PUT",    API "/weights",                   "save_weights",    ROLE_STEWARD, AUDITED, "", api_save_weights},
    {"GET",    API "/problems",                  "problems",        ROLE_STEWARD, AUDITED, "offset limit", api_problems},

    {"GET",    API "/tables",                    "tables",          ROLE_READER,  QUIET,   "offset limit", api_tables},
    {"GET",    API "/directories/{path}",        "list",            ROLE_READER,  AUDITED, "after limit", api_directory},
    {"GET",    API "/rows/{table}/{column}",     "range",           ROLE_READER,  AUDITED, "start stop limit", api_range},
    {"GET",    API "/files/{path}",              "download",        ROLE_READER,  AUDITED, "", api_download},
    {"GET",    API "/previews/{path}",           "preview",         ROLE_READER,  AUDITED, "", api_preview},
    {"GET",    API "/slices/{path}",             "slice",           ROLE_READER,  AUDITED, "", api_slice},
    {"POST",   API "/sql",                       "sql",             ROLE_READER,  AUDITED, "offset limit format", api_sql},

    {"GET",    API "/cluster",                   "cluster",         ROLE_READER,  QUIET,   "", api_cluster},
    {"GET",    API "/regions",                   "regions",         ROLE_READER,  QUIET,   "offset limit", api_regions},
    {"POST",   API "/balance",                   "balance",         ROLE_ADMIN,   AUDITED, "", api_balance},

    {"GET",    API "/jobs",                      "jobs",            ROLE_READER,  QUIET,   "offset limit", api_jobs},
    {"GET",    API "/jobs/{id}",                 "job",             ROLE_READER,  QUIET,   "", api_job},
    {"GET",    API "/jobs/{id}/logs/{task}",     "job_log",         ROLE_READER,  AUDITED, "", api_job_log},
    {"POST",   API "/jobs/{id}/cancel",          "cancel_job",      ROLE_STEWARD, AUDITED, "", api_cancel_job},
    {"GET",    API "/flows/{path}",              "flow",            ROLE_READER,  AUDITED, "", api_flow},

    {"GET",    API "/users",                     "users",           ROLE_ADMIN,   QUIET,   "offset limit", api_users},
    {"POST",   API "/users",                     "add_user",        ROLE_ADMIN,   AUDITED, "", api_add_user},
    {"PATCH",  API "/users/{name}",              "change_user",     ROLE_ADMIN,   AUDITED, "", api_change_user},
    {"DELETE", API "/users/{name}",              "remove_user",     ROLE_ADMIN,   AUDITED, "", api_remove_user},
    {"DELETE", API "/users/{name}/tokens/{id}",  "revoke_user_token", ROLE_ADMIN, AUDITED, "", api_revoke_token},
    {"GET",    API "/audit",                     "audit",           ROLE_ADMIN,   QUIET,   "before limit", api_audit},
};
/* clang-format on */

enum { ROUTES = G_N_ELEMENTS(routes), STATUS_CLASSES = 6 };

static Histogram durations[ROUTES + 1]; /* the last is for requests that found no route */
static _Atomic uint64_t replies[STATUS_CLASSES], audit_failures;

static bool api_index(Request *request, G_GNUC_UNUSED GError **error)
{
    json_t *list = json_array();
    for (const Route *route = routes; route < routes + ROUTES; route++) {
        g_auto(GStrv) names = g_strsplit(route->arguments, " ", -1);
        json_t *arguments = json_array();
        for (char **name = names; *name; name++)
            json_array_append_new(arguments, json_string(*name));
        json_array_append_new(list, json_pack("{s:s, s:s, s:s, s:s, s:o}", "name", route->name, "method",
                                              route->method, "path", route->path, "role",
                                              role_names[route->role], "arguments", arguments));
    }
    return reply_json(request, json_pack("{s:s, s:s, s:o}", "version", REGIONFS_VERSION, "openapi",
                                         API "/openapi.yaml", "routes", list));
}

/* With `found`, adds the placeholders to it. One that is badly encoded gets NULL. */
static bool matches(const char *pattern, const char *path, GHashTable *found)
{
    while (*pattern) {
        if (*pattern != '{') {
            if (*pattern++ != *path++)
                return false;
            continue;
        }
        const char *closing = strchr(pattern, '}');
        bool takes_rest = g_str_equal(pattern, "{path}") || g_str_equal(pattern, "{record}");
        const char *end = strchrnul(path, takes_rest ? '\0' : '/');
        if (end == path)
            return false;
        if (found)
            g_hash_table_insert(found, g_strndup(pattern + 1, closing - pattern - 1),
                                g_uri_unescape_segment(path, end, NULL));
        pattern = closing + 1;
        path = end;
    }
    return !*path;
}

static gboolean is_undecoded(G_GNUC_UNUSED void *name, void *value, G_GNUC_UNUSED void *data)
{
    return !value;
}

const Route *route_find(Request *request, const char *method, GString *allowed, GError **error)
{
    for (const Route *route = routes; route < routes + ROUTES; route++) {
        if (!matches(route->path, request->path, NULL))
            continue;
        g_string_append_printf(allowed, "%s%s", allowed->len ? ", " : "", route->method);
        if (!g_str_equal(route->method, g_str_equal(method, "HEAD") ? "GET" : method))
            continue;
        matches(route->path, request->path, request->arguments);
        if (!g_hash_table_foreach_remove(request->arguments, is_undecoded, NULL))
            return route;
        error_set(error, EINVAL, "the URL has a bad percent-encoding; write %% as %%25, and no %%00");
        return NULL;
    }
    if (allowed->len)
        error_set(error, EBADRQC, "this URL takes %s", allowed->str);
    else
        error_set(error, ENOENT, "there is no such route; " API " lists them");
    return NULL;
}

bool route_check_arguments(const Route *route, const Request *request, GError **error)
{
    g_auto(GStrv) known = g_strsplit(route->arguments, " ", -1);
    for (unsigned i = 0; g_str_has_prefix(route->path, API) && i < request->query_names->len; i++)
        if (!g_strv_contains((const char *const *)known, request->query_names->pdata[i]))
            return error_set(error, EINVAL, "unknown argument \"%.100s\"; this route takes %s",
                             (const char *)request->query_names->pdata[i],
                             *known ? route->arguments : "none");
    return true;
}

void route_count(const Route *route, unsigned status, gint64 microseconds)
{
    histogram_add(&durations[route ? route - routes : ROUTES], microseconds);
    replies[status / 100]++;
}

void count_audit_failure(void)
{
    audit_failures++;
}

void routes_put_metrics(GString *out)
{
    metrics_put_heading(out, "console_request_duration_seconds", "histogram", "Time until a reply began.");
    for (size_t i = 0; i <= ROUTES; i++) {
        g_autofree char *labels = g_strdup_printf("route=\"%s\"", i < ROUTES ? routes[i].name : "none");
        if (durations[i].microseconds)
            metrics_put_histogram(out, "console_request_duration_seconds", labels, &durations[i]);
    }
    metrics_put_heading(out, "console_replies_total", "counter", "Replies, by the class of their status.");
    for (unsigned class = 2; class < STATUS_CLASSES; class += class == 2 ? 2 : 1) {
        g_autofree char *labels = g_strdup_printf("status=\"%uxx\"", class);
        metrics_put_sample(out, "console_replies_total", labels, (double)replies[class]);
    }
    metrics_put_single(out, "console_audit_failures_total",
                       "Events that went to standard error, since the store could not take them.",
                       (double)audit_failures);
}
