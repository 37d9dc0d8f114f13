/* SQL, as a page of JSON or as a whole CSV file. */
#include "tools/console/query_process.h"
#include "tools/console/routes.h"

/* A result stays in memory until its client has read it, which one may never do. */
#define UNREAD_BYTES_MAX (256 * MIB)

static _Atomic size_t unread_bytes;

static void release(void *result)
{
    unread_bytes -= g_bytes_get_size(result);
    g_bytes_unref(result);
}

static struct MHD_Response *answer(Console *console, const SqlQuestion *question, GError **error)
{
    g_autoptr(Pass) pass = gate_enter(&console->queries, error);
    if (pass && unread_bytes > UNREAD_BYTES_MAX) {
        error_set(error, EAGAIN, "too many results are waiting to be read; try again later");
        return NULL;
    }
    GBytes *result = pass ? query_process_ask(console->mount, question, error) : NULL;
    if (!result)
        return NULL;
    Slice bytes = slice_of_bytes(result);
    unread_bytes += bytes.size;
    return MHD_create_response_from_buffer_with_free_callback_cls(bytes.size, (void *)bytes.data, release,
                                                                  result);
}

bool api_sql(Request *request, GError **error)
{
    const char *format = request_text(request, "format");
    SqlQuestion question = {.as = request->as, .is_csv = g_str_equal(format, "csv")};
    if (!request_unpack(request, error, "{s:s}", "sql", &question.sql) ||
        !request_page(request, PAGE_DEFAULT, &question.page, error))
        return false;
    request->audit_detail = g_strdup(question.sql);
    if (*format && !question.is_csv && !g_str_equal(format, "json"))
        return error_set(error, EINVAL, "the formats are json and csv");
    g_autofree char *end = g_strdup_printf("%zu", question.page.offset + question.page.limit);
    g_autofree char *next = request_url_with(request, "offset", end);
    question.next = next;
    struct MHD_Response *response = answer(request->console, &question, error);
    if (!response)
        return false;
    reply_with(request, question.is_csv ? "text/csv; charset=utf-8" : "application/json", response);
    if (question.is_csv)
        reply_as_download(request, "result.csv");
    return true;
}
