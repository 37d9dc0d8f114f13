/* Where a job's tasks run: in a pool of processes on this machine, or on Slurm. An executor only starts and
 * watches them; what became of a task is in the job's files. It needs signals_hold(). */
#pragma once

#include "tools/jobs/task.h"

/* An attempt that is no longer under way. */
typedef struct {
    Attempt attempt;
    char *how;         /* for when it left no outcome */
    bool is_blameless; /* its node failed or had no mount, or it was moved before it began */
} Ending;

typedef struct Executor Executor;
struct Executor {
    /* Appends the Attempts that an earlier run left under way, and watches them. May be NULL. */
    bool (*adopt)(Executor *, GArray *attempts, GError **);
    /* Errors: EAGAIN if there is no room until some attempt has ended. */
    bool (*start)(Executor *, Attempt attempt, GError **);
    /* Appends an Ending, whose text the caller frees, for each attempt that has ended. It does not wait. */
    bool (*poll)(Executor *, GArray *endings, GError **);
    /* Frees it. Attempts end too, unless they can go on alone and `cancels` is false. */
    void (*close)(Executor *, bool cancels);
};

/* Both borrow their arguments. `tasks` is the job's plan. */
Executor *pool_open(const Job *job, GError **error);
Executor *slurm_open(const Job *job, const GPtrArray *tasks, GError **error);

/* How many tasks can run at once, and the memory that each can count on. */
typedef struct {
    uint64_t slots, memory;
} Room;

bool pool_measure(const JobSpec *spec, Room *room, GError **error);
bool slurm_measure(const JobSpec *spec, Room *room, GError **error); /* fails if Slurm does not answer */

/* Ends all of the job's tasks that Slurm has. */
bool slurm_cancel(const Job *job, GError **error);
