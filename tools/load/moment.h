/* The times that records carry, as seconds since 1970, UTC. Pure. */
#pragma once

#include "base/bytes.h"
#include "registry/date.h"

/* Reads an access log's 17/May/2015:10:05:03 +0000. */
bool moment_parse_log(Slice text, int64_t *time);

/* Reads that, seconds or milliseconds since 1970, or what date_parse() does. Errors: those of date_parse().
 */
bool moment_parse(Slice text, DateOrder order, int64_t *time, GError **error);
