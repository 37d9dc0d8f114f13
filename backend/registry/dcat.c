#include "registry/dcat.h"

json_t *dcat_texts(const GPtrArray *texts)
{
    json_t *array = json_array();
    for (unsigned i = 0; i < texts->len; i++)
        json_array_append_new(array, json_text(texts->pdata[i]));
    return array;
}

json_t *dcat_by_standard(const double values[STANDARD_COUNT])
{
    json_t *object = json_object();
    for (Standard standard = 0; standard < STANDARD_COUNT; standard++)
        json_object_set_new(object, standard_names[standard], json_real(values[standard]));
    return object;
}

static void put_text(json_t *object, const char *name, const char *text)
{
    if (*text)
        json_object_set_new(object, name, json_text(text));
}

static void put_texts(json_t *object, const char *name, const GPtrArray *texts)
{
    if (texts->len)
        json_object_set_new(object, name, dcat_texts(texts));
}

static void put_date(json_t *object, const char *name, int64_t time)
{
    g_autofree char *text = time == DATE_NONE ? NULL : date_format(time);
    put_text(object, name, text ? text : "");
}

static void put_contact(json_t *dataset, const Record *record)
{
    if (!*record->contact_name && !*record->contact_email)
        return;
    json_t *contact = json_pack("{s:s}", "@type", "vcard:Contact");
    bool is_bare = *record->contact_email && !g_str_has_prefix(record->contact_email, "mailto:");
    g_autofree char *email = g_strconcat(is_bare ? "mailto:" : "", record->contact_email, NULL);
    put_text(contact, "fn", record->contact_name);
    put_text(contact, "hasEmail", email);
    json_object_set_new(dataset, "contactPoint", contact);
}

static void put_distributions(json_t *dataset, const GArray *resources)
{
    g_autoptr(json_t) list = json_array();
    for (unsigned i = 0; i < resources->len; i++) {
        const Resource *resource = &g_array_index(resources, Resource, i);
        json_t *distribution = json_pack("{s:s}", "@type", "dcat:Distribution");
        put_text(distribution, resource->direct ? "downloadURL" : "accessURL", resource->url);
        put_text(distribution, "format", resource->format);
        put_text(distribution, "mediaType", resource->media_type);
        json_array_append_new(list, distribution);
    }
    if (resources->len)
        json_object_set(dataset, "distribution", list);
}

static json_t *translate(const Record *record, int64_t date)
{
    json_t *dataset = json_pack("{s:s}", "@type", "dcat:Dataset");
    put_text(dataset, "title", record->title);
    put_text(dataset, "description", record->description);
    put_texts(dataset, "keyword", record->keywords);
    put_texts(dataset, "theme", record->categories);
    put_texts(dataset, "creator", record->authors);
    if (*record->publisher)
        json_object_set_new(dataset, "publisher", json_pack("{s:o}", "name", json_text(record->publisher)));
    put_contact(dataset, record);
    put_date(dataset, "issued", record->issued);
    put_date(dataset, "modified", date);
    put_text(dataset, "accessLevel", g_str_equal(record->access, "private") ? "non-public" : record->access);
    put_text(dataset, "license", record->licence);
    put_text(dataset, "landingPage", record->landing_page);
    put_text(dataset, "describedBy", record->documentation);
    put_text(dataset, "doi", record->doi);
    put_texts(dataset, "references", record->references);
    put_distributions(dataset, record->resources);
    return dataset;
}

json_t *dcat_of_record(const Record *record, const char *id, const Quality *quality, int64_t date)
{
    json_t *dataset = record->format == RECORD_DCAT ? json_copy(record->json) : translate(record, date);
    if (!json_object_get(dataset, "otherIdentifier"))
        put_text(dataset, "otherIdentifier", record->identifier);
    put_text(dataset, "identifier", id);
    json_object_set_new(dataset, "quality", dcat_by_standard(quality->score));
    return dataset;
}
