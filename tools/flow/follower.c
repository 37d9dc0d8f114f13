#include "tools/flow/follower.h"

#include "base/error.h"
#include "base/key.h"

#include <string.h>

#define PAUSE_SECONDS_MIN 0.2
#define PAUSE_SECONDS_MAX 2.0
enum { REST_FACTOR = 10 }; /* asking a table of many regions takes a tenth of the time at most */

bool follower_connect(Follower *follower, const char *path, GError **error)
{
    g_autoptr(Client) client = client_connect(path, error);
    if (!client)
        return false;
    unsigned depth = key_depth(client->path);
    if (depth < 1 || depth > 2)
        return error_set(error, EINVAL, "%s is no table or column; name one as %s/TABLE[/COLUMN]", path,
                         client->mount);
    g_autofree char *table = key_ancestor(client->path, 1);
    follower->request = json_pack("{s:o, s:o*}", "table", json_exact(table), "column",
                                  depth == 2 ? json_exact(key_name(client->path)) : NULL);
    follower->client = g_steal_pointer(&client);
    return true;
}

void follower_clear(Follower *follower)
{
    g_clear_pointer(&follower->client, client_free);
    g_clear_pointer(&follower->request, json_decref);
    g_clear_pointer(&follower->cursor, g_free);
}

bool follower_sees(const char *watched, const char *path)
{
    if (!g_str_has_prefix(path, watched))
        return false;
    const char *rest = path + strlen(watched);
    return strchr("/:", *rest) && !g_str_has_prefix(rest, "/.");
}

bool follower_poll(Follower *follower, ItemHandler on_lines, GError **error)
{
    if (follower->cursor)
        json_object_set_new(follower->request, "since", json_text(follower->cursor));
    gint64 start = g_get_monotonic_time();
    g_autoptr(json_t) result =
        client_call(follower->client, "watch", follower->request, (Slice){0}, on_lines, NULL, error);
    if (!result)
        return false;
    double spent = (double)(g_get_monotonic_time() - start) / G_USEC_PER_SEC;
    g_free(follower->cursor);
    follower->cursor = g_strdup(json_string_value(json_object_get(result, "cursor")));
    follower->changes = json_integer_value(json_object_get(result, "changes"));
    follower->pause = json_is_true(json_object_get(result, "more"))
                          ? 0
                          : CLAMP(spent * REST_FACTOR, PAUSE_SECONDS_MIN, PAUSE_SECONDS_MAX);
    return true;
}
