/* What an upload is to store: the rows of a manifest, checked whole, and the columns of a scheme. */
#pragma once

#include "region/split.h"
#include "tools/bulk/listing.h"

typedef struct {
    const char *path; /* as written; a relative one starts at the manifest's `base` */
    const char *key;
    const char *column;
    uint64_t line;
    uint64_t size;
    bool exists; /* in the table; for the caller to set */
} ManifestRow;

typedef struct {
    Listing listing;
    int base;
    GArray *rows;        /* of ManifestRow, by column and then key */
    GTree *columns;      /* from each name to the "FILE:LINE" where it first came */
    const char *reading; /* the file being read */
    GStringChunk *strings;
} Manifest;

/* Relative paths start at `from`. If that is NULL, they start at the working directory or at the manifest's,
 * whichever has the files.
 * Each bad row is printed and counted in `listing`, for the caller to check once it has added its own.
 * Errors: those of listing_read(). */
Manifest *manifest_read(const char *path, const char *from, GError **error);

/* Adds the columns that a scheme file lists. Errors: also EINVAL after printing its bad rows. */
bool manifest_add_scheme(Manifest *manifest, const char *path, GError **error);

/* Checks that no new column is a slip of the pen for another, here or in the directory `table`. */
bool manifest_check_spelling(const Manifest *manifest, const char *table, GError **error);

/* The keys at which `rule` would cut a table that holds just these rows. The caller frees the array. */
GPtrArray *manifest_cuts(const Manifest *manifest, SplitRule rule);

void manifest_free(Manifest *manifest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Manifest, manifest_free)
