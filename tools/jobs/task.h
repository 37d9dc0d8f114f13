/* One attempt at one task, in a process of its own, wherever that runs. */
#pragma once

#include "tools/jobs/inputs.h"

/* `run` rises with each resume, and `number` with each attempt of a run. Both count from 1. */
typedef struct {
    unsigned task, run, number;
} Attempt;

/* Runs it and returns an exit status. It takes over the process's signals and standard streams.
 *
 * The outcome is a file of the job. done/TASK names the output in the staging column, and only one attempt
 * can make it. failed/TASK has the attempt and the cause. If the store cannot be reached there is neither. */
int task_run(const char *mount, unsigned id, Attempt attempt);

/* The rest is shared with program.c. */

typedef struct {
    const Job *job;
    const Task *task;
    Attempt attempt;
    Inputs *inputs;
    const char *staged; /* an empty directory in the store, for the output */
} Work;

/* Waits for the child that leads a process group, and leaves nothing of that group. It ends the group early
 * past the time limit, or if the job is cancelled or this process told to stop, and that is an error. */
bool work_supervise(const Work *work, pid_t child, int *wait_status, GError **error);

/* Runs the user's --map or --reduce. */
bool program_run(const Work *work, GError **error);
