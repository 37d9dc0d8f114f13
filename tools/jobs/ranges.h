/* The file of --ranges: a start key and a stop key on each line, as a spreadsheet or an editor saves them. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct {
    char *start, *stop; /* "" is open */
    uint64_t line;
} ListedRange;

/* Returns an array of at least one ListedRange, for the caller to free. Errors name the file and the line. */
GArray *ranges_read(const char *path, GError **error);
