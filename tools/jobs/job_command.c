#include "base/suggest.h"
#include "tools/command.h"
#include "tools/jobs/executor.h"
#include "tools/jobs/options.h"
#include "tools/jobs/report.h"
#include "tools/jobs/show.h"
#include "tools/jobs/submit.h"

enum { CANCEL_POLL_MS = 50, CANCEL_SECONDS_MAX = 60 };

/* The words after the action: the mount, the job's number, and any others. */
typedef struct {
    const char *mount;
    unsigned id;
    char **rest;
} Operands;

static int run_job(G_GNUC_UNUSED const Operands *operands)
{
    return submit_run();
}

static int resume_job(const Operands *operands)
{
    return submit_resume(operands->mount, operands->id);
}

static int wait_for_job(const Operands *operands)
{
    return submit_wait(operands->mount, operands->id);
}

static int list_jobs(const Operands *operands)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Client) client = client_connect_mount(operands->mount, &error);
    g_autoptr(json_t) statuses = client ? jobs_list(client, &error) : NULL;
    if (!statuses)
        return command_fail(error);
    (job_options.as_json ? command_print_json : show_list)(statuses);
    return EXIT_DONE;
}

static int show_job(const Operands *operands)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Client) client = client_connect_mount(operands->mount, &error);
    g_autoptr(json_t) status = client ? job_status(client, operands->id, &error) : NULL;
    g_autoptr(Job) job =
        status && job_options.with_tasks ? job_open(operands->mount, operands->id, &error) : NULL;
    if (job)
        json_object_set_new(status, "task_list", list_tasks(job, &error));
    if (error)
        return command_fail(error);
    if (job_options.as_json) {
        command_print_json(status);
        return EXIT_DONE;
    }
    show_status(status);
    show_troubles(status, stdout);
    if (job)
        show_tasks(json_object_get(status, "task_list"));
    return EXIT_DONE;
}

static int print_logs(const Operands *operands)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Job) job = job_open(operands->mount, operands->id, &error);
    return job && show_logs(job, operands->rest[0], &error) ? EXIT_DONE : command_fail(error);
}

/* Tasks that an interrupted job left with Slurm would end by themselves, but only once they have started. */
static void clear_queue(const char *mount, unsigned id)
{
    g_autoptr(Job) job = job_open(mount, id, NULL);
    if (job && g_str_equal(job->spec.on, "slurm"))
        slurm_cancel(job, NULL);
}

static int cancel_job(const Operands *operands)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Client) client = client_connect_mount(operands->mount, &error);
    if (!client || !job_cancel(client, operands->id, &error))
        return command_fail(error);
    gint64 deadline = g_get_monotonic_time() + CANCEL_SECONDS_MAX * G_TIME_SPAN_SECOND;
    while (job_is_locked(client->mount, operands->id)) {
        if (g_get_monotonic_time() > deadline) {
            error_set(&error, ETIMEDOUT, "job %u has been told to stop, but has not yet", operands->id);
            return command_fail(error);
        }
        g_usleep(CANCEL_POLL_MS * G_TIME_SPAN_MILLISECOND);
    }
    clear_queue(operands->mount, operands->id);
    g_autoptr(json_t) status = job_status(client, operands->id, &error);
    if (status && !g_str_equal(json_text_at(status, "state"), "cancelled"))
        error_set(&error, EALREADY, "job %u ended before it could be stopped: its state is %s", operands->id,
                  json_text_at(status, "state"));
    return error ? command_fail(error) : EXIT_DONE;
}

static int remove_job(const Operands *operands)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Job) job = job_open(operands->mount, operands->id, &error);
    g_auto(Fd) lock = job ? job_lock(job, &error) : -1;
    if (lock < 0)
        return command_fail(error);
    clear_queue(operands->mount, operands->id);
    return job_remove(job, &lock, &error) ? EXIT_DONE : command_fail(error);
}

/* What Slurm runs. */
static int run_task(const Operands *operands)
{
    guint64 numbers[3];
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (!g_ascii_string_to_unsigned(operands->rest[i], 10, 1, G_MAXINT, &numbers[i], NULL))
            return command_wrong_call("\"%s\" is no number", operands->rest[i]);
    return task_run(operands->mount, operands->id, (Attempt){numbers[0], numbers[1], numbers[2]});
}

