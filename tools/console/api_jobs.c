/* Watching and cancelling jobs. No route starts one. */
#include "base/limits.h"
#include "tools/console/routes.h"
#include "tools/jobs/report.h"

#define LOG_BYTES_SHOWN (256 * KIB)

static bool connect_for_job(const Request *request, Lease *lease, size_t *id, GError **error)
{
    return request_number(request, "id", 1, INT_MAX, id, error) &&
           pool_lend(request->console->pool, request->as, lease, error);
}

bool api_jobs(Request *request, GError **error)
{
    Page page;
    g_auto(Lease) lease = {0};
    g_autoptr(GArray) ids = request_page(request, PAGE_DEFAULT, &page, error) &&
                                    pool_lend(request->console->pool, request->as, &lease, error)
                                ? jobs_ids(lease.client, error)
                                : NULL;
    if (!ids)
        return false;
    g_autoptr(json_t) items = json_array();
    for (size_t i = page.offset; i < MIN(page.offset + page.limit, ids->len); i++) {
        g_autoptr(GError) cause = NULL;
        json_t *job = job_status(lease.client, g_array_index(ids, unsigned, ids->len - 1 - i), &cause);
        if (job)
            json_array_append_new(items, job);
        else if (error_code(cause) != ENOENT) /* it was removed meanwhile */
            return error_move(error, &cause);
    }
    return reply_page(request, json_pack("{s:I, s:O}", "total", (json_int_t)ids->len, "items", items), page);
}

bool api_job(Request *request, GError **error)
{
    g_auto(Lease) lease = {0};
    size_t id = 0;
    return connect_for_job(request, &lease, &id, error) &&
           reply_json(request, job_status(lease.client, id, error));
}

static json_t *text_of(GBytes *log)
{
    Slice bytes = slice_of_bytes(log);
    g_autofree char *text =
        bytes.size ? g_utf8_make_valid((const char *)bytes.data, (gssize)bytes.size) : NULL;
    return json_string(text ? text : "");
}

/* A job counts no task until it has read its plan. */
static bool check_task(Client *client, size_t id, size_t task, GError **error)
{
    g_autoptr(json_t) status = job_status(client, id, error);
    json_int_t total = json_integer_value(json_object_get(json_object_get(status, "tasks"), "total"));
    return status && (total <= 0 || (json_int_t)task <= total ||
                      error_set(error, ENOENT, "job %zu has no task %zu; its last is %lld", id, task, total));
}

bool api_job_log(Request *request, GError **error)
{
    g_auto(Lease) lease = {0};
    size_t id = 0, task = 0;
    if (!request_number(request, "task", 1, INT_MAX, &task, error) ||
        !connect_for_job(request, &lease, &id, error) || !check_task(lease.client, id, task, error))
        return false;
    g_autoptr(GBytes) output = job_log(lease.client, id, task, LOG_OUTPUT, LOG_BYTES_SHOWN, error);
    g_autoptr(GBytes) errors =
        output ? job_log(lease.client, id, task, LOG_ERRORS, LOG_BYTES_SHOWN, error) : NULL;
    return errors &&
           reply_json(request, json_pack("{s:o, s:o}", "stdout", text_of(output), "stderr", text_of(errors)));
}

bool api_cancel_job(Request *request, GError **error)
{
    g_auto(Lease) lease = {0};
    size_t id = 0;
    return connect_for_job(request, &lease, &id, error) && job_cancel(lease.client, id, error) &&
           reply_json(request, json_object());
}
