/* A table's cells as one caller sees them: the regular files that it may read, in directories that it may
 * list. The registry has its records and their scores. For one request, on one thread. */
#pragma once

#include "fs/control.h"
#include "registry/weights.h"

typedef struct {
    const Services *services;
    const Caller *caller;
    Access *access;
    Schema *schema;
    Weights weights;      /* of the registry */
    GHashTable *listable; /* from "COLUMN/KEY" of a directory to whether the caller may list down to it */
} Cells;

typedef struct {
    uint32_t stored; /* the column whose rows it has */
    int score;       /* NO_SCORE, a Standard, or STANDARD_COUNT for the overall score */
} CellColumn;
enum { NO_SCORE = -1 };

/* Opens the request's "table". Start with {0}. Errors: ENOENT, EACCES. */
bool cells_open(Cells *cells, const Call *call, GError **error);
void cells_clear(Cells *cells);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cells, cells_clear)

/* Columns whose names start with a dot, such as a job's unfinished output, are no part of a row. */
bool cells_show_column(const Cells *cells, const Column *column);

/* The caller frees the names. */
GStrv cells_column_names(const Cells *cells);

/* `name` is from a request. Errors: ENOENT. */
bool cells_find_column(const Cells *cells, const json_t *name, CellColumn *column, GError **error);

bool cells_may_list(Cells *cells, uint32_t column, const char *directory, bool *may, GError **error);
bool cells_may_read(Cells *cells, uint32_t column, const Row *row, bool *may, GError **error);

/* For a row that the caller may not read: whether it is a cell, or a directory that may hold some, that the
 * caller can see by name but not open. */
bool cells_is_withheld(Cells *cells, uint32_t column, const Row *row, bool *is_withheld, GError **error);

typedef Row FoundCell;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FoundCell, row_free)

/* `*row` is NULL if there is none. Permission is not checked. The caller frees it. */
bool cells_find(Cells *cells, uint32_t column, const char *key, FoundCell **row, GError **error);

/* Reads a cell that the caller may read, as it was at one moment. `*bytes` is NULL if it has gone meanwhile.
 * Errors: EFBIG past `most` bytes. */
bool cells_read(Cells *cells, CellColumn column, const Row *row, uint64_t most, GBytes **bytes,
                GError **error);

json_t *handle_sql_page(Call *call, GError **error);