static const struct {
    const char *name, *operands;
    unsigned least, most;
    int (*run)(const Operands *operands);
} actions[] = {
    {"run", "only options", 0, 0, run_job},
    {"list", "MNT", 1, 1, list_jobs},
    {"show", "MNT JOB", 2, 2, show_job},
    {"logs", "MNT JOB [TASK]", 2, 3, print_logs},
    {"wait", "MNT JOB", 2, 2, wait_for_job},
    {"cancel", "MNT JOB", 2, 2, cancel_job},
    {"resume", "MNT JOB", 2, 2, resume_job},
    {"remove", "MNT JOB", 2, 2, remove_job},
    {"task", "MNT JOB TASK RUN ATTEMPT", 5, 5, run_task},
};

static int refuse_action(const char *name)
{
    const char *names[G_N_ELEMENTS(actions) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++)
        names[i] = actions[i].name;
    const char *nearest = suggest_nearest(name, names);
    if (nearest)
        return command_wrong_call("unknown action \"%s\"; did you mean \"%s\"?", name, nearest);
    return command_wrong_call("unknown action \"%s\"", name);
}

static int run(char **arguments)
{
    size_t index = 0;
    while (index < G_N_ELEMENTS(actions) && !g_str_equal(actions[index].name, arguments[0]))
        index++;
    if (index == G_N_ELEMENTS(actions))
        return refuse_action(arguments[0]);
    const char *name = actions[index].name, *stray = NULL;
    unsigned count = g_strv_length(arguments + 1);
    if (count < actions[index].least || count > actions[index].most)
        return command_wrong_call("job %s takes %s", name, actions[index].operands);
    if (actions[index].run != run_job && !(stray = given_work_option()) && actions[index].run != resume_job)
        stray = given_means_option();
    if (stray)
        return command_wrong_call("job %s does not take --%s", name, stray);
    guint64 id = 0;
    if (count >= 2 && !g_ascii_string_to_unsigned(arguments[2], 10, 1, G_MAXINT, &id, NULL))
        return command_wrong_call("\"%s\" is no job's number; `regionfs job list` shows them", arguments[2]);
    return actions[index].run(&(Operands){arguments[1], id, arguments + 1 + MIN(count, 2)});
}

const Command job_command = {
    .name = "job",
    .arguments = "run|list|show|logs|wait|cancel|resume|remove [MNT [JOB [TASK]]]",
    .summary = "Run an analysis where the data lives",
    .details =
        "  run                  start a job, and wait for it; it goes on if this command ends\n"
        "  list MNT             your jobs\n"
        "  show MNT JOB         its progress and failures, and the share of bytes read locally\n"
        "  logs MNT JOB [TASK]  what its tasks printed; TASK is a number or a key\n"
        "  wait MNT JOB         wait for it, and exit with 0 if it is done\n"
        "  cancel MNT JOB       stop it\n"
        "  resume MNT JOB       run the tasks that are not done; it takes --on, --time and the like\n"
        "  remove MNT JOB       delete its state, logs and waiting outputs, but nothing in the target\n\n"
        "A task's command runs under sh, as you. It finds its rows under their keys in the read-only\n"
        "directory $REGIONFS_INPUT, and its own key in $1 and $REGIONFS_KEY. What it writes below\n"
        "$REGIONFS_OUTPUT enters the target if it exits with 0. Earlier rows of the target are replaced\n"
        "only once every task is done. A --reduce command finds a numbered directory in $REGIONFS_INPUT\n"
        "for each output that it is to combine, and may be given its own outputs again.\n\n"
        "Examples:\n"
        "  regionfs job run --source mnt/study/image --glob '*_T1w.nii.gz' \\\n"
        "      --target mnt/study/group --builtin nifti-mean\n"
        "  regionfs job run --source mnt/study/image --group-depth 2 --with-parents \\\n"
        "      --target mnt/study/derived --on slurm --cpus 8 --mem 16G --time 12h \\\n"
        "      --map './pipeline \"$REGIONFS_INPUT/ds003\" \"$REGIONFS_OUTPUT\"'",
    .options = job_option_entries,
    .least = 1,
    .most = -1,
    .run = run,
};
