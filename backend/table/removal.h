/* Removing many files of one column, with one commit for some hundreds of them. */
#pragma once

#include "table/row.h"

typedef struct {
    const Row *row;  /* as it was read; no directory */
    bool keep;       /* as for row_remove() */
    uint64_t parent; /* once it is removed, the inode of its directory; else 0 */
} Doomed;

/* Removes each name that still leads to the same file, and with `only_unchanged`, to the same revision of it.
 * After an error, those that were removed stay so. */
bool rows_remove(Tables *tables, uint32_t table, uint32_t column, Doomed *files, size_t count,
                 bool only_unchanged, GError **error);
