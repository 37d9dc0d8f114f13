/* Copying one row out of a column, through the mount. Safe from any thread. */
#pragma once

#include "tools/bulk/crew.h"
#include "tools/bulk/selection.h"

typedef struct {
    int column;
    int target; /* the directory below which rows go by their keys, or -1 if each has a path */
} Retriever;

typedef struct Fetch Fetch;

/* Both are copied. `path` is NULL if the retriever has a target. */
Fetch *fetch_new(const ChosenRow *row, const char *path);

/* A CopyTask, for a Fetch, which it frees, and a Retriever. */
bool fetch_file(void *task, void *data, CopyCounts *counts, GError **error);
