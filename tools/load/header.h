/* Finding the separator and the header of a CSV or TSV file, below whatever title and notes it has. Pure. */
#pragma once

#include "base/bytes.h"

typedef struct {
    char separator;
    uint64_t lines_above;
    bool has_text_above; /* and not only empty rows */
} HeaderPlace;

/* `sample` is the start of the file. `separator` is 0 unless it is known. `wanted` are fields that the header
 * should have, ending with NULL. */
HeaderPlace header_find(Slice sample, char separator, const char *const *wanted);

/* The separator of a file that has no header, but `count` fields. */
char header_find_separator(Slice sample, size_t count);
