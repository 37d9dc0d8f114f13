/* Every URL that the console answers. openapi.yaml describes the same, and a test holds the two together. */
#pragma once

#include "base/metrics.h"
#include "tools/console/request.h"

typedef struct {
    const char *method;
    const char *path; /* {id} stands for one component, and {path} or {record} for all the rest */
    const char *name; /* in the audit log, the metrics and openapi.yaml */
    Role role;
    bool is_audited;
    const char *arguments; /* those of the query, with spaces between */
    RouteHandler *run;
} Route;

/* Adds the placeholders to the request's arguments. Errors: ENOENT; EBADRQC if only the method is wrong, and
 * then `allowed` gets the right ones; EINVAL for bad percent-encoding. */
const Route *route_find(Request *request, const char *method, GString *allowed, GError **error);

/* Errors: EINVAL, naming an argument of the query that the route does not take. */
bool route_check_arguments(const Route *route, const Request *request, GError **error);

/* `route` is NULL for a request that found none. Safe from any thread. */
void route_count(const Route *route, unsigned status, gint64 microseconds);
void routes_put_metrics(GString *out);

/* The handlers, by file. */
RouteHandler serve_page, serve_asset, serve_openapi;
RouteHandler api_search, api_facets, api_record, api_weights, api_save_weights, api_problems, api_harvest;
RouteHandler api_tables, api_directory, api_range, api_download;
RouteHandler api_preview, api_slice, api_flow;
RouteHandler api_sql;
RouteHandler api_cluster, api_regions, api_balance;
RouteHandler api_metrics, api_health;
RouteHandler api_jobs, api_job, api_job_log, api_cancel_job;
RouteHandler api_session, api_log_in, api_log_out, api_change_password, api_add_token, api_revoke_token;
RouteHandler api_users, api_add_user, api_change_user, api_remove_user, api_audit;

/* Counts an event that the audit log could not take. */
void count_audit_failure(void);
