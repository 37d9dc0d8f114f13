#include "tools/jobs/submit.h"

#include "base/key.h"
#include "base/log.h"
#include "base/size.h"
#include "fs/jobs.h"
#include "tools/command.h"
#include "tools/jobs/driver.h"
#include "tools/jobs/executor.h"
#include "tools/jobs/options.h"
#include "tools/jobs/report.h"
#include "tools/jobs/show.h"
#include "tools/jobs/signals.h"

#include <inttypes.h>
#include <sys/wait.h>

enum { FOLLOW_MS = 200 };

static int conclude(const Client *client, const json_t *status)
{
    command_progress_end();
    if (job_options.as_json)
        command_print_json(status);
    else
        show_status(status);
    fflush(stdout);
    show_troubles(status, stderr);
    const char *state = json_text_at(status, "state");
    if (g_str_equal(state, "done"))
        return EXIT_DONE;
    json_int_t id = json_number_at(status, "id");
    g_autoptr(GError) error = NULL;
    error_set(&error, EIO, "job %lld %s%s; `regionfs job resume %s %lld` runs what is missing", id,
              g_str_equal(state, "failed") ? "" : "was ", state, client->mount, id);
    return command_fail(error);
}

/* `driver` is its process if that is a child, else 0. Once that is reaped, nothing of the job keeps the mount
 * busy. */
static int follow(Client *client, unsigned id, pid_t driver)
{
    g_autoptr(GError) error = NULL;
    do {
        g_autoptr(json_t) status = job_status(client, id, &error);
        if (!status)
            return command_fail(error);
        if (!g_str_equal(json_text_at(status, "state"), "running")) {
            if (driver)
                waitpid(driver, NULL, 0);
            return conclude(client, status);
        }
        const json_t *tasks = json_object_get(status, "tasks");
        command_progress("job %u: %lld of %lld tasks done, %lld running, %lld failed", id,
                         json_number_at(tasks, "done"), json_number_at(tasks, "total"),
                         json_number_at(tasks, "running"), json_number_at(tasks, "failed"));
    } while (!signals_wait(FOLLOW_MS));
    error_set(&error, EINTR, "job %u goes on; `regionfs job cancel %s %u` stops it", id, client->mount, id);
    return command_fail(error);
}

static int print_number(unsigned id)
{
    printf(job_options.as_json ? "{\"id\": %u}\n" : "%u\n", id);
    return EXIT_DONE;
}

static int launch(const Job *job, Fd *lock)
{
    g_autoptr(GError) error = NULL;
    signals_hold();
    pid_t driver = driver_launch(job, lock, &error);
    if (driver < 0)
        return command_fail(error);
    return job_options.detach ? print_number(job->id) : follow(job->client, job->id, driver);
}

static bool measure(const JobSpec *spec, Room *room, GError **error)
{
    return (g_str_equal(spec->on, "slurm") ? slurm_measure : pool_measure)(spec, room, error);
}

/* A key after the source's column stands for --prefix. */
static bool read_source(const Client *source, JobSpec *spec, GError **error)
{
    SelectionOptions *selection = &job_options.work.selection;
    if (key_depth(source->path) < 2)
        return error_set(error, EINVAL, "--source takes a column: %s/TABLE/COLUMN", source->mount);
    spec->source = key_ancestor(source->path, 2);
    if (key_depth(source->path) == 2)
        return true;
    if (selection->row || selection->prefix || selection->start || selection->stop)
        return error_set(error, EINVAL,
                         "with --row, --prefix, --start or --stop, --source takes just the column");
    selection->prefix = g_strdup(source->path + strlen(spec->source) + 1);
    return true;
}

