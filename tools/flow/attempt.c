#include "tools/flow/attempt.h"

#include "base/error.h"
#include "base/io.h"
#include "base/log.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define GRACE_TIME (10 * G_TIME_SPAN_SECOND)
enum { READ_BYTES = 65536 }; /* what a pipe holds, and the longest line */

typedef struct {
    int descriptor;
    FILE *to;
    GString *line;
} Stream;

struct Attempt {
    const Flow *flow;
    const FlowStep *step;
    GPid process;
    Stream streams[2];
    gint64 deadline; /* for the next signal */
    const char *stopped_because;
    char *job, *job_mount; /* the number of the job that it has submitted, and where */
    char *draft, *output;  /* the one replaces the other only if it is whole */
    int draft_descriptor;
};

static void prepare_child(G_GNUC_UNUSED void *data)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

/* This very program, even if its file has been replaced since. */
static char *own_program(void)
{
    return g_strdup_printf("/proc/%d/exe", getpid());
}

static const char *format_of(const FlowStep *step)
{
    if (step->format || !step->output)
        return step->format ? step->format : "table";
    return g_regex_match_simple("\\.(jsonl|ndjson)$", step->output, G_REGEX_CASELESS, 0) ? "jsonl" : "csv";
}

static GStrv arguments_of(const Flow *flow, const FlowStep *step)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autofree char *program = own_program();
    const char *start = step->kind == STEP_LOAD  ? "exec \"$0\" load "
                        : step->kind == STEP_JOB ? "exec \"$0\" job run "
                                                 : "";
    bool repeats_run = step->kind == STEP_JOB && g_str_has_prefix(step->action, "run ");
    g_autofree char *script = g_strconcat(start, step->action + (repeats_run ? strlen("run ") : 0), NULL);
    if (step->kind == STEP_SQL)
        g_strv_builder_add_many(words, program, "sql", step->into ? "--into" : "--format",
                                step->into ? step->into : format_of(step), "--", flow->mount, step->action,
                                NULL);
    else
        g_strv_builder_add_many(words, "/bin/sh", "-ec", script, *start ? program : step->name, NULL);
    return g_strv_builder_end(words);
}

/* An output that exists keeps its permissions, and a link to it stays one. */
static bool open_draft(Attempt *attempt, GError **error)
{
    const char *output = attempt->step->output;
    if (!output)
        return true;
    struct stat old;
    bool exists = stat(output, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return error_set(error, EINVAL, "cannot replace %s, which is not a file", output);
    if (!(attempt->output = exists ? realpath(output, NULL) : g_strdup(output)))
        return error_set_errno(error, "cannot write %s", output);
    g_autofree char *directory = g_path_get_dirname(attempt->output);
    g_autofree char *draft = g_build_filename(directory, ".regionfs-flow-XXXXXX", NULL);
    int descriptor = attempt->draft_descriptor =
        g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, exists ? 0600 : 0666);
    if (descriptor < 0)
        return error_set_errno(error, "cannot write %s", output);
    attempt->draft = g_steal_pointer(&draft);
    if (!exists)
        return true;
    mode_t kept = fchown(descriptor, -1, old.st_gid) == 0 ? ACCESSPERMS : S_IRWXU | S_IRWXO;
    return fchmod(descriptor, old.st_mode & kept) == 0 || error_set_errno(error, "cannot write %s", output);
}

static bool publish_draft(Attempt *attempt, GError **error)
{
    if (!attempt->draft)
        return true;
    g_autofree char *directory = g_path_get_dirname(attempt->draft);
    if (fsync(attempt->draft_descriptor) != 0 || rename(attempt->draft, attempt->output) != 0)
        return error_set_errno(error, "cannot write %s", attempt->step->output);
    g_clear_pointer(&attempt->draft, g_free);
    return io_sync_directory(directory, error);
}

static bool spawn(Attempt *attempt, GError **error)
{
    const Flow *flow = attempt->flow;
    g_auto(GStrv) arguments = arguments_of(flow, attempt->step);
    g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), "NOTIFY_SOCKET");
    environment = g_environ_setenv(environment, "REGIONFS_STEP", attempt->step->name, true);
    g_autofree char *mount = flow->mount ? g_canonicalize_filename(flow->mount, NULL) : NULL;
    if (mount)
        environment = g_environ_setenv(environment, "REGIONFS_MOUNT", mount, true);
    Stream *streams = attempt->streams;
    if (!g_spawn_async_with_pipes_and_fds(
            NULL, (const char *const *)arguments, (const char *const *)environment, G_SPAWN_DO_NOT_REAP_CHILD,
            prepare_child, NULL, -1, attempt->draft_descriptor, -1, NULL, NULL, 0, &attempt->process, NULL,
            attempt->draft ? NULL : &streams[0].descriptor, &streams[1].descriptor, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(attempt->streams); i++)
        if (streams[i].descriptor >= 0)
            g_unix_set_fd_nonblocking(streams[i].descriptor, true, NULL);
    return true;
}

