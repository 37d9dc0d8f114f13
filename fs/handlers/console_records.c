/* One record in full, all of them for a harvester, and what stewards look after. */
#include "fs/handlers/console.h"
#include "registry/dcat.h"
#include "registry/formula.h"
#include "registry/search.h"
#include "registry/vocabulary.h"
#include "table/names.h"

#include <string.h>
#include <sys/stat.h>

enum { ROWS_PER_SCAN = 256 };
#define HARVEST_BYTES (256 * KIB) /* a batch ends with the record that takes it past this */

/* Records come from strangers, so only http and https become links. */
static json_t *link_to(const char *text)
{
    const char *scheme = text_is_url(text) ? g_uri_peek_scheme(text) : NULL;
    if (g_strcmp0(scheme, "http") == 0 || g_strcmp0(scheme, "https") == 0)
        return json_text(text);
    if (!text_is_doi(text))
        return json_null();
    g_autofree char *doi = g_uri_escape_string(strstr(text, "10."), "/", false);
    return json_sprintf("https://doi.org/%s", doi);
}

static void add_link(json_t *links, const char *kind, const char *text, const char *format)
{
    if (*text)
        json_array_append_new(links, json_pack("{s:s, s:o, s:o, s:o}", "kind", kind, "text", json_text(text),
                                               "url", link_to(text), "format", json_text(format)));
}

static json_t *links_of(const Record *record)
{
    json_t *links = json_array();
    for (unsigned i = 0; i < record->resources->len; i++) {
        const Resource *resource = &g_array_index(record->resources, Resource, i);
        add_link(links, resource->direct ? "download" : "access", resource->url,
                 *resource->format ? resource->format : resource->media_type);
    }
    add_link(links, "page", record->landing_page, "");
    add_link(links, "doi", record->doi, "");
    add_link(links, "documentation", record->documentation, "");
    add_link(links, "licence", record->licence, "");
    for (unsigned i = 0; i < record->references->len; i++)
        add_link(links, "reference", record->references->pdata[i], "");
    return links;
}

json_t *handle_record(Call *call, GError **error)
{
    Registry *registry = call->services->registry;
    g_autofree char *id = argument_text(call, "id");
    g_autoptr(Access) access = access_new(call->services->tables, call->caller);
    Quality quality;
    int64_t time;
    if (!key_validate(id, error) || !registry_scores(registry, access, id, &quality, error))
        return NULL;
    g_autoptr(Record) record = registry_record(registry, id, &time, error);
    if (!record)
        return NULL;
    Weights weights = registry_weights(registry);
    g_autofree char *date = time == DATE_NONE ? NULL : date_format(time);
    g_autofree char *data = registry_dataset_path(registry, id);
    json_t *shown =
        json_pack("{s:o, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:s?}", "id", json_text(id), "format",
                  record_format_name(record->format), "title", json_text(record->title), "description",
                  json_text(record->description), "publisher", json_text(record->publisher), "authors",
                  dcat_texts(record->authors), "contact", json_text(record->contact_name), "access",
                  json_text(record->access), "categories", dcat_texts(record->categories), "keywords",
                  dcat_texts(record->keywords), "date", date);
    json_object_update_new(
        shown,
        json_pack("{s:f, s:o, s:o, s:o, s:o, s:o, s:O}", "score", weights_overall(&weights, &quality),
                  "quality", dcat_by_standard(quality.score), "weights", dcat_by_standard(weights.weight),
                  "advice", registry_advice(registry, id), "links", links_of(record), "data",
                  data ? json_url_path(data) : json_null(), "source", record->json));
    return shown;
}

/* Leaves out what is no record, and what the caller may not read. */
static bool add_dataset(Registry *registry, Access *access, const char *id, GString *batch, GError **error)
{
    g_autoptr(GError) cause = NULL;
    Quality quality;
    int64_t date;
    g_autoptr(Record) record = registry_scores(registry, access, id, &quality, &cause)
                                   ? registry_record(registry, id, &date, &cause)
                                   : NULL;
    if (!record)
        return error_code(cause) == ENOENT || error_move(error, &cause);
    g_autoptr(json_t) dataset = dcat_of_record(record, id, &quality, date);
    g_autofree char *text = json_dumps(dataset, JSON_COMPACT);
    g_string_append(g_string_append(batch, batch->len ? ",\n" : ""), text);
    return true;
}

/* The result is the last record's ID, or null at the end. It never names a record that was left out. */
json_t *handle_harvest(Call *call, GError **error)
{
    Tables *tables = call->services->tables;
    g_autofree char *last = argument_text(call, "after");
    g_autoptr(Access) access = access_new(tables, call->caller);
    g_autoptr(GString) batch = g_string_new(NULL);
    if (!registry_catch_up(call->services->registry, error))
        return NULL;
    for (bool has_more = true; has_more && batch->len < HARVEST_BYTES;) {
        g_autofree char *start = *last ? key_after(last) : g_strdup("");
        g_autoptr(GPtrArray) rows =
            row_scan(tables, &(RowPath){REGISTRY_TABLE, DESCRIPTION_COLUMN, start}, "", ROWS_PER_SCAN, error);
        if (!rows)
            return NULL;
        for (unsigned i = 0; i < rows->len && batch->len < HARVEST_BYTES; i++) {
            const Row *row = rows->pdata[i];
            if (S_ISREG(row->entry->mode) &&
                !add_dataset(call->services->registry, access, row->key, batch, error))
                return NULL;
            g_free(last);
            last = g_strdup(row->key);
        }
        has_more = rows->len == ROWS_PER_SCAN;
    }
    if (!call_send_item(call, NULL, slice_of(batch->str, batch->len), error))
        return NULL;
    return batch->len < HARVEST_BYTES ? json_null() : json_exact(last);
}

json_t *handle_problems(Call *call, GError **error)
{
    return registry_problems(call->services->registry, call->caller, error);
}

static bool save_weights(const Call *call, const char *text, GError **error)
{
    Tables *tables = call->services->tables;
    g_autoptr(Access) access = access_new(tables, call->caller);
    RowPath file = {REGISTRY_TABLE, WEIGHTS_COLUMN, WEIGHTS_DEFAULT_NAME};
    g_autoptr(Entry) existing = row_get(tables, &(RowRef){.path = file}, NULL);
    Slice content = slice_of(text, strlen(text));
    if (call->services->read_only)
        return error_set(error, EROFS, "the mount is read-only");
    return weights_parse(content, NULL, &(Weights){0}, NULL, error) &&
           access_check(access, existing ? &file : &(RowPath){REGISTRY_TABLE, WEIGHTS_COLUMN, ""},
                        existing ? W_OK : W_OK | X_OK, error) &&
           row_put(tables, &file,
                   &(NewRow){.mode = S_IFREG | 0644, .uid = call->caller->uid, .gid = call->caller->gid},
                   content, NULL, error) &&
           tables_sync(tables, error);
}

json_t *handle_weights(Call *call, GError **error)
{
    g_autofree char *text = json_exact_get(json_object_get(call->request, "weights"));
    if ((text && !save_weights(call, text, error)) || !registry_catch_up(call->services->registry, error))
        return NULL;
    Weights weights = registry_weights(call->services->registry);
    return dcat_by_standard(weights.weight);
}
