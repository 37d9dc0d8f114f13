/* A page of results, and the filters that would narrow them. */
#include "fs/handlers/console.h"
#include "registry/dcat.h"
#include "registry/search.h"
#include "registry/text.h"

#include <string.h>

enum { COUNTED_MAX = 10000, PAGE_MAX = 1000, SUMMARY_CHARACTERS = 280 };

/* The index has no publishers' whole names, so filters come from reading the best records. */
enum { FACET_SAMPLE = 2000, FACETS_MAX = 12, FACET_BYTES_MAX = 255 };

typedef struct {
    const Call *call;
    char *query, *category, *publisher;
} Question;

static Question question_of(const Call *call)
{
    return (Question){call, argument_text(call, "query"), argument_text(call, "category"),
                      argument_text(call, "publisher")};
}

static void question_clear(Question *question)
{
    g_free(question->query);
    g_free(question->category);
    g_free(question->publisher);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Question, question_clear)

static Results *ask(const Question *question, const Weights *weights, size_t limit, GError **error)
{
    return registry_search_refined(
        question->call->services->registry, question->call->caller, question->query,
        &(Refinement){question->category, question->publisher, weights, limit}, error);
}

static json_t *summary_of(const char *description)
{
    bool is_long = g_utf8_strlen(description, -1) > SUMMARY_CHARACTERS;
    g_autofree char *start = is_long ? g_utf8_substring(description, 0, SUMMARY_CHARACTERS) : NULL;
    return is_long ? json_sprintf("%s…", start) : json_text(description);
}

/* A record that has gone since the search still shows, with what the index knows. */
static json_t *describe(Registry *registry, const Match *match, size_t number)
{
    g_autoptr(Record) record = registry_record(registry, match->id, NULL, NULL);
    g_autofree char *date = match->date == DATE_NONE ? NULL : date_format(match->date);
    return json_pack("{s:I, s:o, s:o, s:o, s:f, s:o, s:s?, s:o, s:o}", "rank", (json_int_t)number + 1, "id",
                     json_text(match->id), "ref", json_url_path(match->id), "title", json_text(match->title),
                     "score", match->score, "quality", dcat_by_standard(match->quality.score), "date", date,
                     "publisher", json_text(record ? record->publisher : ""), "summary",
                     summary_of(record ? record->description : ""));
}

json_t *handle_find(Call *call, GError **error)
{
    g_auto(Question) question = question_of(call);
    g_autofree char *trial = argument_text(call, "weights");
    Weights weights;
    if (*trial && !weights_parse(slice_of(trial, strlen(trial)), NULL, &weights, NULL, error)) {
        g_prefix_error(error, "weights: ");
        return NULL;
    }
    size_t offset = argument_count(call, "offset", INT_MAX);
    size_t end = offset + argument_count(call, "limit", PAGE_MAX);
    g_autoptr(Results) results = ask(&question, *trial ? &weights : NULL, MAX(end, COUNTED_MAX), error);
    if (!results)
        return NULL;
    g_autoptr(json_t) items = json_array();
    for (size_t i = offset; i < MIN(end, results_count(results)); i++) {
        g_autoptr(Match) match = results_get(results, i, error);
        if (!match)
            return NULL;
        json_array_append_new(items, describe(call->services->registry, match, i));
    }
    weights = results_weights(results);
    return json_pack("{s:I, s:b, s:o, s:O}", "total", (json_int_t)results_count(results), "total_is_exact",
                     !results_have_more(results), "weights", dcat_by_standard(weights.weight), "items",
                     items);
}

/* Facets */

typedef struct {
    char *name;
    size_t count;
    bool is_exact;
} Facet;

static void facet_free(void *facet)
{
    g_free(((Facet *)facet)->name);
    g_free(facet);
}

static int most_first(const void *left, const void *right)
{
    const Facet *a = left, *b = right;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count) : strcmp(a->name, b->name);
}

static void sight(GHashTable *facets, const char *name)
{
    if (!*name || strlen(name) > FACET_BYTES_MAX)
        return;
    g_autofree char *key = text_key(name);
    Facet *facet = g_hash_table_lookup(facets, key);
    if (!facet) {
        facet = g_memdup2(&(Facet){.name = g_strdup(name)}, sizeof *facet);
        g_hash_table_insert(facets, g_steal_pointer(&key), facet);
    }
    facet->count++;
}

/* Each count comes from the search that the filter would run, so the two cannot disagree. */
static json_t *count_commonest(const Question *question, GHashTable *facets, Field field, GError **error)
{
    g_autoptr(GList) sighted = g_list_sort(g_hash_table_get_values(facets), most_first);
    g_autoptr(GList) counted = NULL;
    for (GList *each = sighted; each && g_list_position(sighted, each) < FACETS_MAX; each = each->next) {
        Facet *facet = each->data;
        Question narrower = *question;
        *(field == FIELD_CATEGORY ? &narrower.category : &narrower.publisher) = facet->name;
        g_autoptr(Results) results = ask(&narrower, NULL, COUNTED_MAX, error);
        if (!results)
            return NULL;
        *facet = (Facet){facet->name, results_count(results), !results_have_more(results)};
        if (facet->count)
            counted = g_list_insert_sorted(counted, facet, most_first);
    }
    json_t *list = json_array();
    for (GList *each = counted; each; each = each->next) {
        const Facet *facet = each->data;
        json_array_append_new(list, json_pack("{s:o, s:I, s:b}", "name", json_text(facet->name), "total",
                                              (json_int_t)facet->count, "total_is_exact", facet->is_exact));
    }
    return list;
}

json_t *handle_facets(Call *call, GError **error)
{
    g_auto(Question) question = question_of(call);
    g_autoptr(Results) results = ask(&question, NULL, COUNTED_MAX, error);
    if (!results)
        return NULL;
    g_autoptr(GHashTable) categories = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, facet_free);
    g_autoptr(GHashTable) publishers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, facet_free);
    for (size_t i = 0; i < MIN(results_count(results), FACET_SAMPLE); i++) {
        g_autoptr(Match) match = results_get(results, i, error);
        if (!match)
            return NULL;
        g_autoptr(Record) record = registry_record(call->services->registry, match->id, NULL, NULL);
        for (unsigned k = 0; record && k < record->categories->len; k++)
            sight(categories, record->categories->pdata[k]);
        sight(publishers, record ? record->publisher : "");
    }
    g_autoptr(json_t) by_category = count_commonest(&question, categories, FIELD_CATEGORY, error);
    json_t *by_publisher =
        by_category ? count_commonest(&question, publishers, FIELD_PUBLISHER, error) : NULL;
    return by_publisher ? json_pack("{s:O, s:o}", "category", by_category, "publisher", by_publisher) : NULL;
}
