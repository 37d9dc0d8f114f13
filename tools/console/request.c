#include "tools/console/request.h"

#include <string.h>

unsigned http_status(const GError *error)
{
    static const struct {
        unsigned status;
        int codes[7];
    } statuses[] = {
        {MHD_HTTP_BAD_REQUEST, {EINVAL, ENAMETOOLONG, ELOOP, EISDIR, ENOTDIR}},
        {MHD_HTTP_UNAUTHORIZED, {ENOKEY}},
        {MHD_HTTP_FORBIDDEN, {EACCES, EPERM, EXDEV, EROFS}},
        {MHD_HTTP_NOT_FOUND, {ENOENT}},
        {MHD_HTTP_METHOD_NOT_ALLOWED, {EBADRQC}},
        {MHD_HTTP_CONFLICT, {EEXIST, ESTALE, EALREADY, ECANCELED, EBUSY, ENOTSUP}},
        {MHD_HTTP_CONTENT_TOO_LARGE, {E2BIG}},
        {MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, {EMEDIUMTYPE}},
        {MHD_HTTP_RANGE_NOT_SATISFIABLE, {ERANGE}},
        {MHD_HTTP_UNPROCESSABLE_CONTENT, {EBADMSG, EFBIG, EMSGSIZE, ETIMEDOUT, ENOMEM}},
        {MHD_HTTP_TOO_MANY_REQUESTS, {EUSERS}},
        {MHD_HTTP_SERVICE_UNAVAILABLE, {ENOTCONN, EPIPE, EAGAIN, EHOSTUNREACH, EINTR}},
        {MHD_HTTP_INSUFFICIENT_STORAGE, {ENOSPC}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(statuses); i++)
        for (const int *code = statuses[i].codes; *code; code++)
            if (*code == error_code(error))
                return statuses[i].status;
    return MHD_HTTP_INTERNAL_SERVER_ERROR;
}

void request_clear(Request *request)
{
    g_free(request->path);
    g_hash_table_unref(request->arguments);
    g_ptr_array_unref(request->query_names);
    json_decref(request->body);
    g_free(request->address);
    g_clear_pointer(&request->account, account_free);
    json_decref(request->as);
    g_free(request->session);
    g_free(request->audit_user);
    g_free(request->audit_detail);
    g_clear_pointer(&request->response, MHD_destroy_response);
}

const char *request_header(const Request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *request_text(const Request *request, const char *name)
{
    const char *text = g_hash_table_lookup(request->arguments, name);
    return text ? text : "";
}

bool request_number(const Request *request, const char *name, size_t least, size_t most, size_t *value,
                    GError **error)
{
    const char *text = g_hash_table_lookup(request->arguments, name);
    guint64 number = *value;
    if (text && !g_ascii_string_to_unsigned(text, 10, least, most, &number, NULL))
        return error_set(error, EINVAL, "\"%s\" takes a whole number from %zu to %zu, not \"%.100s\"", name,
                         least, most, text);
    *value = number;
    return true;
}

bool request_page(const Request *request, size_t usual_limit, Page *page, GError **error)
{
    enum { OFFSET_MAX = 1000000 };
    *page = (Page){0, usual_limit};
    return request_number(request, "offset", 0, OFFSET_MAX, &page->offset, error) &&
           request_number(request, "limit", 1, PAGE_MAX, &page->limit, error);
}

bool request_unpack(const Request *request, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_error_t cause;
    int result = json_vunpack_ex(request->body, &cause, JSON_STRICT, format, arguments);
    va_end(arguments);
    return result == 0 || error_set(error, EINVAL, "the body does not fit this route: %s", cause.text);
}

json_t *request_call(const Request *request, const char *name, json_t *arguments, GError **error)
{
    g_assert(request->as); /* or the call would be the console's own */
    return pool_call(request->console->pool, request->as, name, arguments, NULL, error);
}

bool reply_with(Request *request, const char *media_type, struct MHD_Response *response)
{
    if (!response)
        g_error("there is no memory for a reply");
    g_clear_pointer(&request->response, MHD_destroy_response);
    request->response = response;
    reply_header(request, MHD_HTTP_HEADER_CONTENT_TYPE, "%s", media_type);
    return true;
}

bool reply_bytes(Request *request, const char *media_type, Slice bytes)
{
    return reply_with(request, media_type,
                      MHD_create_response_from_buffer(bytes.size, (void *)bytes.data, MHD_RESPMEM_MUST_COPY));
}

bool reply_json(Request *request, json_t *value)
{
    g_autoptr(json_t) owned = value;
    g_autofree char *text = owned ? json_dumps(owned, JSON_COMPACT | JSON_REAL_PRECISION(15)) : NULL;
    g_autofree char *line = text ? g_strconcat(text, "\n", NULL) : NULL;
    return line && reply_bytes(request, "application/json", slice_of(line, strlen(line)));
}

void reply_header(Request *request, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!MHD_add_response_header(request->response, name, value))
        g_error("cannot add the header %s", name);
}

void reply_failure(Request *request, const GError *error)
{
    request->status = http_status(error);
    reply_json(request,
               json_pack("{s:i, s:o}", "status", request->status, "cause", json_text(error->message)));
    if (request->status == MHD_HTTP_UNAUTHORIZED)
        reply_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (request->status == MHD_HTTP_TOO_MANY_REQUESTS)
        reply_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "%d", GUESS_SECONDS);
}

