/* The file of retrieve --destinations: a key and a path on each row. */
#pragma once

#include "tools/bulk/listing.h"

#include <sys/types.h>

typedef struct {
    char *key;
    char *path; /* of the file itself, also where the row named a directory */
    uint64_t line;
    mode_t mode; /* of the row; this and the next are for the caller to set */
    bool is_chosen;
} Destination;

typedef struct {
    Listing listing;
    GPtrArray *all;     /* of Destination, by line */
    GHashTable *by_key; /* these two borrow from it */
    GHashTable *by_path;
} Destinations;

/* Errors: those of listing_read(). Bad rows are printed and counted in `listing`. */
Destinations *destinations_read(const char *path, GError **error);
void destinations_free(Destinations *destinations);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Destinations, destinations_free)
