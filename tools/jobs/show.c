#include "tools/jobs/show.h"

#include "base/error.h"
#include "base/log.h"
#include "base/size.h"
#include "tools/jobs/plan.h"

#include <math.h>
#include <stdlib.h>

enum { TROUBLES_SHOWN = 10, WHAT_CHARACTERS_MAX = 40 };

/* Prints a line in which users' text cannot drive the terminal. */
static void say(FILE *to, const char *format, ...) G_GNUC_PRINTF(2, 3);
static void say(FILE *to, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *shown = log_printable(line);
    fprintf(to, "%s\n", shown);
}

static json_int_t tasks_that_are(const json_t *status, const char *state)
{
    return json_number_at(json_object_get(status, "tasks"), state);
}

static char *started_text(const json_t *status)
{
    double seconds = json_number_value(json_object_get(status, "started"));
    g_autoptr(GDateTime) time =
        seconds > 0 && seconds < G_MAXUINT32 ? g_date_time_new_from_unix_local(seconds) : NULL;
    return time ? g_date_time_format(time, "%F %H:%M") : g_strdup("");
}

static const char *work_of(const json_t *status)
{
    return json_text_at(status, *json_text_at(status, "builtin") ? "builtin" : "map");
}

void show_list(const json_t *statuses)
{
    say(stdout, "%5s  %-11s  %13s  %-10s  %-16s  %s", "JOB", "STATE", "TASKS DONE", "USER", "STARTED",
        "TARGET < WORK");
    for (size_t i = 0; i < json_array_size(statuses); i++) {
        const json_t *status = json_array_get(statuses, i);
        g_autofree char *tasks =
            g_strdup_printf("%lld/%lld", tasks_that_are(status, "done"), tasks_that_are(status, "total"));
        g_autofree char *started = started_text(status);
        glong length = g_utf8_strlen(work_of(status), -1);
        g_autofree char *work = g_utf8_substring(work_of(status), 0, MIN(length, WHAT_CHARACTERS_MAX));
        say(stdout, "%5lld  %-11s  %13s  %-10s  %-16s  %s < %s%s", json_number_at(status, "id"),
            json_text_at(status, "state"), tasks, json_text_at(status, "user"), started,
            json_text_at(status, "target"), g_strdelimit(work, "\n", ' '),
            length > WHAT_CHARACTERS_MAX ? "..." : "");
    }
}

static void show_lines(FILE *to, const char *label, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        say(to, "%-9s%s", line == lines ? label : "", g_strchomp(g_strdelimit(*line, "\t\r", ' ')));
}

void show_status(const json_t *status)
{
    g_autofree char *started = started_text(status);
    double took = json_number_value(json_object_get(status, "ended")) -
                  json_number_value(json_object_get(status, "started"));
    g_autofree char *duration = took >= 0 ? g_strdup_printf(", took %.1f s", took) : g_strdup("");
    say(stdout, "job      %lld of %s: %s", json_number_at(status, "id"), json_text_at(status, "user"),
        json_text_at(status, "state"));
    say(stdout, "started  %s%s", started, duration);
    say(stdout, "source   %s", json_text_at(status, "source"));
    const char *const steps[] = {"builtin", "map", "reduce"};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        show_lines(stdout, steps[i], json_text_at(status, steps[i]));
    say(stdout, "tasks    %lld of %lld done, %lld running, %lld failed (level %s, on %s)",
        tasks_that_are(status, "done"), tasks_that_are(status, "total"), tasks_that_are(status, "running"),
        tasks_that_are(status, "failed"), json_text_at(status, "level"), json_text_at(status, "on"));
    json_int_t bytes = json_number_at(status, "bytes_read"), files = json_number_at(status, "files");
    g_autofree char *size = size_text(bytes);
    if (bytes > 0)
        say(stdout, "read     %s, %.1f%% of it locally", size,
            floor(1000.0 * json_number_at(status, "bytes_local") / bytes) / 10);
    say(stdout, "target   %s: %lld %s written", json_text_at(status, "target"), files,
        files == 1 ? "file" : "files");
}

static void show_conflicts(const json_t *status, FILE *to)
{
    const json_t *conflicts = json_object_get(status, "conflicts");
    for (size_t i = 0; i < MIN(json_array_size(conflicts), TROUBLES_SHOWN); i++) {
        const json_t *conflict = json_array_get(conflicts, i), *kept = json_object_get(conflict, "kept");
        const char *second = json_string_value(json_array_get(kept, 1));
        say(to, "tasks wrote %zu differing files to %s; the others are kept as %s%s", json_array_size(kept),
            json_text_at(conflict, "key"), second ? second : "",
            json_array_size(kept) > 2 ? " and so on" : "");
    }
    if (json_number_at(status, "conflict_count") > TROUBLES_SHOWN)
        say(to, "%lld keys in all have differing files; .jobs/state/%lld/published in the mount lists them",
            json_number_at(status, "conflict_count"), json_number_at(status, "id"));
}

