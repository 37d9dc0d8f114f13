/* Dividing the chosen rows into tasks. */
#pragma once

#include "tools/bulk/selection.h"
#include "tools/jobs/plan.h"

typedef enum { LEVEL_IMAGE, LEVEL_DATASET, LEVEL_LARGE } Level;

typedef struct {
    const char *source; /* TABLE/COLUMN */
    const SelectionOptions *selection;
    Level level;
    const char *ranges_file; /* for a dataset: this or the next */
    unsigned group_depth;
    uint64_t chunk_rows, chunk_bytes; /* by hand; with neither, the next two decide */
    uint64_t slots, task_memory;
    enum { REDUCE_NEVER, REDUCE_IF_SEVERAL, REDUCE_ALWAYS } reduce;
} PlanRequest;

typedef struct {
    GPtrArray *tasks;     /* of Task: at least one, and each reducer after its parts */
    uint64_t rows, bytes; /* that were chosen */
    GPtrArray *notes;     /* what the user should hear of */
    GStringChunk *keys;
} JobPlan;

/* `plan` starts zeroed. Errors: those of the selection and of ranges_read(); ENOENT if no task would have a
 * row; E2BIG past a limit. */
bool job_plan_make(JobPlan *plan, Client *client, const PlanRequest *request, GError **error);
void job_plan_clear(JobPlan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JobPlan, job_plan_clear)
