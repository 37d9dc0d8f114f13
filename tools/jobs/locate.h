/* Where the bytes of rows lie. */
#pragma once

#include "tools/client.h"

/* Asks about an array of keys in `column`, which is TABLE/COLUMN. The caller frees the answer. */
json_t *locate_rows(Client *client, const char *column, const GPtrArray *keys, GError **error);

/* For the key at `index`: its region's number, and the nodes that are up and have a copy, the primary first.
 * Those are a borrowed array of names, or NULL if the store is embedded. */
uint64_t located_region(const json_t *answer, size_t index);
const json_t *located_nodes(const json_t *answer, size_t index);
