/* A table's settings as users type them, and the request that takes them to fs/handlers/table.c. */
#pragma once

#include "region/split.h"
#include "tools/client.h"

/* NULL is an option that was not given. */
typedef struct {
    char **columns, **compress, **ttl;
    char *split, *region_size, *keep_together, *pre_split;
} TableSettings;

/* Entries for a command's GOptionEntry array. `settings` is a static TableSettings. */
/* clang-format off */
#define SPLIT_OPTION_ENTRIES(settings) \
    {"split", 0, 0, G_OPTION_ARG_FILENAME, &(settings).split, \
     "Where regions are cut: hierarchical (default) or midpoint", "POLICY"}, \
    {"region-size", 0, 0, G_OPTION_ARG_FILENAME, &(settings).region_size, \
     "Split a region past this size (256M)", "SIZE"}, \
    {"keep-together", 0, 0, G_OPTION_ARG_FILENAME, &(settings).keep_together, \
     "Never cut a subtree whose key has DEPTH components; 0 for off", "DEPTH"}, \
    {"pre-split", 0, 0, G_OPTION_ARG_FILENAME, &(settings).pre_split, \
     "Cut for good at each key in FILE, one a line", "FILE"}
/* clang-format on */

/* The rule that a new table would get. Errors: EINVAL. */
bool table_settings_rule(const TableSettings *settings, SplitRule *rule, GError **error);

/* A request with every setting but `pre_split`, for the caller to free. An error is a wrong call. */
json_t *table_request_new(const TableSettings *settings, GError **error);

/* These add pre-split keys. Errors: those of key_list_read(), and EINVAL for a list with no key. */
void table_request_set_cuts(json_t *request, const GPtrArray *keys);
bool table_request_read_cuts(json_t *request, const char *path, GError **error);

/* Runs create, alter, show or drop on the client's table. The caller frees the result. */
json_t *table_request_send(Client *client, const char *action, json_t *request, GError **error);
