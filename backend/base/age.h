/* Spans of time as people write them. Pure. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define AGE_NEVER UINT64_C(100000000000) /* seconds; longer than any other age */

/* Reads an age such as 90s, 15m, 1.5h, "30 days", 2w or 1y, a number of seconds, or "none".
 * Errors: EINVAL, also for under a second. */
bool age_parse(const char *text, uint64_t *seconds, GError **error);

/* In the largest unit that divides it, such as "36h". The caller frees it. */
char *age_text(uint64_t seconds);
