/* One attempt at one task, in a process of its own, wherever that runs. */
#pragma once

#include "tools/jobs/inputs.h"

/* Runs it, records its outcome unless the store cannot be reached, and returns an exit status. It takes over
 * the process's signals and standard streams. */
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