void show_troubles(const json_t *status, FILE *to)
{
    show_conflicts(status, to);
    const json_t *failures = json_object_get(status, "failures");
    for (size_t i = 0; i < MIN(json_array_size(failures), TROUBLES_SHOWN); i++) {
        const json_t *failure = json_array_get(failures, i);
        const char *node = json_text_at(failure, "node");
        say(to, "task %lld (%s) failed%s%s: %s", json_number_at(failure, "task"),
            json_text_at(failure, "key"), *node ? " on " : "", node, json_text_at(failure, "cause"));
        show_lines(to, "  stderr", json_text_at(failure, "stderr"));
    }
    if (tasks_that_are(status, "failed") > TROUBLES_SHOWN)
        say(to, "%lld tasks failed in all; `regionfs job show --tasks` lists them",
            tasks_that_are(status, "failed"));
    if (*json_text_at(status, "error"))
        say(to, "the job stopped: %s", json_text_at(status, "error"));
}

json_t *list_tasks(const Job *job, GError **error)
{
    g_autoptr(GPtrArray) tasks = plan_load(job, error);
    g_autoptr(json_t) list = tasks ? json_array() : NULL;
    for (size_t i = 0; tasks && i < tasks->len; i++) {
        const Task *task = tasks->pdata[i];
        g_autofree char *done_path = job_path(job, "done/%u", task->number);
        g_autofree char *failed_path = job_path(job, "failed/%u", task->number);
        g_autoptr(json_t) done = NULL, failed = NULL;
        if (!job_get_json(done_path, &done, error) || (!done && !job_get_json(failed_path, &failed, error)))
            return NULL;
        json_array_append_new(list,
                              json_pack("{s:i,s:o,s:s,s:s,s:O?,s:O?}", "task", task->number, "key",
                                        json_text(task->key), "step", task->parts ? "reduce" : "map", "state",
                                        done     ? "done"
                                        : failed ? "failed"
                                                 : "open",
                                        "node", json_object_get(done ? done : failed, "node"), "seconds",
                                        json_object_get(done, "seconds")));
    }
    return g_steal_pointer(&list);
}

void show_tasks(const json_t *tasks)
{
    say(stdout, "%7s  %-6s  %-6s  %8s  %-12s  %s", "TASK", "STEP", "STATE", "SECONDS", "NODE", "KEY");
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *task = json_array_get(tasks, i), *took = json_object_get(task, "seconds");
        g_autofree char *seconds =
            json_is_number(took) ? g_strdup_printf("%.1f", json_number_value(took)) : g_strdup("");
        say(stdout, "%7lld  %-6s  %-6s  %8s  %-12s  %s", json_number_at(task, "task"),
            json_text_at(task, "step"), json_text_at(task, "state"), seconds, json_text_at(task, "node"),
            json_text_at(task, "key"));
    }
}

/* Only a terminal gets the lines made harmless. */
static bool show_log(const Job *job, const Task *task, const char *ending, const char *stream, GError **error)
{
    g_autofree char *path = job_path(job, "logs/%u.%s", task->number, ending);
    FILE *log = fopen(path, "re");
    if (!log)
        return errno == ENOENT || error_set_errno(error, "cannot read %s", path);
    g_autofree char *line = NULL;
    size_t room = 0;
    bool is_terminal = isatty(STDOUT_FILENO), is_first = true;
    for (ssize_t size; (size = getline(&line, &room, log)) > 0; is_first = false) {
        if (is_first)
            say(stdout, "==> task %u (%s), %s <==", task->number, task->key, stream);
        line[size -= line[size - 1] == '\n'] = '\0';
        if (is_terminal)
            say(stdout, "%s", g_strdelimit(line, "\t\r", ' '));
        else if (fwrite(line, 1, size, stdout) == (size_t)size)
            putchar('\n');
    }
    bool is_whole = !ferror(log) || error_set_errno(error, "cannot read %s", path);
    fclose(log);
    return is_whole;
}

bool show_logs(const Job *job, const char *task, GError **error)
{
    g_autoptr(GPtrArray) tasks = plan_load(job, error);
    if (!tasks)
        return false;
    guint64 number = 0;
    bool is_number = task && g_ascii_string_to_unsigned(task, 10, 1, tasks->len, &number, NULL),
         is_found = false;
    for (size_t i = 0; i < tasks->len; i++) {
        const Task *each = tasks->pdata[i];
        if (task && (is_number ? each->number != number : !g_str_equal(each->key, task)))
            continue;
        is_found = true;
        if (!show_log(job, each, "out", "standard output", error) ||
            !show_log(job, each, "err", "standard error", error))
            return false;
    }
    return is_found ||
           error_set(error, ENOENT, "job %u has no task \"%s\"; `regionfs job show --tasks` lists them",
                     job->id, task);
}
