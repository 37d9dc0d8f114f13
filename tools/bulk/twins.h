/* Finds, for a file of an upload, a row that has the same content, so that the two can share their bytes. */
#pragma once

#include "tools/bulk/manifest.h"
#include "tools/client.h"

typedef struct Twins Twins;

/* Looks through the manifest's columns in the client's table, which `table` is a descriptor of. Rows that it
 * cannot read are no twins, nor on a cluster those of another region. `table` is borrowed until
 * twins_free(). */
Twins *twins_new(Client *client, int table, const Manifest *manifest, bool overwrites, bool is_embedded);
void twins_free(Twins *twins);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Twins, twins_free)

/* The rest is safe from any thread. */

/* Whether a file of this size is worth hashing before it is copied. */
bool twins_may_have(const Twins *twins, uint64_t size);

/* Returns a descriptor of a row that had this hash, waiting while it is being written; or -1. If there has
 * been none, `path` (COLUMN/KEY) becomes that row, and the caller must call twins_settle() whatever happens.
 */
int twins_open(Twins *twins, uint64_t hash, const char *path);
void twins_settle(Twins *twins, uint64_t hash, const char *path);
