/* Reads the TSV and CSV files with which users list things: manifests, schemes and destinations.
 *
 * A header names the fields in any order and letter case, and may have a title above it and other columns in
 * it. Without a header they come in the order given here. Empty rows and comments are passed over. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { LISTING_FIELDS_MAX = 4, LISTING_ROWS_MAX = 10000000 };

typedef struct {
    const char *path; /* "-" is standard input */
    /* For each field, the names that a header may give it, in lower case and separated by spaces. */
    const char *fields[LISTING_FIELDS_MAX];
    unsigned required; /* so many of the first fields may not be empty */
    uint64_t problems;
} Listing;

/* `cells` has a string for each field, borrowed. An error is reported as that line's problem. */
typedef bool (*ListingRow)(void *data, const char *const *cells, uint64_t line, GError **error);

/* Reads on after a bad row, so that each is named. Errors: the file cannot be read, or has no row at all. */
bool listing_read(Listing *listing, ListingRow on_row, void *data, GError **error);

/* Prints "PATH:LINE: cause", and counts it. */
void listing_complain(Listing *listing, uint64_t line, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Errors: EINVAL if there were problems. */
bool listing_check(const Listing *listing, GError **error);