void reply_as_download(Request *request, const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1), *encoded = g_uri_escape_string(valid, NULL, false);
    g_autofree char *plain = g_strcanon(g_strdup(name), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-_+ ", '_');
    reply_header(request, MHD_HTTP_HEADER_CONTENT_DISPOSITION,
                 "attachment; filename=\"%s\"; filename*=UTF-8''%s", plain, encoded);
    reply_header(request, "Content-Security-Policy", "sandbox");
}

static void append_argument(GString *url, const char *name, const char *value)
{
    g_string_append_printf(url, "%s=", name);
    g_string_append_uri_escaped(url, value, "/:,", false);
}

char *request_url_with(const Request *request, const char *argument, const char *value)
{
    GString *url = g_string_append_uri_escaped(g_string_new(NULL), request->path, "/:%", false);
    g_string_append_c(url, '?');
    for (unsigned i = 0; i < request->query_names->len; i++) {
        const char *name = request->query_names->pdata[i];
        if (g_str_equal(name, argument))
            continue;
        append_argument(url, name, request_text(request, name));
        g_string_append_c(url, '&');
    }
    append_argument(url, argument, value);
    return g_string_free(url, false);
}

bool reply_linked(Request *request, json_t *object, const char *argument, const char *value)
{
    if (!object)
        return false;
    g_autofree char *url = value ? request_url_with(request, argument, value) : NULL;
    json_object_set_new(object, "next", url ? json_string(url) : json_null());
    return reply_json(request, object);
}

bool reply_page(Request *request, json_t *object, Page page)
{
    size_t end = page.offset + page.limit;
    bool has_more = (json_int_t)end < json_integer_value(json_object_get(object, "total")) ||
                    json_is_false(json_object_get(object, "total_is_exact"));
    g_autofree char *next = has_more ? g_strdup_printf("%zu", end) : NULL;
    return reply_linked(request, object, "offset", next);
}

bool reply_page_of(Request *request, json_t *array, Page page)
{
    g_autoptr(json_t) all = array;
    if (!all)
        return false;
    json_t *items = json_array();
    for (size_t i = page.offset; i < MIN(page.offset + page.limit, json_array_size(all)); i++)
        json_array_append(items, json_array_get(all, i));
    return reply_page(
        request, json_pack("{s:I, s:o}", "total", (json_int_t)json_array_size(all), "items", items), page);
}
