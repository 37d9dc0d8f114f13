#include "tools/jobs/driver.h"

#include "base/key.h"
#include "tools/command.h"
#include "tools/jobs/executor.h"
#include "tools/jobs/publish.h"
#include "tools/jobs/signals.h"
#include "tools/jobs/tree.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TICK_MS = 200,
    STATUS_INTERVAL_MS = 500,
    LISTED_MAX = 100,       /* failures and conflicts in the status */
    BLAMELESS_RETRIES = 10, /* of one task in one run, beside the user's */
    LOCK_FD = STDERR_FILENO + 1,
};

typedef struct {
    unsigned attempts, failures; /* in this run */
    unsigned under_way;
    unsigned parts_done;
    Success *success; /* once it is done */
} Progress;

typedef struct {
    const Job *job;
    json_t *status;
    unsigned run;
    GPtrArray *tasks;
    Progress *progress; /* by a task's number */
    GQueue ready;       /* of numbers */
    Executor *executor;
    unsigned done, under_way, failed;
    ReadCount read;
    bool has_news;
    gint64 next_status;
} Driver;

static const Task *task_at(const Driver *driver, unsigned number)
{
    return driver->tasks->pdata[number - 1];
}

static json_t *now_in_seconds(void)
{
    return json_real((double)g_get_real_time() / G_USEC_PER_SEC);
}

static bool save_status(const Job *job, const json_t *status, unsigned flags, GError **error)
{
    g_autofree char *path = job_path(job, "status");
    return job_put_json(path, status, flags, error);
}

static bool report(Driver *driver, unsigned flags, GError **error)
{
    if (driver->tasks)
        json_object_update_new(
            driver->status,
            json_pack("{s:{s:i,s:i,s:i,s:i},s:I,s:I}", "tasks", "total", driver->tasks->len, "done",
                      driver->done, "running", driver->under_way, "failed", driver->failed, "bytes_read",
                      (json_int_t)driver->read.bytes, "bytes_local", (json_int_t)driver->read.local_bytes));
    driver->has_news = false;
    driver->next_status = g_get_monotonic_time() + STATUS_INTERVAL_MS * G_TIME_SPAN_MILLISECOND;
    return save_status(driver->job, driver->status, flags, error);
}

/* Counts the task as done if its record says so. */
static bool look_for_success(Driver *driver, const Task *task, GError **error)
{
    Success **success = &driver->progress[task->number].success;
    if (!success_load(driver->job, task->number, success, error))
        return false;
    if (!*success)
        return true;
    driver->done++;
    driver->progress[task->reducer].parts_done++;
    if (!task->parts) {
        driver->read.bytes += (*success)->read.bytes;
        driver->read.local_bytes += (*success)->read.local_bytes;
    }
    return true;
}

static bool is_ready(const Driver *driver, unsigned number)
{
    const Progress *progress = &driver->progress[number];
    return !progress->success && !progress->under_way &&
           progress->parts_done == task_at(driver, number)->parts;
}

static void note_start(Driver *driver, unsigned number)
{
    driver->progress[number].under_way++;
    driver->under_way++;
    driver->has_news = true;
}

/* An output that is lost and still needed must be made again. The task's reducer must have been looked for.
 */
static bool forget_lost_output(const Driver *driver, const Task *task, GError **error)
{
    const Job *job = driver->job;
    if (task->reducer ? driver->progress[task->reducer].success != NULL : publish_has_begun(job))
        return true;
    g_autoptr(Success) success = NULL;
    g_autoptr(GError) cause = NULL;
    if (!success_load(job, task->number, &success, error))
        return false;
    if (!success || success_walk(job, success, NULL, NULL, &cause))
        return true;
    return error_code(cause) == ESTALE ? success_forget(job, task->number, error) : error_move(error, &cause);
}

/* Asking the executor first means that no attempt can end unseen in between. */
static bool prepare(Driver *driver, GError **error)
{
    const Job *job = driver->job;
    if (!(driver->tasks = plan_load(job, error)))
        return false;
    driver->progress = g_new0(Progress, driver->tasks->len + 1);
    driver->executor =
        g_str_equal(job->spec.on, "slurm") ? slurm_open(job, driver->tasks, error) : pool_open(job, error);
    g_autoptr(GArray) adopted = g_array_new(false, false, sizeof(Attempt));
    if (!driver->executor || (driver->run > 1 && driver->executor->adopt &&
                              !driver->executor->adopt(driver->executor, adopted, error)))
        return false;
    for (size_t i = 0; i < adopted->len; i++)
        note_start(driver, g_array_index(adopted, Attempt, i).task);
    for (unsigned number = driver->tasks->len; driver->run > 1 && number; number--)
        if (!forget_lost_output(driver, task_at(driver, number), error) ||
            !look_for_success(driver, task_at(driver, number), error))
            return false;
    for (unsigned number = 1; number <= driver->tasks->len; number++)
        if (is_ready(driver, number))
            g_queue_push_tail(&driver->ready, GUINT_TO_POINTER(number));
    return true;
}

