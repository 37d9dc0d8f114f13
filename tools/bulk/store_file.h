/* Storing one row of a manifest, through the mount. Safe from any thread. */
#pragma once

#include "base/lock.h"
#include "tools/bulk/crew.h"
#include "tools/bulk/twins.h"

typedef struct {
    const Manifest *manifest;
    int table;
    Twins *twins;
    bool overwrites;
    Mutex *turn; /* see tools/bulk/copy.h; may be NULL */
} Uploader;

/* A CopyTask, for a ManifestRow and an Uploader. */
bool store_file(void *task, void *data, CopyCounts *counts, GError **error);
