#include "registry/search.h"

#include "base/error.h"
#include "registry/collect.h"
#include "registry/formula.h"
#include "registry/id.h"
#include "registry/state.h"

struct Results {
    Registry *registry;
    Index *index;
    Weights weights;
    GArray *hits;
    bool more, show_data;
};

Results *results_ref(Results *results)
{
    return g_atomic_rc_box_acquire(results);
}

static void results_clear(void *data)
{
    Results *results = data;
    g_array_unref(results->hits);
    index_unref(results->index);
}

void results_unref(Results *results)
{
    g_atomic_rc_box_release_full(results, results_clear);
}

size_t results_count(const Results *results)
{
    return results->hits->len;
}

bool results_have_more(const Results *results)
{
    return results->more;
}

bool results_show_data(const Results *results)
{
    return results->show_data;
}

Weights results_weights(const Results *results)
{
    return results->weights;
}

Match *results_get(Results *results, size_t number, GError **error)
{
    const Hit *hit = &g_array_index(results->hits, Hit, number);
    g_auto(Bookmark) bookmark = {0};
    Document document;
    if (!segment_document(hit->segment, hit->number, &bookmark, &document, error))
        return NULL;
    Registry *registry = results->registry;
    g_autoptr(Dataset) dataset = results->show_data ? datasets_get(registry->datasets, document.id) : NULL;
    char *path = dataset ? row_path_text(registry->tables, &dataset->directory)
                         : key_join("registry/description", document.id);
    Match *match = g_new(Match, 1);
    *match = (Match){g_strdup(document.id), g_strdup(document.title), path, hit->score, document.quality,
                     document.date};
    return match;
}

void match_free(Match *match)
{
    g_free(match->id);
    g_free(match->title);
    g_free(match->path);
    g_free(match);
}

/* Searching */

static bool read_weights(Registry *registry, Access *access, const char *name, Weights *weights,
                         GError **error)
{
    g_autoptr(GError) cause = NULL;
    unsigned line;
    if (!key_validate(name, NULL) ||
        !access_check(access, &(RowPath){REGISTRY_TABLE, WEIGHTS_COLUMN, name}, R_OK, NULL))
        return error_set(error, EINVAL, "registry/weights/%s is no file that you may read", name);
    if (formula_read(registry->tables, name, weights, &line, &cause))
        return true;
    if (g_str_equal(name, WEIGHTS_DEFAULT_NAME)) {
        *weights = registry_weights(registry);
        return true;
    }
    if (error_code(cause) == ENOENT)
        return error_set(error, EINVAL, "registry/weights/%s is no file that you may read", name);
    return error_set(error, EINVAL, "registry/weights/%s:%u: %s", name, line, cause->message);
}

typedef struct {
    Search search;
    Results *results;
} Asked;

static bool answer(Registry *registry, Index *index, void *data, GError **error)
{
    Asked *asked = data;
    Search search = asked->search;
    search.index = index;
    bool more = false;
    GArray *hits = collect_hits(&search, &more, error);
    if (!hits)
        return false;
    asked->results = g_atomic_rc_box_new(Results);
    *asked->results =
        (Results){registry, index_ref(index),       search.weights ? *search.weights : index->weights, hits,
                  more,     search.query->show_data};
    return true;
}

static void add_filter(Query *query, Field field, const char *name)
{
    if (!name || !*name)
        return;
    g_autofree char *encoded = field == FIELD_CATEGORY ? id_name(name) : id_encode(name);
    g_autoptr(Query) filter = query_for_phrase(field, encoded);
    g_ptr_array_set_size(query->titles, 0); /* a title would match whatever the filter says */
    query->matches_nothing |= filter->matches_nothing;
    if (query->matches_nothing)
        g_ptr_array_set_size(query->clauses, 0);
    else
        g_ptr_array_add(query->clauses, g_ptr_array_steal_index(filter->clauses, 0));
}