Attempt *attempt_start(const Flow *flow, const FlowStep *step, bool keeps_stdout, GError **error)
{
    Attempt *attempt = g_new(Attempt, 1);
    *attempt = (Attempt){
        .flow = flow,
        .step = step,
        .streams = {{-1, keeps_stdout ? stderr : stdout, g_string_new(NULL)},
                    {-1, stderr, g_string_new(NULL)}},
        .deadline =
            step->timeout ? g_get_monotonic_time() + (gint64)step->timeout * G_TIME_SPAN_SECOND : G_MAXINT64,
        .draft_descriptor = -1,
    };
    if (open_draft(attempt, error) && spawn(attempt, error))
        return attempt;
    attempt_free(attempt);
    return NULL;
}

void attempt_free(Attempt *attempt)
{
    for (size_t i = 0; i < G_N_ELEMENTS(attempt->streams); i++) {
        if (attempt->streams[i].descriptor >= 0)
            close(attempt->streams[i].descriptor);
        g_string_free(attempt->streams[i].line, true);
    }
    if (attempt->draft)
        unlink(attempt->draft);
    if (attempt->draft_descriptor >= 0)
        close(attempt->draft_descriptor); /* it is synced, or given up */
    g_free(attempt->draft);
    g_free(attempt->output);
    g_free(attempt->job);
    g_free(attempt->job_mount);
    g_free(attempt);
}

void attempt_list_descriptors(const Attempt *attempt, GArray *descriptors)
{
    for (size_t i = 0; i < G_N_ELEMENTS(attempt->streams); i++)
        g_array_append_vals(descriptors, &(struct pollfd){attempt->streams[i].descriptor, POLLIN, 0}, 1);
}

/* `job run` starts with "job NUMBER: ... in MOUNT", and that need not be the flow's mount. */
static void note_announced_job(Attempt *attempt, const char *line)
{
    const char *number = g_str_has_prefix(line, "job ") ? line + strlen("job ") : "";
    size_t digits = strspn(number, "0123456789");
    const char *place = strstr(number, " in /");
    if (!digits || number[digits] != ':' || !place)
        return;
    attempt->job = g_strndup(number, digits);
    attempt->job_mount = g_strdup(place + strlen(" in "));
}

static void end_line(Attempt *attempt, Stream *stream)
{
    const char *line = stream->line->str;
    if (attempt->step->kind == STEP_JOB && !attempt->job)
        note_announced_job(attempt, line);
    fprintf(stream->to, "%s: ", attempt->step->name);
    fwrite(line, 1, stream->line->len, stream->to);
    fputc('\n', stream->to);
    g_string_truncate(stream->line, 0);
}

/* What a step has left in the background may hold the pipe open, so the last read does not wait for its end.
 */
static void pass_on(Attempt *attempt, Stream *stream, bool is_last)
{
    char bytes[READ_BYTES];
    ssize_t count = stream->descriptor >= 0 ? read(stream->descriptor, bytes, sizeof bytes) : -1;
    if (count == 0)
        close(g_steal_fd(&stream->descriptor));
    for (ssize_t i = 0; i < count; i++) {
        if (bytes[i] != '\n')
            g_string_append_c(stream->line, bytes[i]);
        if (bytes[i] == '\n' || stream->line->len >= READ_BYTES)
            end_line(attempt, stream);
    }
    if (is_last && stream->line->len)
        end_line(attempt, stream);
    fflush(stream->to);
}

void attempt_stop(Attempt *attempt, const char *why)
{
    if (attempt->stopped_because)
        return;
    attempt->stopped_because = why;
    attempt->deadline = g_get_monotonic_time() + GRACE_TIME;
    kill(-attempt->process, SIGTERM);
}

/* A job outlives the command that submitted it. */
static void cancel_job(const Attempt *attempt)
{
    g_autofree char *program = own_program();
    char *arguments[] = {program, "job", "cancel", attempt->job_mount, attempt->job, NULL};
    int status = -1;
    if (!g_spawn_sync(NULL, arguments, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, prepare_child, NULL, NULL, NULL,
                      &status, NULL) ||
        status != 0)
        g_warning("%s: job %s was not cancelled", attempt->step->name, attempt->job);
}

bool attempt_tend(Attempt *attempt, GError **error)
{
    /* It is left unreaped for now, so that the number of its group goes to no other. */
    siginfo_t end = {0};
    bool has_ended = waitid(P_PID, attempt->process, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid;
    for (size_t i = 0; i < G_N_ELEMENTS(attempt->streams); i++)
        pass_on(attempt, &attempt->streams[i], has_ended);
    bool is_late = g_get_monotonic_time() > attempt->deadline;
    if (attempt->stopped_because && (has_ended || is_late))
        kill(-attempt->process, SIGKILL);
    if (!has_ended) {
        if (is_late)
            attempt_stop(attempt, "it passed its time limit");
        return false;
    }
    waitpid(attempt->process, NULL, 0);
    if (attempt->stopped_because && attempt->job)
        cancel_job(attempt);
    if (attempt->stopped_because)
        error_set(error, ECANCELED, "%s", attempt->stopped_because);
    else if (end.si_code != CLD_EXITED)
        error_set(error, EIO, "it was killed by signal %d", end.si_status);
    else if (end.si_status)
        error_set(error, EIO, "exit status %d", end.si_status);
    else
        publish_draft(attempt, error);
    return true;
}
