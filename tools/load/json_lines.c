/* JSON Lines: an object on each line, whose members are the fields. A string gives its text, null an empty
 * cell, and any other value what was written, so that no number is rounded. */
#include "tools/load/format.h"

#include "base/error.h"
#include "base/json.h"
#include "base/trim.h"
#include "registry/record_json.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    GPtrArray *names; /* that the loader has; empty if it has none */
    GArray *values;
    bool has_begun;
} Members;

/* In a valid object, returns the value of the member that follows `*offset`, and moves that past it. */
static Slice next_value(Slice object, size_t *offset)
{
    size_t start = 0, at = *offset + 1;
    for (int depth = 0; depth > 0 || (object.data[at] != ',' && object.data[at] != '}');) {
        uint8_t byte = object.data[at];
        depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
        if (byte == ':' && !start)
            start = at + 1;
        at = byte == '"' ? record_json_string_end(object, at) : at + 1;
    }
    *offset = at;
    return trim_spaces(slice_of(object.data + start, at - start));
}

static bool has_names(json_t *object, const GPtrArray *names)
{
    if (json_object_size(object) != names->len)
        return false;
    void *member = json_object_iter(object);
    for (size_t i = 0; member; member = json_object_iter_next(object, member))
        if (strcmp(json_object_iter_key(member), names->pdata[i++]) != 0)
            return false;
    return true;
}

static bool set_names(Loader *loader, json_t *object, GPtrArray *names, GError **error)
{
    g_ptr_array_set_size(names, 0);
    for (void *member = json_object_iter(object); member; member = json_object_iter_next(object, member))
        g_ptr_array_add(names, g_strdup(json_object_iter_key(member)));
    if (loader_set_fields(loader, (const char *const *)names->pdata, false, error))
        return true;
    g_ptr_array_set_size(names, 0);
    return false;
}

static void find_values(json_t *object, Slice text, GArray *values)
{
    g_array_set_size(values, 0);
    size_t offset = 0;
    for (void *member = json_object_iter(object); member; member = json_object_iter_next(object, member)) {
        const json_t *json = json_object_iter_value(member);
        Slice value = next_value(text, &offset);
        if (json_is_string(json))
            value = slice_of(json_string_value(json), json_string_length(json));
        else if (json_is_null(json))
            value.size = 0;
        g_array_append_val(values, value);
    }
}

static bool take_line(const Reading *reading, Slice text, void *data, GError **error)
{
    Members *members = data;
    Loader *loader = reading->loader;
    uint64_t line = reading->input->line;
    Slice json = trim_spaces(text);
    if (!members->has_begun && (json.data[0] == '[' || (json.size == 1 && json.data[0] == '{')))
        return error_set(
            error, EINVAL,
            "%s:%" PRIu64
            ": this is JSON, but not one object on each line; jq -c '.[]' makes that of an array",
            loader_origin(loader, line).name, line);
    members->has_begun = true;
    json_error_t fault;
    g_autoptr(json_t) object =
        json_loadb((const char *)json.data, json.size,
                   JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &fault);
    if (!object)
        return loader_reject(loader, line, text, "not JSON: %s", fault.text);
    if (!json_object_size(object))
        return loader_reject(loader, line, text, "the line is no JSON object, or an empty one");
    g_autoptr(GError) cause = NULL;
    if (!has_names(object, members->names) && !set_names(loader, object, members->names, &cause))
        return loader_reject(loader, line, text, "%s", cause->message);
    find_values(object, json, members->values);
    return loader_take(loader, (const Slice *)members->values->data, line, text, error);
}

bool json_lines_read(const Reading *reading, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(0, g_free, true);
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(Slice));
    return format_each_line(reading, take_line, &(Members){names, values, false}, error);
}
