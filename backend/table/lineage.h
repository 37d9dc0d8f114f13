/* Finding a row of a cluster that another mount has renamed, or whose directory it has.
 *
 * A rename leaves the row's new lineage at its home, in SPACE_WHERE, for as long as the row lives. A row
 * without such a record is still in the directory where it was made. So any lineage that was once true
 * leads to the present one, with a read for each level. */
#pragma once

#include "table/row.h"

typedef struct {
    uint64_t ino;
    char *name, *home;
} Forebear;

/* A row and the directories above it. */
typedef struct {
    uint32_t column;
    uint64_t revision; /* of a stored one: the row's, so that no two of its records are alike */
    GArray *rows;      /* of Forebear: the row, its directory and so on, and last the column, named "" */
} Lineage;

Lineage *lineage_new(uint32_t column);
void lineage_free(Lineage *lineage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lineage, lineage_free)

/* Adds the next directory above. Copies the strings. */
void lineage_add(Lineage *lineage, uint64_t ino, const char *name, const char *home);

/* The lineage of the row at `path`, for the caller to free. Errors: ENOENT. */
Lineage *lineage_read(Tables *tables, const RowPath *path, GError **error);

/* Where the row is now. The caller frees the result. Errors: ESTALE if it has been removed. */
Lineage *lineage_follow(Tables *tables, uint32_t table, const Lineage *known, GError **error);

GBytes *lineage_encode(const Lineage *lineage);

/* Errors: EIO for a damaged record, ENOTSUP for a newer one. */
Lineage *lineage_decode(GBytes *record, GError **error);