static bool read_target(const Client *source, JobSpec *spec, GError **error)
{
    g_autoptr(Client) target = client_connect(job_options.work.target, error);
    if (!target)
        return false;
    spec->target = g_strdup(target->path);
    if (!g_str_equal(target->mount, source->mount))
        return error_set(error, EINVAL, "--source and --target must be in the same mount");
    return (key_depth(target->path) >= 2 && !key_is_within(target->path, JOBS_TABLE)) ||
           error_set(error, EINVAL, "--target takes a column: %s/TABLE/COLUMN", source->mount);
}

/* A flow learns the job's number and mount from the last line. */
static void announce(const Job *job, const JobPlan *plan)
{
    for (size_t i = 0; i < plan->notes->len; i++) {
        g_autofree char *note = log_printable(plan->notes->pdata[i]);
        fprintf(stderr, "regionfs: %s\n", note);
    }
    g_autofree char *size = size_text(plan->bytes);
    fprintf(stderr, "job %u: %u %s for %" PRIu64 " %s of %s in %s\n", job->id, plan->tasks->len,
            plan->tasks->len == 1 ? "task" : "tasks", plan->rows, plan->rows == 1 ? "row" : "rows", size,
            job->client->mount);
}

/* Nothing is created until the plan is whole. */
static Job *plan_and_create(Client *client, JobSpec *spec, PlanRequest *request, Fd *lock, GError **error)
{
    Room room;
    g_auto(JobPlan) plan = {0};
    if (!measure(spec, &room, error))
        return NULL;
    request->source = spec->source;
    request->slots = room.slots;
    request->task_memory = room.memory;
    g_autofree char *target = key_join(client->mount, spec->target);
    if (!job_plan_make(&plan, client, request, error) ||
        (g_mkdir_with_parents(target, ACCESSPERMS) != 0 &&
         !error_set_errno(error, "cannot create %s", target)))
        return NULL;
    g_autoptr(Job) job = job_create(client->mount, spec, error);
    if (!job)
        return NULL;
    if ((*lock = job_lock(job, error)) < 0 || !plan_save(job, plan.tasks, error)) {
        job_remove(job, lock, NULL);
        return NULL;
    }
    announce(job, &plan);
    return g_steal_pointer(&job);
}

int submit_run(void)
{
    g_auto(JobSpec) spec = {0};
    PlanRequest request = {0};
    g_autoptr(GError) error = NULL;
    if (!options_read_work(&spec, &request, &error) || !options_read_means(&spec, &error))
        return command_wrong_call("%s", error->message);
    g_autoptr(Client) client = client_connect(job_options.work.source, &error);
    if (!client || !read_source(client, &spec, &error) || !read_target(client, &spec, &error))
        return error_code(error) == EINVAL ? command_wrong_call("%s", error->message) : command_fail(error);
    g_auto(Fd) lock = -1;
    g_autoptr(Job) job = plan_and_create(client, &spec, &request, &lock, &error);
    return job ? launch(job, &lock) : command_fail(error);
}

int submit_resume(const char *mount, unsigned id)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Client) client = client_connect_mount(mount, &error);
    g_autoptr(json_t) status = client ? job_status(client, id, &error) : NULL;
    g_autoptr(Job) job = status ? job_open(mount, id, &error) : NULL;
    if (!job || !job_check_owner(job, &error))
        return command_fail(error);
    if (!options_read_means(&job->spec, &error))
        return command_wrong_call("%s", error->message);
    if (g_str_equal(json_text_at(status, "state"), "done"))
        return job_options.detach ? print_number(id) : conclude(client, status);
    g_auto(Fd) lock = job_lock(job, &error);
    if (error_code(error) == EBUSY && !given_means_option())
        return job_options.detach ? print_number(id) : submit_wait(mount, id);
    Room room;
    if (lock < 0 || !measure(&job->spec, &room, &error) || !job_save_spec(job, &error))
        return command_fail(error);
    return launch(job, &lock);
}

int submit_wait(const char *mount, unsigned id)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Client) client = client_connect_mount(mount, &error);
    signals_hold();
    return client ? follow(client, id, 0) : command_fail(error);
}
