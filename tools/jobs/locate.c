#include "tools/jobs/locate.h"

#include <inttypes.h>

json_t *locate_rows(Client *client, const char *column, const GPtrArray *keys, GError **error)
{
    json_t *list = json_array();
    for (size_t i = 0; i < keys->len; i++)
        json_array_append_new(list, json_exact(keys->pdata[i]));
    g_autoptr(json_t) request = json_pack("{s:o,s:o}", "column", json_exact(column), "keys", list);
    return client_call(client, "job-locate", request, slice_of("", 0), NULL, NULL, error);
}

uint64_t located_region(const json_t *answer, size_t index)
{
    return json_integer_value(json_array_get(json_object_get(answer, "regions"), index));
}

const json_t *located_nodes(const json_t *answer, size_t index)
{
    g_autofree char *number = g_strdup_printf("%" PRIu64, located_region(answer, index));
    return json_object_get(json_object_get(answer, "nodes"), number);
}
