#include "fs/handlers/console.h"

const NamedHandler console_handlers[] = {
    {"console-find", handle_find},           {"console-facets", handle_facets},
    {"console-record", handle_record},       {"console-harvest", handle_harvest},
    {"console-problems", handle_problems},   {"console-weights", handle_weights},
    {"console-tables", handle_tables},       {"console-locate", handle_locate},
    {"console-directory", handle_directory}, {"console-read", handle_read},
    {"console-overview", handle_overview},   {"console-region-map", handle_region_map},
    {"console-metrics", handle_metrics},     {0},
};

char *argument_text(const Call *call, const char *name)
{
    char *text = json_exact_get(json_object_get(call->request, name));
    return text ? text : g_strdup("");
}

size_t argument_count(const Call *call, const char *name, size_t most)
{
    json_int_t count = json_integer_value(json_object_get(call->request, name));
    return count < 0 ? 0 : MIN((size_t)count, most);
}

json_t *json_url_path(const char *path)
{
    g_autofree char *encoded = g_uri_escape_string(path, "/:", false);
    return json_string(encoded);
}
