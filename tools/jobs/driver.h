/* The process that sees a job through: it starts the tasks that are not done, retries them, and publishes. */
#pragma once

#include "tools/jobs/job.h"

/* Begins a new run of the job in a child that outlives this process, and returns that child, or -1. The job's
 * status says "running" by then. The child takes over `*lock`. It needs signals_hold(), and no other thread.
 */
pid_t driver_launch(const Job *job, Fd *lock, GError **error);
