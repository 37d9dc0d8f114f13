/* Asking the registry. Each call first catches up, and shows only records that the caller may read.
 * Safe from any thread. Errors: EIO, and ENOSPC while a lost index cannot be built anew. */
#pragma once

#include "registry/query.h"
#include "registry/registry.h"
#include "registry/weights.h"

/* Records in rank order. Reference counted, and never changed. Unref them before closing the registry. */
typedef struct Results Results;

/* Errors: EINVAL for a malformed query, also for weights that are missing, unreadable or invalid. */
Results *registry_search(Registry *registry, const Caller *caller, const char *query, GError **error);

/* What a form adds to a query. The filters are whole names, and "" or NULL leaves a member out. */
typedef struct {
    const char *category, *publisher;
    const Weights *weights;
    size_t limit; /* in place of the query's */
} Refinement;

/* As registry_search(), but an empty query matches every record. */
Results *registry_search_refined(Registry *registry, const Caller *caller, const char *query,
                                 const Refinement *refinement, GError **error);

/* The best `limit` records of the category, or with the words, that `name` gives. */
Results *registry_browse(Registry *registry, const Caller *caller, Field field, const char *name,
                         size_t limit, GError **error);

/* A walk of a long listing would run its query again for each name while anyone writes. So it is kept, for
 * this caller, until the next listing or a pause. It is out of date: show a match from it only if
 * registry_scores() admits the record. The result may be NULL. */
enum { SHORT_LISTING_MAX = 100, LISTING_IDLE_SECONDS = 10 };
void registry_keep_listing(Registry *registry, const Caller *caller, const char *directory, Results *results);
Results *registry_last_listing(Registry *registry, const Caller *caller, const char *directory);

Results *results_ref(Results *results);
void results_unref(Results *results);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Results, results_unref)

size_t results_count(const Results *results);
bool results_have_more(const Results *results);
bool results_show_data(const Results *results);

typedef struct {
    char *id, *title;
    char *path; /* below the mount: of the record, or with show:data of the dataset's directory */
    double score;
    Quality quality;
    int64_t date;
} Match;

/* `number` counts from 0. The caller frees the match. */
Match *results_get(Results *results, size_t number, GError **error);
void match_free(Match *match);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Match, match_free)

/* The weights behind the results' scores. */
Weights results_weights(const Results *results);

/* The directory names, in order, of the categories (FIELD_CATEGORY) or else of the keywords that records
 * declare. The caller frees the array. */
GPtrArray *registry_names(Registry *registry, const Caller *caller, Field field, GError **error);

/* Errors: ENOENT unless `id` is a valid record that the caller may read. */
bool registry_scores(Registry *registry, Access *access, const char *id, Quality *quality, GError **error);

/* The weights of registry/weights/default, or the last valid ones. */
Weights registry_weights(Registry *registry);

/* Reads a record, for the caller to free, and its quality_date() unless `date` is NULL. It checks no
 * permission. Errors: ENOENT unless `id` is a valid record. */
Record *registry_record(Registry *registry, const char *id, int64_t *date, GError **error);

/* The directory of a dataset in this store, below the mount, or NULL. It checks no permission. */
char *registry_dataset_path(Registry *registry, const char *id);

/* A new object that gives, by standard, what would raise each score below 1. It checks no permission. */
json_t *registry_advice(Registry *registry, const char *id);
