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
    g_autoptr(json_t) jobs = request_page(request, PAGE_DEFAULT, &page, error) &&
                                     pool_lend(request->console->pool, request->as, &lease, error)
                                 ? jobs_list(lease.client, error)
                                 : NULL;
    json_t *newest_first = jobs ? json_array() : NULL;
    for (size_t i = json_array_size(jobs); i-- > 0;)
        json_array_append(newest_first, json_array_get(jobs, i));
    return reply_page_of(request, newest_first, page);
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

bool api_job_log(Request *request, GError **error)
{
    g_auto(Lease) lease = {0};
    size_t id = 0, task = 0;
    if (!request_number(request, "task", 1, INT_MAX, &task, error) ||
        !connect_for_job(request, &lease, &id, error))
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
