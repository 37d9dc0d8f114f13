/* What the registry's directories show besides results: names, and one record's scores. */
#include "base/error.h"
#include "registry/local.h"
#include "registry/material.h"
#include "registry/state.h"

#include <string.h>

/* Names */

typedef struct {
    Access *access;
    TermKind kind;
    GHashTable *names; /* by key */
} Naming;

static bool has_readable(Registry *registry, Access *access, const Part *part, const Term *term, bool *has,
                         GError **error)
{
    Bits found = {0};
    if (!segment_postings(part->segment, term, &found, NULL, error))
        return false;
    bits_subtract(&found, &part->dead);
    g_auto(Bookmark) bookmark = {0};
    for (unsigned number = bits_next(&found, 0); number != BITS_END; number = bits_next(&found, number + 1)) {
        Document document;
        if (!segment_document(part->segment, number, &bookmark, &document, error))
            return false;
        if ((*has = registry_check_read(registry, access, document.id, NULL)))
            break;
    }
    return true;
}

/* Of the spellings of one category, the first in byte order names it. */
static bool add_name(Registry *registry, Naming *naming, const Part *part, const Term *term, GError **error)
{
    size_t length = strcspn(term->text, TERM_SEPARATOR);
    g_autofree char *key = g_strndup(term->text, length);
    const char *name = term->text[length] ? term->text + length + 1 : term->text;
    const char *known = g_hash_table_lookup(naming->names, key);
    bool is_seen = false;
    if ((!known || strcmp(name, known) < 0) &&
        !has_readable(registry, naming->access, part, term, &is_seen, error))
        return false;
    if (is_seen)
        g_hash_table_insert(naming->names, g_steal_pointer(&key), g_strdup(name));
    return true;
}

static bool read_names(Registry *registry, Index *index, void *data, GError **error)
{
    Naming *naming = data;
    for (unsigned i = 0; i < index->parts->len; i++) {
        const Part *part = index_part(index, i);
        g_autoptr(GArray) terms = terms_new();
        if (!segment_terms(part->segment, naming->kind, "", true, terms, error))
            return false;
        for (unsigned j = 0; j < terms->len; j++)
            if (!add_name(registry, naming, part, &g_array_index(terms, Term, j), error))
                return false;
    }
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *registry_names(Registry *registry, const Caller *caller, Field field, GError **error)
{
    g_autoptr(Access) access = access_new(registry->tables, caller);
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Naming naming = {access, field == FIELD_CATEGORY ? TERM_CATEGORY : TERM_KEYWORD, names};
    if (!registry_read(registry, read_names, &naming, error))
        return NULL;
    GPtrArray *list = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, names);
    for (void *name; g_hash_table_iter_next(&iterator, NULL, &name);)
        g_ptr_array_add(list, g_strdup(name));
    g_ptr_array_sort(list, compare_names);
    return list;
}

/* One record */

typedef struct {
    const char *id;
    Quality *quality;
    bool is_found;
} Scored;

static bool read_scores(Registry *registry G_GNUC_UNUSED, Index *index, void *data, GError **error)
{
    Scored *scored = data;
    g_auto(Lookup) lookup = {0};
    if (!index_find(index, scored->id, &lookup, error))
        return false;
    scored->is_found = lookup.part && !lookup.document.is_problem;
    *scored->quality = lookup.document.quality;
    return true;
}

bool registry_scores(Registry *registry, Access *access, const char *id, Quality *quality, GError **error)
{
    Scored scored = {id, quality, false};
    return registry_read(registry, read_scores, &scored, error) &&
           ((scored.is_found && registry_check_read(registry, access, id, NULL)) ||
            error_set(error, ENOENT, "there is no record %s", id));
}

/* Unlike material_read(), it does not walk a local dataset's files. */
Record *registry_record(Registry *registry, const char *id, int64_t *date, GError **error)
{
    g_autoptr(Dataset) dataset = datasets_get(registry->datasets, id);
    RowPath path = dataset ? dataset->file : (RowPath){REGISTRY_TABLE, DESCRIPTION_COLUMN, id};
    g_autoptr(Entry) entry = NULL;
    g_autoptr(GBytes) content = NULL;
    if (!file_entry(registry->tables, &path, &entry, error) ||
        (entry && record_check_size(entry->size, NULL) &&
         !(content = row_read_all(registry->tables, path.table, entry, error))))
        return NULL;
    Record *record = content ? record_parse(slice_of_bytes(content), NULL, NULL) : NULL;
    if (!record)
        error_set(error, ENOENT, "there is no record %s", id);
    else if (date)
        *date = quality_date(record, &(QualityContext){.is_local = dataset, .mtime = entry->mtime.tv_sec});
    return record;
}

char *registry_dataset_path(Registry *registry, const char *id)
{
    g_autoptr(Dataset) dataset = datasets_get(registry->datasets, id);
    return dataset ? row_path_text(registry->tables, &dataset->directory) : NULL;
}

json_t *registry_advice(Registry *registry, const char *id)
{
    g_autoptr(Index) index = registry_index(registry);
    g_autoptr(Material) material = material_read(registry->tables, registry->datasets, id);
    QualityContext context;
    g_autoptr(Record) record = material ? material_parse(material, index, &context) : NULL;
    json_t *all = json_object();
    for (Standard standard = 0; record && standard < STANDARD_COUNT; standard++) {
        g_autofree char *advice = quality_advice(record, &context, standard);
        if (advice)
            json_object_set_new(all, standard_names[standard], json_text(advice));
    }
    return all;
}
