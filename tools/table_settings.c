#include "tools/table_settings.h"

#include "base/error.h"
#include "base/size.h"
#include "region/schema.h"
#include "tools/key_list.h"

#include <string.h>
#include <sys/stat.h>

bool table_settings_rule(const TableSettings *settings, SplitRule *rule, GError **error)
{
    *rule = (SplitRule){SPLIT_HIERARCHICAL, REGION_BYTES_DEFAULT, 0};
    if ((settings->split && !split_policy_parse(settings->split, &rule->policy, error)) ||
        (settings->region_size && !size_parse(settings->region_size, &rule->region_bytes, error)))
        return false;
    if (rule->region_bytes < REGION_BYTES_MIN)
        return error_set(error, EINVAL, "a region size of %s is under the least, 4K", settings->region_size);
    const char *typed = settings->keep_together;
    uint64_t depth = 0;
    if (typed && !g_ascii_string_to_unsigned(typed, 10, 0, KEY_BYTES_MAX, &depth, NULL))
        return error_set(error, EINVAL, "--keep-together takes a number of key components, not \"%s\"",
                         typed);
    rule->keep_together = depth;
    return true;
}

static bool add_rule(json_t *request, const TableSettings *settings, GError **error)
{
    SplitRule rule;
    if (!table_settings_rule(settings, &rule, error))
        return false;
    if (settings->split)
        json_object_set_new(request, "split", json_string(split_policy_name(rule.policy)));
    if (settings->region_size)
        json_object_set_new(request, "region_size", json_integer((json_int_t)rule.region_bytes));
    if (settings->keep_together)
        json_object_set_new(request, "keep_together", json_integer(rule.keep_together));
    return true;
}

static bool check_codec(const char *text, GError **error)
{
    Codec codec;
    return codec_parse(text, &codec, error);
}

static bool check_age(const char *text, GError **error)
{
    uint64_t seconds;
    return age_parse(text, &seconds, error);
}

/* An option that is written COLUMN=VALUE. */
typedef struct {
    const char *name, *values;
    bool (*check)(const char *value, GError **error);
} ColumnOption;

static bool add_pairs(json_t *request, ColumnOption option, char **typed, GError **error)
{
    json_t *pairs = json_array();
    json_object_set_new(request, option.name, pairs);
    for (; typed && *typed; typed++) {
        const char *equals = strrchr(*typed, '=');
        if (!equals)
            return error_set(error, EINVAL, "--%s takes COLUMN=%s, not \"%s\"", option.name, option.values,
                             *typed);
        if (!option.check(equals + 1, error))
            return false;
        g_autofree char *column = g_strndup(*typed, equals - *typed);
        json_array_append_new(pairs, json_pack("[o,o]", json_exact(column), json_exact(equals + 1)));
    }
    return true;
}

json_t *table_request_new(const TableSettings *settings, GError **error)
{
    mode_t mask = umask(0);
    umask(mask);
    json_t *names = json_array();
    g_autoptr(json_t) request = json_pack("{s:i,s:o}", "umask", (int)mask, "columns", names);
    for (char **column = settings->columns; column && *column; column++)
        json_array_append_new(names, json_exact(*column));
    bool is_valid = add_rule(request, settings, error) &&
                    add_pairs(request, (ColumnOption){"compress", "none|lz4|zstd", check_codec},
                              settings->compress, error) &&
                    add_pairs(request, (ColumnOption){"ttl", "AGE", check_age}, settings->ttl, error);
    return is_valid ? g_steal_pointer(&request) : NULL;
}

void table_request_set_cuts(json_t *request, const GPtrArray *keys)
{
    json_t *list = json_array();
    for (size_t i = 0; i < keys->len; i++)
        json_array_append_new(list, json_exact(keys->pdata[i]));
    json_object_set_new(request, "pre_split", list);
}

bool table_request_read_cuts(json_t *request, const char *path, GError **error)
{
    g_autoptr(GPtrArray) keys = key_list_read(path, PRE_SPLIT_KEYS_MAX, error);
    if (!keys)
        return false;
    table_request_set_cuts(request, keys);
    return keys->len || error_set(error, EINVAL, "%s holds no key; write one on each line", path);
}

json_t *table_request_send(Client *client, const char *action, json_t *request, GError **error)
{
    json_object_set_new(request, "action", json_text(action));
    json_object_set_new(request, "table", json_exact(client->path));
    return client_call(client, "table", request, slice_of("", 0), NULL, NULL, error);
}
