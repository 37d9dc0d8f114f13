/* The daemon's side of a job's inputs: where they lie, and their bytes. */
#pragma once

#include "fs/control.h"

/* Takes "path" (TABLE/COLUMN/KEY), "offset" and "size", and sends those bytes as one item. Answers with the
 * row's "size" and "mtime" (seconds and nanoseconds), and how many of the bytes were "local". */
json_t *handle_job_read(Call *call, GError **error);

/* Takes "column" (TABLE/COLUMN) and "keys". Answers with "regions", for each key the number of the region
 * that holds the row's bytes, and "nodes", by that number the copies that are up, the primary first. An
 * embedded store has no nodes. A key that the caller cannot reach is in region 0. */
json_t *handle_job_locate(Call *call, GError **error);