static Results *run_query(Registry *registry, const Caller *caller, Query *query,
                          const Refinement *refinement, GError **error)
{
    add_filter(query, FIELD_CATEGORY, refinement->category);
    add_filter(query, FIELD_PUBLISHER, refinement->publisher);
    if (refinement->limit)
        query->limit = refinement->limit;
    g_autoptr(Access) access = access_new(registry->tables, caller);
    Weights weights;
    if (query->weights && !read_weights(registry, access, query->weights, &weights, error))
        return NULL;
    const Weights *chosen = refinement->weights || !query->weights ? refinement->weights : &weights;
    Asked asked = {{registry, access, NULL, query, chosen}, NULL};
    if (!registry_read(registry, answer, &asked, error))
        g_clear_pointer(&asked.results, results_unref);
    return asked.results;
}

/* Text that is no query may still be a record's title. */
static Results *run_text(Registry *registry, const Caller *caller, const char *text,
                         const Refinement *refinement, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Query) query = query_parse(text, &cause);
    g_autoptr(Results) results = query ? run_query(registry, caller, query, refinement, &cause) : NULL;
    if (!results && error_code(cause) == EINVAL) {
        g_autoptr(Query) title = query_for_title(text);
        results = run_query(registry, caller, title, refinement, NULL);
        if (results && !results_count(results))
            g_clear_pointer(&results, results_unref);
    }
    if (!results)
        error_move(error, &cause);
    return g_steal_pointer(&results);
}

static Results *run_name(Registry *registry, const Caller *caller, Field field, const char *name,
                         const Refinement *refinement, GError **error)
{
    g_autoptr(Query) query = query_for_phrase(field, name);
    return run_query(registry, caller, query, refinement, error);
}

static GString *key_for(const Caller *caller, const char *text)
{
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%u %u", caller->uid, caller->gid);
    for (size_t i = 0; i < caller->group_count; i++)
        g_string_append_printf(key, " %u", caller->groups[i]);
    g_string_append_printf(key, "/%s", text);
    return key;
}

static void add_to_key(GString *key, const Refinement *refinement)
{
    const char *filters[] = {refinement->category, refinement->publisher};
    g_string_append_printf(key, " %zu", refinement->limit);
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++)
        g_string_append_printf(key, " %zu:%s", filters[i] ? strlen(filters[i]) : 0,
                               filters[i] ? filters[i] : "");
    for (Standard standard = 0; refinement->weights && standard < STANDARD_COUNT; standard++)
        g_string_append_printf(key, " %a", refinement->weights->weight[standard]);
}

/* `text` is a name in `*field`, or a query if that is NULL. */
static Results *run_cached(Registry *registry, const Caller *caller, const Field *field, const char *text,
                           const Refinement *refinement, GError **error)
{
    if (!registry_catch_up(registry, error))
        return NULL;
    g_autofree char *question = g_strdup_printf("%d %zu:%s", field ? (int)*field : -1, strlen(text), text);
    g_autoptr(GString) key = key_for(caller, question);
    add_to_key(key, refinement);
    uint64_t epoch = sharing_cache_epoch(registry);
    Results *results = cache_get(registry->cache, epoch, key->str);
    if (results)
        return results;
    results = field ? run_name(registry, caller, *field, text, refinement, error)
                    : run_text(registry, caller, text, refinement, error);
    if (results)
        cache_put(registry->cache, epoch, key->str, results);
    return results;
}

Results *registry_search(Registry *registry, const Caller *caller, const char *query, GError **error)
{
    return run_cached(registry, caller, NULL, query, &(Refinement){0}, error);
}

Results *registry_search_refined(Registry *registry, const Caller *caller, const char *query,
                                 const Refinement *refinement, GError **error)
{
    bool is_empty = !query[strspn(query, " \t\n")];
    return run_cached(registry, caller, NULL, is_empty ? "limit:all" : query, refinement, error);
}

Results *registry_browse(Registry *registry, const Caller *caller, Field field, const char *name,
                         size_t limit, GError **error)
{
    return run_cached(registry, caller, &field, name, &(Refinement){.limit = limit}, error);
}

void registry_keep_listing(Registry *registry, const Caller *caller, const char *directory, Results *results)
{
    g_autoptr(GString) key = key_for(caller, directory);
    cache_put(registry->listings, 0, key->str, results_count(results) > SHORT_LISTING_MAX ? results : NULL);
}

Results *registry_last_listing(Registry *registry, const Caller *caller, const char *directory)
{
    g_autoptr(GString) key = key_for(caller, directory);
    return cache_get(registry->listings, 0, key->str);
}
