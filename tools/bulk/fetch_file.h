/* Copying one row out of a column, through the mount. Safe from any thread. */
#pragma once

#include "tools/bulk/crew.h"

#include <sys/types.h>

typedef struct {
    int column;
    int target; /* the directory below which rows go by their keys, or -1 if each has a path */
} Retriever;

typedef struct Fetch Fetch;

/* The strings are copied. `path` is NULL if the retriever has a target. */
Fetch *fetch_new(const char *key, mode_t mode, const char *path);

/* A CopyTask, for a Fetch, which it frees, and a Retriever. */
bool fetch_file(void *task, void *data, CopyCounts *counts, GError **error);
