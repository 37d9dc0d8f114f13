/* Searching, records and weights, and the catalog for harvesters. */
#include "registry/standard.h"
#include "tools/console/routes.h"

#include <string.h>

enum { RESULTS_DEFAULT = 20, HARVEST_BLOCK_BYTES = 65536 };

static json_t *question_of(const Request *request)
{
    return json_pack("{s:o, s:o, s:o}", "query", json_exact(request_text(request, "q")), "category",
                     json_exact(request_text(request, "category")), "publisher",
                     json_exact(request_text(request, "publisher")));
}

bool api_search(Request *request, GError **error)
{
    Page page;
    if (!request_page(request, RESULTS_DEFAULT, &page, error))
        return false;
    g_autofree char *weights = g_strdelimit(g_strdup(request_text(request, "weights")), ",", '\n');
    json_t *question = question_of(request);
    json_object_update_new(question, json_pack("{s:o, s:I, s:I}", "weights", json_exact(weights), "offset",
                                               (json_int_t)page.offset, "limit", (json_int_t)page.limit));
    return reply_page(request, request_call(request, "console-find", question, error), page);
}

bool api_facets(Request *request, GError **error)
{
    return reply_json(request, request_call(request, "console-facets", question_of(request), error));
}

bool api_record(Request *request, GError **error)
{
    json_t *arguments = json_pack("{s:o}", "id", json_exact(request_text(request, "record")));
    return reply_json(request, request_call(request, "console-record", arguments, error));
}

bool api_weights(Request *request, GError **error)
{
    return reply_json(request, request_call(request, "console-weights", NULL, error));
}

bool api_save_weights(Request *request, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const char *name;
    json_t *weight;
    json_object_foreach(request->body, name, weight)
    {
        g_autofree char *unknown =
            standard_named(name) == STANDARD_COUNT ? standard_describe_unknown(name) : NULL;
        if (unknown)
            return error_set(error, EINVAL, "%s", unknown);
        if (!json_is_number(weight))
            return error_set(error, EINVAL, "the weight of %s is not a number", name);
        g_string_append_printf(text, "%s = %.15g\n", name, json_number_value(weight));
    }
    request->audit_detail = g_strchomp(g_strdelimit(g_strdup(text->str), "\n", ' '));
    json_t *arguments = json_pack("{s:o}", "weights", json_exact(text->str));
    return reply_json(request, request_call(request, "console-weights", arguments, error));
}

bool api_problems(Request *request, GError **error)
{
    Page page;
    return request_page(request, PAGE_DEFAULT, &page, error) &&
           reply_page_of(request, request_call(request, "console-problems", NULL, error), page);
}

/* /data.json, a batch at a time. It outlives its request. */
typedef struct {
    Pool *pool;
    json_t *as;
    json_t *last; /* the ID to go on after; null at the end */
    bool has_records;
    GByteArray *text;
    size_t sent;
} Harvest;

static void harvest_free(void *data)
{
    Harvest *harvest = data;
    json_decref(harvest->as);
    json_decref(harvest->last);
    g_byte_array_unref(harvest->text);
    g_free(harvest);
}

static void put_text(GByteArray *out, const char *text)
{
    put_raw(out, slice_of(text, strlen(text)));
}

static bool fetch_batch(Harvest *harvest, GError **error)
{
    g_autoptr(GByteArray) batch = g_byte_array_new();
    json_t *arguments = json_pack("{s:o*}", "after", g_steal_pointer(&harvest->last));
    if (!(harvest->last = pool_call(harvest->pool, harvest->as, "console-harvest", arguments, batch, error)))
        return false;
    put_text(harvest->text, harvest->has_records && batch->len ? ",\n" : "");
    put_raw(harvest->text, slice_of_array(batch));
    put_text(harvest->text, json_is_null(harvest->last) ? "\n]}\n" : "");
    harvest->has_records |= batch->len > 0;
    return true;
}

/* After a failure the connection is cut, so that no harvester takes a part for the whole. */
static ssize_t send_harvest(void *data, G_GNUC_UNUSED uint64_t position, char *buffer, size_t room)
{
    Harvest *harvest = data;
    if (harvest->sent == harvest->text->len) {
        g_autoptr(GError) error = NULL;
        if (json_is_null(harvest->last))
            return MHD_CONTENT_READER_END_OF_STREAM;
        g_byte_array_set_size(harvest->text, harvest->sent = 0);
        if (!fetch_batch(harvest, &error)) {
            g_warning("/data.json was cut short: %s", error->message);
            return MHD_CONTENT_READER_END_WITH_ERROR;
        }
    }
    size_t size = MIN(room, harvest->text->len - harvest->sent);
    memcpy(buffer, harvest->text->data + harvest->sent, size);
    harvest->sent += size;
    return (ssize_t)size;
}

bool api_harvest(Request *request, GError **error)
{
    const char *publish_as = request->console->publish_as;
    if (!request->as && !publish_as)
        return error_set(error, ENOKEY, "send a token, or have the console started with --publish-as");
    json_t *as = request->as ? json_incref(request->as) : unix_identity(publish_as, error);
    if (!as)
        return false;
    Harvest *harvest =
        g_memdup2(&(Harvest){request->console->pool, as, .text = g_byte_array_new()}, sizeof *harvest);
    put_text(harvest->text,
             "{\"@type\":\"dcat:Catalog\","
             "\"conformsTo\":\"https://project-open-data.cio.gov/v1.1/schema\",\"dataset\":[\n");
    if (!fetch_batch(harvest, error)) {
        harvest_free(harvest);
        return false;
    }
    return reply_with(request, "application/json",
                      MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, HARVEST_BLOCK_BYTES, send_harvest,
                                                        harvest, harvest_free));
}