/* It stops after a tick, since submitting is slow and a cancellation must be seen. */
static bool start_ready(Driver *driver, bool *has_room, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + TICK_MS * G_TIME_SPAN_MILLISECOND;
    for (*has_room = true; driver->ready.length && g_get_monotonic_time() < deadline;) {
        unsigned number = GPOINTER_TO_UINT(g_queue_peek_head(&driver->ready));
        Attempt attempt = {number, driver->run, driver->progress[number].attempts + 1};
        g_autoptr(GError) cause = NULL;
        if (!(*has_room = driver->executor->start(driver->executor, attempt, &cause)))
            return error_code(cause) == EAGAIN || error_move(error, &cause);
        g_queue_pop_head(&driver->ready);
        driver->progress[number].attempts++;
        note_start(driver, number);
    }
    return true;
}

/* The reducer's record must outlast a power cut that the removal outlasts. */
static bool drop_parts(const Driver *driver, const Task *reducer, GError **error)
{
    if (reducer->parts && !job_sync(driver->job, error))
        return false;
    for (unsigned i = 0; i < reducer->parts; i++) {
        g_autofree char *path =
            job_staging_path(driver->job, driver->progress[reducer->first_part + i].success->output);
        if (!tree_remove(path, error))
            return false;
    }
    return true;
}

/* Returns the attempt's own record of its failure, or else makes one. */
static json_t *failure_of(const Driver *driver, const Ending *ending, GError **error)
{
    json_t *record;
    if (!failure_load(driver->job, ending->attempt, &record, error))
        return NULL;
    return record ? record : json_pack("{s:o}", "cause", json_text(ending->how));
}

static bool note_failure(Driver *driver, const Ending *ending, GError **error)
{
    const Task *task = task_at(driver, ending->attempt.task);
    Progress *progress = &driver->progress[task->number];
    g_autoptr(json_t) failure = failure_of(driver, ending, error);
    if (!failure)
        return false;
    bool is_free = ending->attempt.run != driver->run ||
                   (ending->is_blameless && progress->attempts - progress->failures <= BLAMELESS_RETRIES);
    progress->failures += !is_free;
    if (progress->failures <= driver->job->spec.retries &&
        !json_is_true(json_object_get(failure, "is_final"))) {
        g_queue_push_tail(&driver->ready, GUINT_TO_POINTER(task->number));
        return true;
    }
    if (driver->failed++ < LISTED_MAX)
        json_array_append_new(
            json_object_get(driver->status, "failures"),
            json_pack("{s:i,s:o,s:O?,s:i,s:s,s:s}", "task", task->number, "key", json_text(task->key), "node",
                      json_object_get(failure, "node"), "attempts", progress->attempts, "cause",
                      json_text_at(failure, "cause"), "stderr", json_text_at(failure, "stderr")));
    return true;
}

static bool note_ending(Driver *driver, const Ending *ending, GError **error)
{
    const Task *task = task_at(driver, ending->attempt.task);
    Progress *progress = &driver->progress[task->number];
    progress->under_way--;
    driver->under_way--;
    driver->has_news = true;
    if (progress->success)
        return true;
    if (!look_for_success(driver, task, error))
        return false;
    if (!progress->success)
        return progress->under_way || note_failure(driver, ending, error);
    if (task->reducer && is_ready(driver, task->reducer))
        g_queue_push_head(&driver->ready, GUINT_TO_POINTER(task->reducer));
    return !task->reducer || drop_parts(driver, task, error);
}

static void ending_clear(void *data)
{
    g_free(((Ending *)data)->how);
}

/* The lock ends with the mount's daemon. To go on would keep the dead mount busy, and let a resume on the
 * next one run beside this process. */
static bool has_lost_lock(void)
{
    struct statx status;
    return statx(LOCK_FD, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE, &status) != 0 &&
           (errno == ENOTCONN || errno == ECONNABORTED);
}

/* Errors: ECANCELED; EINTR if this process is told to stop, or loses its lock. */
static bool run_tasks(Driver *driver, GError **error)
{
    const Job *job = driver->job;
    for (bool has_room = true; driver->ready.length || driver->under_way;) {
        if (signals_wait(has_room && driver->ready.length ? 0 : TICK_MS) || has_lost_lock())
            return error_set(error, EINTR, "the job was interrupted");
        g_autoptr(GArray) endings = g_array_new(false, false, sizeof(Ending));
        g_array_set_clear_func(endings, ending_clear);
        if (!driver->executor->poll(driver->executor, endings, error))
            return false;
        bool is_cancelled = job_is_cancelled(job->client->mount, job->id, driver->run);
        for (size_t i = 0; i < endings->len && !is_cancelled; i++)
            if (!note_ending(driver, &g_array_index(endings, Ending, i), error))
                return false;
        if (is_cancelled)
            return error_set(error, ECANCELED, "the job was cancelled");
        if (!start_ready(driver, &has_room, error) ||
            (driver->has_news && g_get_monotonic_time() >= driver->next_status && !report(driver, 0, error)))
            return false;
    }
    return true;
}

