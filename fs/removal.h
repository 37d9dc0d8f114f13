/* Removing files behind the kernel's back. */
#pragma once

#include "fs/services.h"

typedef enum {
    REMOVE_ALL,  /* as unlink does: a file that is open lives on for those who have it */
    REMOVE_IDLE, /* only files that are not open here, and have not changed since they were read */
} RemovalRule;

/* `rows` holds up to some thousand Rows of one column, and no directory. A name that no longer leads to its
 * row is left. Adds the number removed to `*count`, also after an error. Permission is not checked.
 * Locking: as for fs/notice.h. */
bool remove_files(const Services *services, uint32_t table, uint32_t column, const GPtrArray *rows,
                  RemovalRule rule, size_t *count, GError **error);
