#include "tools/jobs/task.h"

#include "base/key.h"
#include "tools/command.h"
#include "tools/jobs/builtin.h"
#include "tools/jobs/signals.h"
#include "tools/jobs/tree.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <sysexits.h>

enum { CANCEL_POLL_MS = 500, GRACE_SECONDS = 5, TAIL_BYTES = 2000, TAIL_LINES = 10 };
#define BUILTIN_MEMORY_DEFAULT (512 * MIB)

static bool has_ended(pid_t child)
{
    siginfo_t info = {0};
    return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

static bool await_end(const Work *work, pid_t child, GError **error)
{
    const Job *job = work->job;
    gint64 deadline = job->spec.seconds
                          ? g_get_monotonic_time() + (gint64)job->spec.seconds * G_TIME_SPAN_SECOND
                          : G_MAXINT64;
    while (!has_ended(child)) {
        gint64 left = deadline - g_get_monotonic_time();
        if (left <= 0)
            return error_set(error, ETIMEDOUT, "it passed its time limit of %" PRIu64 " s",
                             job->spec.seconds);
        if (signals_wait(MIN(left / G_TIME_SPAN_MILLISECOND + 1, CANCEL_POLL_MS)))
            return error_set(error, EINTR, "it was told to stop");
        if (job_is_cancelled(job->client->mount, job->id, work->attempt.run))
            return error_set(error, ECANCELED, "the job was cancelled");
    }
    return true;
}

/* The child is reaped last, so that its number cannot have gone to another group. */
bool work_supervise(const Work *work, pid_t child, int *wait_status, GError **error)
{
    bool ended = await_end(work, child, error);
    kill(-child, SIGTERM);
    gint64 deadline = g_get_monotonic_time() + GRACE_SECONDS * G_TIME_SPAN_SECOND;
    while (!has_ended(child) && g_get_monotonic_time() < deadline)
        signals_wait(CANCEL_POLL_MS);
    kill(-child, SIGKILL);
    waitpid(child, wait_status, 0);
    return ended;
}

static bool run_step(const Work *work, GError **error)
{
    const JobSpec *spec = &work->job->spec;
    const Task *task = work->task;
    const Builtin *builtin = builtin_named(spec->builtin);
    if (!builtin)
        return error_set(error, ENOTSUP, "this regionfs has no built-in %s", spec->builtin);
    Step step = {.files = work->inputs->files,
                 .is_reduce = task->parts,
                 .is_final = !task->reducer,
                 .is_cell = g_str_equal(spec->level, "image"),
                 .memory = spec->memory ? spec->memory / 2 : BUILTIN_MEMORY_DEFAULT};
    const char *directory = g_str_equal(spec->level, "large") ? "" : task->key;
    const char *name = step.is_cell ? NULL : step.is_final ? builtin->result : "part";
    g_autofree char *path = g_build_filename(work->staged, directory, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    step.path = path;
    return (g_mkdir_with_parents(parent, ACCESSPERMS) == 0 ||
            error_set_errno(error, "cannot create %s", parent)) &&
           builtin->run(&step, error);
}

static int step_main(const Work *work)
{
    g_autoptr(GError) error = NULL;
    if (run_step(work, &error))
        return EXIT_DONE;
    command_fail(error);
    return error_code(error) == EBADMSG ? EX_DATAERR : EXIT_FAILED;
}

/* In a child, so that it can be stopped like any program. */
static bool run_builtin(const Work *work, GError **error)
{
    pid_t child = fork();
    if (child < 0)
        return error_set_errno(error, "cannot start a process");
    setpgid(child, 0);
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signals_release(NULL);
        exit(step_main(work));
    }
    int status;
    if (!work_supervise(work, child, &status, error))
        return false;
    if (WIFEXITED(status) && WEXITSTATUS(status) == EX_DATAERR)
        return error_set(error, EBADMSG, "%s refused its input", work->job->spec.builtin);
    g_autofree char *end = signals_describe_end(status);
    return !status || error_set(error, EIO, "%s %s", work->job->spec.builtin, end);
}

/* Returns the size that the log has after its heading, or -1. */
static off_t open_log(const Job *job, Attempt attempt, int stream, GError **error)
{
    g_autofree char *path =
        job_path(job, "logs/%u.%s", attempt.task, stream == STDOUT_FILENO ? "out" : "err");
    g_auto(Fd) log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    off_t size = log < 0 ? -1 : lseek(log, 0, SEEK_END);
    int added = size > 0 ? dprintf(log, "\n--- again, on %s ---\n", this_node()) : 0;
    if (size >= 0 && added >= 0 && dup2(log, stream) >= 0)
        return size + added;
    error_set_errno(error, "cannot write %s", path);
    return -1;
}

/* The last lines of this attempt's standard error. */
static char *read_tail(const Job *job, unsigned task, off_t start)
{
    g_autofree char *path = job_path(job, "logs/%u.err", task);
    g_auto(Fd) log = open(path, O_RDONLY | O_CLOEXEC);
    char text[TAIL_BYTES + 1];
    off_t size = log < 0 ? 0 : lseek(log, 0, SEEK_END);
    ssize_t count = size > start ? pread(log, text, TAIL_BYTES, MAX(start, size - TAIL_BYTES)) : 0;
    for (ssize_t i = 0; i < count; i++)
        text[i] = text[i] ? text[i] : ' ';
    text[MAX(count, 0)] = '\0';
    char *first = text + strlen(g_strchomp(text));
    for (int lines = 0; first > text && (first[-1] != '\n' || ++lines < TAIL_LINES);)
        first--;
    return g_strdup(first);
}

static bool make_staged(const Job *job, const char *staged, GError **error)
{
    g_autofree char *column = job_staging_path(job, "");
    return (access(column, W_OK) == 0 && g_mkdir_with_parents(staged, ACCESSPERMS) == 0) ||
           error_set_errno(error, "cannot create %s", staged);
}

static bool carry_out(const Job *job, Attempt attempt, GError **error)
{
    gint64 started = g_get_monotonic_time();
    g_autoptr(Task) task = plan_load_task(job, attempt.task, error);
    g_autoptr(Inputs) inputs = task ? inputs_of_task(job, task, error) : NULL;
    if (!inputs)
        return false;
    /* A file's bytes stay in the region of the key that it was made under. So this one puts the output beside
     * the input, and on this node. */
    g_autofree char *output = g_strdup_printf("%s/%u.%08x", task->anchor, task->number, arc4random());
    g_autofree char *staged = job_staging_path(job, output);
    Work work = {job, task, attempt, inputs, staged};
    if (!make_staged(job, staged, error) || !(job->spec.builtin ? run_builtin : program_run)(&work, error)) {
        tree_remove(staged, NULL); /* else it goes with the column */
        return false;
    }
    double seconds = (double)(g_get_monotonic_time() - started) / G_TIME_SPAN_SECOND;
    g_autoptr(GError) cause = NULL;
    return success_record(job, task->number, output, *inputs->count, seconds, &cause) ||
           error_code(cause) == EEXIST || error_move(error, &cause);
}

int task_run(const char *mount, unsigned id, Attempt attempt)
{
    signals_hold();
    g_autoptr(GError) error = NULL, cause = NULL;
    g_autoptr(Job) job = job_open(mount, id, &error);
    if (!job || !job_check_owner(job, &error))
        return command_fail(error);
    if (success_exists(job, attempt.task) || job_is_cancelled(job->client->mount, id, attempt.run))
        return EXIT_DONE;
    off_t log_start = -1;
    if (open_log(job, attempt, STDOUT_FILENO, &cause) >= 0 &&
        (log_start = open_log(job, attempt, STDERR_FILENO, &cause)) >= 0 && carry_out(job, attempt, &cause))
        return EXIT_DONE;
    g_autofree char *tail = log_start < 0 ? g_strdup("") : read_tail(job, attempt.task, log_start);
    return failure_record(job, attempt, cause, tail, &error) ? EXIT_FAILED : command_fail(error);
}
