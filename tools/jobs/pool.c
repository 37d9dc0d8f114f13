/* Tasks as children of this process. They end with it. */
#include "balancer/probe.h"
#include "tools/jobs/executor.h"
#include "tools/jobs/signals.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

typedef struct {
    pid_t process;
    Attempt attempt;
} Child;

typedef struct {
    Executor executor;
    const Job *job;
    uint64_t slots;
    GArray *children;
} Pool;

bool pool_measure(const JobSpec *spec, Room *room, GError **error)
{
    Capacity capacity;
    if (!capacity_probe(0, 1, &capacity, error))
        return false;
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    uint64_t fitting = MIN((uint64_t)capacity.cpus / MAX(spec->cpus, 1), memory / MAX(spec->memory, 1));
    room->slots = spec->slots ? spec->slots : MAX(fitting, 1);
    room->memory = spec->memory ? spec->memory : memory / room->slots;
    return true;
}

static bool pool_start(Executor *executor, Attempt attempt, GError **error)
{
    Pool *pool = (Pool *)executor;
    if (pool->children->len >= pool->slots)
        return error_set(error, EAGAIN, "every slot is taken");
    pid_t driver = getpid(), child = fork();
    if (child < 0)
        return error_set(error, pool->children->len ? EAGAIN : ENOMEM, "cannot start a task: %s",
                         g_strerror(errno));
    if (!child) {
        closefrom(STDERR_FILENO + 1); /* the job's lock above all */
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        exit(getppid() == driver ? task_run(pool->job->client->mount, pool->job->id, attempt) : EXIT_FAILURE);
    }
    g_array_append_vals(pool->children, &(Child){child, attempt}, 1);
    return true;
}

static bool pool_poll(Executor *executor, GArray *endings, G_GNUC_UNUSED GError **error)
{
    GArray *children = ((Pool *)executor)->children;
    for (size_t i = children->len; i > 0; i--) {
        Child child = g_array_index(children, Child, i - 1);
        int status;
        if (waitpid(child.process, &status, WNOHANG) != child.process)
            continue;
        g_autofree char *end = signals_describe_end(status);
        Ending ending = {child.attempt, g_strconcat("its process ", end, NULL), false};
        g_array_append_val(endings, ending);
        g_array_remove_index_fast(children, i - 1);
    }
    return true;
}

static void pool_close(Executor *executor, G_GNUC_UNUSED bool cancels)
{
    g_autoptr(GArray) children = ((Pool *)executor)->children;
    for (size_t i = 0; i < children->len; i++)
        kill(g_array_index(children, Child, i).process, SIGTERM);
    for (size_t i = 0; i < children->len; i++)
        waitpid(g_array_index(children, Child, i).process, NULL, 0);
    g_free(executor);
}

Executor *pool_open(const Job *job, GError **error)
{
    Room room;
    if (!pool_measure(&job->spec, &room, error))
        return NULL;
    Pool *pool = g_new(Pool, 1);
    *pool = (Pool){
        {NULL, pool_start, pool_poll, pool_close}, job, room.slots, g_array_new(false, false, sizeof(Child))};
    return &pool->executor;
}
