/* What a user may be told of a table's events: no name that it could not have learned from a listing.
 * A directory that has an event's key now may be another than the one in which it happened.
 * For one request, on one thread. */
#pragma once

#include "fs/services.h"
#include "table/feed.h"

typedef struct Discretion Discretion;

/* Borrows its arguments. The caller must be allowed to list the table. */
Discretion *discretion_new(const Services *services, Access *access, uint32_t table);
void discretion_free(Discretion *discretion);

typedef struct {
    bool is_told;
    /* Else NULL, or a directory that the user should list again, since it may have known the file that has
     * gone. Each is given once, and borrowed. */
    const char *rescan;
} Telling;

bool discretion_judge(Discretion *discretion, const Event *event, Telling *telling, GError **error);
