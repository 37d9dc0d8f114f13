/* A query's result as cells of a family. */
#pragma once

#include "tools/sql/query.h"

/* Stores nothing unless the query runs to its end. Rows that cannot be stored are named on standard error and
 * the others stored, and that is an error too: EINVAL. `target` is MNT/TABLE/FAMILY. */
bool sql_store(Client *client, const char *sql, double seconds, const char *target, uint64_t *stored,
               GError **error);
