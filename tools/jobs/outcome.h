/* What became of a task, as files of its job. done/TASK names its output in the staging column, and only one
 * attempt can make it. failed/TASK has the latest attempt that failed, and the cause. */
#pragma once

#include "tools/jobs/job.h"
#include "tools/jobs/tree.h"

/* `run` rises with each resume, and `number` with each attempt of a run. Both count from 1. */
typedef struct {
    unsigned task, run, number;
} Attempt;

typedef struct {
    uint64_t bytes, local_bytes;
} ReadCount;

typedef struct {
    unsigned task;
    char *output;     /* a directory, as a key of the staging column */
    uint64_t entries; /* how many files and directories the task left in that */
    ReadCount read;
} Success;

void success_free(Success *success);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Success, success_free)

/* Makes the output count, durably. After a failure it may count all the same, so it must stay.
 * Errors: EEXIST if another attempt's does. */
bool success_record(const Job *job, unsigned task, const char *output, ReadCount read, double seconds,
                    GError **error);

bool success_exists(const Job *job, unsigned task);

/* `*success` is for the caller to free, and NULL if the task is not done. */
bool success_load(const Job *job, unsigned task, Success **success, GError **error);

/* Like tree_walk() over the output; `visit` may be NULL. Whoever moves or deletes rows in all columns takes
 * the outputs that wait beside them. Errors: ESTALE if any part is gone. */
bool success_walk(const Job *job, const Success *success, TreeVisitor visit, void *data, GError **error);

bool success_forget(const Job *job, unsigned task, GError **error);

/* `tail` is the end of its standard error. A cause of EBADMSG is final: no retry mends it. */
bool failure_record(const Job *job, Attempt attempt, const GError *cause, const char *tail, GError **error);

/* `*failure` is {"node", "cause", "stderr", "is_final"}, for the caller to free. It is NULL if this attempt
 * left no word, as when it could not reach the store. */
bool failure_load(const Job *job, Attempt attempt, json_t **failure, GError **error);

/* Slurm's name for this machine, or else the host's. Borrowed. */
const char *this_node(void);