static bool publish(Driver *driver, GError **error)
{
    g_autoptr(GPtrArray) outputs = g_ptr_array_new();
    for (unsigned number = 1; number <= driver->tasks->len; number++)
        if (driver->progress[number].success && !task_at(driver, number)->reducer)
            g_ptr_array_add(outputs, driver->progress[number].success);
    g_autoptr(json_t) summary = (driver->failed ? publish_new : publish_all)(driver->job, outputs, error);
    if (!summary)
        return false;
    json_t *conflicts = json_object_get(summary, "conflicts");
    json_object_set_new(summary, "conflict_count", json_integer(json_array_size(conflicts)));
    while (json_array_size(conflicts) > LISTED_MAX)
        json_array_remove(conflicts, json_array_size(conflicts) - 1);
    json_object_update(driver->status, summary);
    return true;
}

static bool drive(const Job *job, json_t *status, GError **error)
{
    Driver driver = {.job = job, .status = status, .run = json_number_at(status, "run")};
    json_object_update_new(status,
                           json_pack("{s:o,s:i}", "host", json_text(g_get_host_name()), "pid", getpid()));
    g_autoptr(GError) cause = NULL;
    bool ran = prepare(&driver, &cause) && run_tasks(&driver, &cause);
    int code = error_code(cause);
    if (driver.executor)
        driver.executor->close(driver.executor, code == ECANCELED);
    driver.under_way = 0;
    bool is_done = ran && publish(&driver, &cause) && !driver.failed;
    const char *state = is_done             ? "done"
                        : code == ECANCELED ? "cancelled"
                        : code == EINTR     ? "interrupted"
                                            : "failed";
    json_object_update_new(status, json_pack("{s:s,s:o}", "state", state, "ended", now_in_seconds()));
    if (cause && code != ECANCELED && code != EINTR)
        json_object_set_new(status, "error", json_text(cause->message));
    bool reported = has_lost_lock() || report(&driver, PUT_DURABLY, error);
    for (size_t i = 0; driver.tasks && i <= driver.tasks->len; i++)
        g_clear_pointer(&driver.progress[i].success, success_free);
    g_free(driver.progress);
    g_clear_pointer(&driver.tasks, g_ptr_array_unref);
    g_queue_clear(&driver.ready);
    return reported;
}

/* Nothing of the command's may stay open: a script that reads its output would wait for the whole job. */
static bool detach(const Job *job, Fd lock, GError **error)
{
    g_autofree char *path = job_path(job, "log");
    int kept = fcntl(lock, F_DUPFD, LOCK_FD + 1);
    int nowhere = open("/dev/null", O_RDWR), log = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (kept < 0 || nowhere < 0 || log < 0 || setsid() < 0 || dup2(nowhere, STDIN_FILENO) < 0 ||
        dup2(nowhere, STDOUT_FILENO) < 0 || dup2(log, STDERR_FILENO) < 0 ||
        dup3(kept, LOCK_FD, O_CLOEXEC) < 0)
        return error_set_errno(error, "cannot start the job's process");
    closefrom(LOCK_FD + 1);
    return true;
}

static int driver_main(const Job *inherited, Fd inherited_lock, json_t *status)
{
    g_autoptr(GError) error = NULL;
    if (!detach(inherited, inherited_lock, &error))
        return command_fail(error);
    g_autoptr(Job) job = job_open(inherited->client->mount, inherited->id, &error);
    bool reported = job && drive(job, status, &error);
    job_unlock(&(Fd){LOCK_FD});
    return reported ? EXIT_DONE : command_fail(error);
}

static json_t *text_or_null(const char *text)
{
    return text ? json_text(text) : json_null();
}

static json_t *next_status(const Job *job, GError **error)
{
    const JobSpec *spec = &job->spec;
    g_autofree char *path = job_path(job, "status");
    g_autoptr(json_t) last = NULL;
    if (!job_get_json(path, &last, error))
        return NULL;
    json_t *status = json_pack(
        "{s:s,s:o,s:o,s:s,s:s,s:o,s:o,s:o,s:I,s:o,s:n,s:{s:i,s:i,s:i,s:i},s:i,s:i,s:i,s:[],s:[],s:i,s:n}",
        "state", "running", "source", json_text(spec->source), "target", json_text(spec->target), "level",
        spec->level, "on", spec->on, "map", text_or_null(spec->map), "reduce", text_or_null(spec->reduce),
        "builtin", text_or_null(spec->builtin), "run", json_number_at(last, "run") + 1, "started",
        now_in_seconds(), "ended", "tasks", "total", 0, "done", 0, "running", 0, "failed", 0, "bytes_read", 0,
        "bytes_local", 0, "files", 0, "failures", "conflicts", "conflict_count", 0, "error");
    if (!status)
        error_set(error, EIO, "the description of job %u is damaged", job->id);
    return status;
}

pid_t driver_launch(const Job *job, Fd *lock, GError **error)
{
    g_autoptr(json_t) status = next_status(job, error);
    if (!status || !save_status(job, status, 0, error))
        return -1;
    fflush(NULL);
    pid_t child = fork();
    if (child < 0)
        error_set_errno(error, "cannot start the job's process");
    if (!child)
        exit(driver_main(job, *lock, status));
    close(g_steal_fd(lock));
    return child;
}
