/* The daemon's side of `regionfs search` and `regionfs rerank`. */
#include "registry/search.h"
#include "base/error.h"
#include "fs/control.h"
#include "registry/dcat.h"

static json_t *describe(const Match *match, size_t number)
{
    g_autofree char *date = match->date == DATE_NONE ? NULL : date_format(match->date);
    return json_pack("{s:I, s:o, s:o, s:f, s:o, s:s?, s:o}", "rank", (json_int_t)number + 1, "id",
                     json_text(match->id), "title", json_text(match->title), "score", match->score, "quality",
                     dcat_by_standard(match->quality.score), "date", date, "path", json_exact(match->path));
}

json_t *handle_search(Call *call, GError **error)
{
    Registry *registry = call->services->registry;
    g_autofree char *query = json_exact_get(json_object_get(call->request, "query"));
    if (!query) {
        error_set(error, EINVAL, "the request has no query");
        return NULL;
    }
    g_autoptr(Results) results = registry_search(registry, call->caller, query, error);
    if (!results)
        return NULL;
    Weights weights = results_weights(results);
    for (size_t i = 0; i < results_count(results); i++) {
        g_autoptr(Match) match = results_get(results, i, error);
        if (!match)
            return NULL;
        g_autoptr(json_t) item = describe(match, i);
        if (json_is_true(json_object_get(call->request, "explain"))) {
            json_object_set_new(item, "weights", dcat_by_standard(weights.weight));
            json_object_set_new(item, "advice", registry_advice(registry, match->id));
        }
        if (!call_send_item(call, item, (Slice){0}, error))
            return NULL;
    }
    return json_pack("{s:b}", "more", results_have_more(results));
}

/* The count covers every user's records, so only an operator is told it. */
static bool send_progress(uint64_t records, void *data, GError **error)
{
    Call *call = data;
    g_autoptr(json_t) item = json_object();
    if (caller_is_operator(call->caller))
        json_object_set_new(item, "records", json_integer((json_int_t)records));
    return call_send_item(call, item, (Slice){0}, error);
}

json_t *handle_rerank(Call *call, GError **error)
{
    if (!registry_rerank_watched(call->services->registry, send_progress, call, error))
        return NULL;
    return registry_stats(call->services->registry, call->caller);
}
