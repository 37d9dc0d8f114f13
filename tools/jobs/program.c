/* A user's command as a task. It works in a directory of $TMPDIR, and only what it leaves on success is
 * copied to the store. */
#include "base/key.h"
#include "tools/jobs/signals.h"
#include "tools/jobs/task.h"
#include "tools/jobs/tree.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/prctl.h>

typedef struct {
    char *root, *input, *output, *temporary;
} Scratch;

static bool scratch_make(Scratch *scratch, GError **error)
{
    g_autofree char *made = g_dir_make_tmp("regionfs-task-XXXXXX", error);
    if (!made || !(scratch->root = realpath(made, NULL)))
        return made && error_set_errno(error, "cannot reach %s", made);
    scratch->input = key_join(scratch->root, "input");
    scratch->output = key_join(scratch->root, "output");
    scratch->temporary = key_join(scratch->root, "tmp");
    return (mkdir(scratch->input, ACCESSPERMS) == 0 && mkdir(scratch->output, ACCESSPERMS) == 0 &&
            mkdir(scratch->temporary, ACCESSPERMS) == 0) ||
           error_set_errno(error, "cannot create a directory in %s", scratch->root);
}

static void scratch_clear(Scratch *scratch)
{
    g_autoptr(GError) error = NULL;
    if (scratch->root && !tree_remove(scratch->root, &error))
        g_warning("%s", error->message);
    g_free(scratch->root);
    g_free(scratch->input);
    g_free(scratch->output);
    g_free(scratch->temporary);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scratch, scratch_clear)

static GStrv set_number(GStrv environment, const char *name, uint64_t number)
{
    g_autofree char *text = g_strdup_printf("%" PRIu64, number);
    return g_environ_setenv(environment, name, text, true);
}

static GStrv environment_of(const Work *work, const Scratch *scratch)
{
    GStrv all = g_get_environ();
    all = g_environ_setenv(all, "REGIONFS_INPUT", scratch->input, true);
    all = g_environ_setenv(all, "REGIONFS_OUTPUT", scratch->output, true);
    all = g_environ_setenv(all, "TMPDIR", scratch->temporary, true);
    all = g_environ_setenv(all, "REGIONFS_KEY", work->task->key, true);
    all = g_environ_setenv(all, "REGIONFS_STOP", work->task->stop, true);
    all = set_number(all, "REGIONFS_JOB", work->job->id);
    all = set_number(all, "REGIONFS_TASK", work->task->number);
    all = set_number(all, "REGIONFS_ATTEMPT", work->attempt.number);
    all = set_number(all, "REGIONFS_FINAL", !work->task->reducer);
    return set_number(all, "REGIONFS_CPUS", MAX(work->job->spec.cpus, 1));
}

static void set_child_up(G_GNUC_UNUSED void *data)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signals_release(NULL);
}

static bool run_command(const Work *work, const Scratch *scratch, GError **error)
{
    const JobSpec *spec = &work->job->spec;
    char *step = work->task->parts ? "reduce" : "map";
    char *words[] = {"/bin/sh",       "-c", "--", work->task->parts ? spec->reduce : spec->map, step,
                     work->task->key, NULL};
    g_auto(GStrv) environment = environment_of(work, scratch);
    GPid child;
    int status;
    if (!g_spawn_async(spec->directory, words, environment, G_SPAWN_DO_NOT_REAP_CHILD, set_child_up, NULL,
                       &child, error) ||
        !work_supervise(work, child, &status, error))
        return false;
    g_autofree char *end = signals_describe_end(status);
    return !status || error_set(error, EIO, "the %s command %s", step, end);
}

/* Keeps the first failure, since a program may take a failed read for the end of its file. */
static bool read_for_window(const WindowFile *shown, uint64_t offset, void *buffer, size_t size, void *data)
{
    GError **first = data;
    g_autoptr(GError) cause = NULL;
    if (input_read((const InputFile *)shown, offset, buffer, size, &cause))
        return true;
    if (!*first)
        error_set(first, EIO, "cannot read %s: %s", shown->key, cause->message);
    return false;
}

static bool run_and_collect(const Work *work, const Scratch *scratch, GError **error)
{
    return run_command(work, scratch, error) &&
           tree_copy(scratch->output, work->staged, scratch->root, error);
}

static bool run_with_window(const Work *work, const Scratch *scratch, GError **error)
{
    g_autoptr(GError) unread = NULL, cause = NULL;
    Window *window = window_open(scratch->input, work->inputs->files, read_for_window, &unread, error);
    if (!window)
        return false;
    bool succeeded = run_and_collect(work, scratch, &cause);
    window_close(window);
    return (succeeded && !unread) || error_move(error, unread ? &unread : &cause);
}

/* Many clusters keep FUSE from their users, and fusermount3 refuses one whose name the node does not know. */
static bool may_mount(void)
{
    return access("/dev/fuse", R_OK | W_OK) == 0 && getpwuid(getuid());
}

bool program_run(const Work *work, GError **error)
{
    g_auto(Scratch) scratch = {0};
    if (!scratch_make(&scratch, error))
        return false;
    if (!work->job->spec.copies_inputs && may_mount())
        return run_with_window(work, &scratch, error);
    return inputs_copy(work->inputs, scratch.input, error) && run_and_collect(work, &scratch, error);
}
