/* Each attempt is a Slurm job, pinned to a node that has its rows. Slurm would leave it waiting for as long
 * as that node is down, so such a one is taken back, to be placed again. */
#include "tools/jobs/executor.h"
#include "tools/jobs/locate.h"
#include "tools/jobs/slurm_tools.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    QUEUED_DEFAULT = 1000,
    POLL_MS_LEAST = 200, /* the pause grows with the job's age, to spare the controller */
    POLL_MS_MOST = 10000,
    AGE_PER_POLL = 50,
    SILENCE_SECONDS_MAX = 900,
};
#define TASK_MEMORY_DEFAULT GIB

typedef struct {
    Attempt attempt;
    char *id;
    const char *node; /* interned; NULL if it is not pinned */
} Submission;

typedef struct {
    Executor executor;
    const Job *job;
    const GPtrArray *tasks;
    char *prefix, *program;
    GArray *submissions;
    GHashTable *usable;  /* see slurm_usable_nodes() */
    GHashTable *refused; /* the interned nodes that sbatch does not give this job, as in another partition */
    GHashTable *shunned; /* from a task's number to the interned nodes on which it left no outcome */
    gint64 opened, next_poll, last_answer;
    bool is_full; /* sbatch has refused a task, and none has ended since */
} Slurm;

static char *name_prefix(const Job *job)
{
    return g_strdup_printf("regionfs-%u-%s-", job->id, job->spec.token);
}

bool slurm_measure(const JobSpec *spec, Room *room, GError **error)
{
    g_autoptr(GHashTable) nodes = slurm_usable_nodes(error);
    g_autoptr(GList) cpus = nodes ? g_hash_table_get_values(nodes) : NULL;
    uint64_t slots = 0;
    for (const GList *each = cpus; each; each = each->next)
        slots += GPOINTER_TO_UINT(each->data) / MAX(spec->cpus, 1);
    *room = (Room){CLAMP(slots, 1, spec->slots ? spec->slots : QUEUED_DEFAULT),
                   spec->memory ? spec->memory : TASK_MEMORY_DEFAULT};
    return nodes != NULL;
}

static bool is_shunned(const Slurm *slurm, unsigned task, const char *node)
{
    GPtrArray *nodes = g_hash_table_lookup(slurm->shunned, GUINT_TO_POINTER(task));
    return nodes && g_ptr_array_find(nodes, node, NULL);
}

/* Returns false if it was shunned already. */
static bool shun(Slurm *slurm, unsigned task, const char *node)
{
    if (is_shunned(slurm, task, node))
        return false;
    GPtrArray *nodes = g_hash_table_lookup(slurm->shunned, GUINT_TO_POINTER(task));
    if (!nodes)
        g_hash_table_insert(slurm->shunned, GUINT_TO_POINTER(task),
                            nodes = g_ptr_array_new_null_terminated(1, NULL, true));
    g_ptr_array_add(nodes, (char *)node);
    return true;
}

/* Slurm's name for one of the store's nodes, if the task can go there. Slurm knows hosts by their first
 * label. */
static const char *fit_node(const Slurm *slurm, unsigned task, const json_t *name)
{
    const char *whole = json_string_value(name);
    g_autofree char *label = g_strndup(whole, strcspn(whole, "."));
    const char *node = g_intern_string(g_hash_table_contains(slurm->usable, whole) ? whole : label);
    return g_hash_table_contains(slurm->usable, node) && !g_hash_table_contains(slurm->refused, node) &&
                   !is_shunned(slurm, task, node)
               ? node
               : NULL;
}

static void add_option(GStrvBuilder *words, const char *format, ...) G_GNUC_PRINTF(2, 3);
static void add_option(GStrvBuilder *words, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *word = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_strv_builder_add(words, word);
}

static void add_resources(GStrvBuilder *words, const JobSpec *spec)
{
    if (spec->cpus)
        add_option(words, "--cpus-per-task=%" PRIu64, spec->cpus);
    if (spec->memory)
        add_option(words, "--mem=%" PRIu64 "M", (spec->memory + MIB - 1) / MIB);
    if (spec->seconds)
        add_option(words, "--time=%" PRIu64, (spec->seconds + 59) / 60);
    for (char **option = spec->sbatch; option && *option; option++) {
        /* As typed for sbatch itself, "-p short" is two words. */
        g_auto(GStrv) parts = g_strsplit(*option, " ", (*option)[strcspn(*option, "= ")] == ' ' ? 2 : 1);
        g_strv_builder_addv(words, (const char **)parts);
    }
}

/* The script has no text but two paths, which are quoted. */
static char *script_of(const Slurm *slurm, Attempt attempt)
{
    const Job *job = slurm->job;
    g_autofree char *program = g_shell_quote(slurm->program);
    g_autofree char *quoted = g_shell_quote(job->spec.node_mount ? job->spec.node_mount : job->client->mount);
    g_autoptr(GString) mount = g_string_new(quoted);
    if (job->spec.node_mount)
        g_string_replace(mount, "%N", "'\"$SLURMD_NODENAME\"'", 0);
    return g_strdup_printf("exec %s job task -- %s %u %u %u %u", program, mount->str, job->id, attempt.task,
                           attempt.run, attempt.number);
}

/* Both `node` and the list `excluded` may be NULL. */
static bool submit(Slurm *slurm, Attempt attempt, const char *node, const char *excluded, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "sbatch", "--parsable", "--no-requeue", "--output=/dev/null", NULL);
    if (node)
        add_option(builder, "--nodelist=%s", node);
    if (excluded)
        add_option(builder, "--exclude=%s", excluded);
    add_resources(builder, &slurm->job->spec);
    g_autofree char *script = script_of(slurm, attempt);
    add_option(builder, "--job-name=%s%u.%u.%u", slurm->prefix, attempt.task, attempt.run, attempt.number);
    add_option(builder, "--wrap=%s", script);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    g_autofree char *answer = slurm_call((const char *const *)words, error);
    if (!answer)
        return false;
    size_t digits = strspn(answer, "0123456789");
    if (!digits)
        return error_set(error, EIO, "sbatch gave no job's number");
    Submission submission = {attempt, g_strndup(answer, digits), node};
    g_array_append_val(slurm->submissions, submission);
    return true;
}

static char *anchor_of(const Slurm *slurm, unsigned task)
{
    return ((const Task *)slurm->tasks->pdata[task - 1])->anchor;
}

static bool submit_anywhere(Slurm *slurm, Attempt attempt, GError **error)
{
    const GPtrArray *shunned = g_hash_table_lookup(slurm->shunned, GUINT_TO_POINTER(attempt.task));
    g_autofree char *excluded = shunned ? g_strjoinv(",", (char **)shunned->pdata) : NULL;
    return (excluded && submit(slurm, attempt, NULL, excluded, NULL)) ||
           submit(slurm, attempt, NULL, NULL, error);
}

/* It tries the primary, the other copies, and then any node. A refusal while other tasks are queued is most
 * likely a limit on their number. */
static bool slurm_start(Executor *executor, Attempt attempt, GError **error)
{
    Slurm *slurm = (Slurm *)executor;
    const JobSpec *spec = &slurm->job->spec;
    if (slurm->is_full || slurm->submissions->len >= (spec->slots ? spec->slots : QUEUED_DEFAULT))
        return error_set(error, EAGAIN, "enough tasks are queued");
    g_autoptr(GPtrArray) keys = g_ptr_array_new(), tried = g_ptr_array_new();
    g_ptr_array_add(keys, anchor_of(slurm, attempt.task));
    g_autoptr(json_t) located = locate_rows(slurm->job->client, spec->source, keys, error);
    if (!located)
        return false;
    const json_t *copies = located_nodes(located, 0);
    bool is_submitted = false;
    for (size_t i = 0; i < json_array_size(copies) && !is_submitted; i++) {
        const char *node = fit_node(slurm, attempt.task, json_array_get(copies, i));
        if (node && !(is_submitted = submit(slurm, attempt, node, NULL, NULL)))
            g_ptr_array_add(tried, (char *)node);
    }
    g_autoptr(GError) cause = NULL;
    if (!is_submitted && !submit_anywhere(slurm, attempt, &cause)) {
        slurm->is_full = slurm->submissions->len;
        return error_set(error, slurm->is_full ? EAGAIN : EIO, "%s", cause->message);
    }
    for (size_t i = 0; i < tried->len; i++)
        g_hash_table_add(slurm->refused, tried->pdata[i]);
    return true;
}

static bool cancel_ids(const GPtrArray *ids, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "scancel", "--quiet", NULL);
    for (size_t i = 0; i < ids->len; i++)
        g_strv_builder_add(builder, ids->pdata[i]);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    g_autofree char *output = ids->len ? slurm_call((const char *const *)words, error) : NULL;
    return !ids->len || output;
}

/* Whether a waiting task's node is down, or has lost its copy while another that the task can use has one. */
static bool is_misplaced(const Slurm *slurm, const Submission *submission, const json_t *copies)
{
    bool has_other = false;
    for (size_t i = 0; i < json_array_size(copies); i++) {
        const char *node = fit_node(slurm, submission->attempt.task, json_array_get(copies, i));
        if (node && node == submission->node)
            return false;
        has_other |= node != NULL;
    }
    return submission->node && (has_other || !g_hash_table_contains(slurm->usable, submission->node));
}

/* Fills in `ending` and returns true if there is no more to wait for. */
static bool has_ended(Slurm *slurm, const Submission *submission, const SlurmJob *queued, Ending *ending)
{
    const Job *job = slurm->job;
    if (!queued) {
        ending->how = g_strdup_printf("Slurm no longer knows its job %s", submission->id);
        return true;
    }
    Attempt attempt = submission->attempt;
    /* Slurm goes on completing a job for as long as its node is down. */
    bool is_completing = g_str_equal(queued->state, "COMPLETING");
    bool is_stranded = is_completing && *queued->node && !g_hash_table_contains(slurm->usable, queued->node);
    if (!slurm_job_has_ended(queued) && !is_stranded && !(is_completing && success_exists(job, attempt.task)))
        return false;
    /* One that failed without a word could not reach the store, as when its node's mount has died. */
    g_autoptr(json_t) failure = NULL;
    bool is_mute =
        g_str_equal(queued->state, "FAILED") && failure_load(job, attempt, &failure, NULL) && !failure;
    ending->is_blameless =
        is_stranded || slurm_job_was_let_down(queued) ||
        (is_mute && *queued->node && shun(slurm, attempt.task, g_intern_string(queued->node)));
    ending->how = g_strdup_printf(
        "Slurm's job %s ended as %s on %s%s", submission->id, queued->state,
        *queued->node ? queued->node : "no node",
        is_mute
            ? "; that node needs this regionfs at the same path, and the store mounted as --node-mount says"
            : "");
    return true;
}

static bool collect_endings(Slurm *slurm, GHashTable *queue, GArray *endings, GError **error)
{
    GArray *submissions = slurm->submissions;
    g_autoptr(GPtrArray) anchors = g_ptr_array_new(), moved = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < submissions->len; i++)
        g_ptr_array_add(anchors, anchor_of(slurm, g_array_index(submissions, Submission, i).attempt.task));
    g_autoptr(json_t) located = locate_rows(slurm->job->client, slurm->job->spec.source, anchors, error);
    for (size_t i = located ? submissions->len : 0; i > 0; i--) {
        const Submission *submission = &g_array_index(submissions, Submission, i - 1);
        const SlurmJob *queued = g_hash_table_lookup(queue, submission->id);
        Ending ending = {.attempt = submission->attempt};
        if (queued && g_str_equal(queued->state, "PENDING") &&
            is_misplaced(slurm, submission, located_nodes(located, i - 1))) {
            ending.how = g_strdup_printf("its node %s went down", submission->node);
            ending.is_blameless = true;
            g_ptr_array_add(moved, g_strdup(submission->id));
        } else if (!has_ended(slurm, submission, queued, &ending)) {
            continue;
        }
        g_array_append_val(endings, ending);
        g_array_remove_index(submissions, i - 1);
        slurm->is_full = false;
    }
    cancel_ids(moved, NULL); /* one that runs all the same does no harm */
    return located != NULL;
}

static bool slurm_poll(Executor *executor, GArray *endings, GError **error)
{
    Slurm *slurm = (Slurm *)executor;
    gint64 now = g_get_monotonic_time();
    if (now < slurm->next_poll)
        return true;
    slurm->next_poll =
        now + CLAMP((now - slurm->opened) / AGE_PER_POLL, POLL_MS_LEAST * G_TIME_SPAN_MILLISECOND,
                    POLL_MS_MOST * G_TIME_SPAN_MILLISECOND);
    g_autoptr(GError) cause = NULL;
    g_autoptr(GHashTable) queue = slurm_queue(slurm->prefix, &cause);
    GHashTable *usable = queue ? slurm_usable_nodes(&cause) : NULL;
    if (!usable) /* tasks go on while the controller restarts */
        return now - slurm->last_answer < SILENCE_SECONDS_MAX * G_TIME_SPAN_SECOND ||
               error_move(error, &cause);
    slurm->last_answer = now;
    g_hash_table_unref(slurm->usable);
    slurm->usable = usable;
    return collect_endings(slurm, queue, endings, error);
}

static bool parse_attempt(const char *name, unsigned tasks, Attempt *attempt)
{
    g_auto(GStrv) parts = g_strsplit(name, ".", 3);
    guint64 numbers[3];
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (!parts[i] ||
            !g_ascii_string_to_unsigned(parts[i], 10, 1, i ? G_MAXINT : tasks, &numbers[i], NULL))
            return false;
    *attempt = (Attempt){numbers[0], numbers[1], numbers[2]};
    return true;
}

/* Those that still wait are submitted anew, since their nodes and the job's options may have changed. */
static bool slurm_adopt(Executor *executor, GArray *attempts, GError **error)
{
    Slurm *slurm = (Slurm *)executor;
    g_autoptr(GHashTable) queue = slurm_queue(slurm->prefix, error);
    g_autoptr(GList) jobs = queue ? g_hash_table_get_values(queue) : NULL;
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    for (const GList *each = jobs; each; each = each->next) {
        const SlurmJob *queued = each->data;
        Submission submission = {0};
        if (g_str_equal(queued->state, "PENDING"))
            g_ptr_array_add(waiting, queued->id);
        if (!g_str_equal(queued->state, "RUNNING") ||
            !parse_attempt(queued->name, slurm->tasks->len, &submission.attempt) ||
            job_is_cancelled(slurm->job->client->mount, slurm->job->id, submission.attempt.run))
            continue;
        submission.id = g_strdup(queued->id);
        g_array_append_val(slurm->submissions, submission);
        g_array_append_val(attempts, submission.attempt);
    }
    return queue && cancel_ids(waiting, error);
}

bool slurm_cancel(const Job *job, GError **error)
{
    g_autofree char *prefix = name_prefix(job);
    g_autoptr(GHashTable) queue = slurm_queue(prefix, error);
    g_autoptr(GList) jobs = queue ? g_hash_table_get_values(queue) : NULL;
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    for (const GList *each = jobs; each; each = each->next)
        if (!slurm_job_has_ended(each->data))
            g_ptr_array_add(ids, ((const SlurmJob *)each->data)->id);
    return queue && cancel_ids(ids, error);
}

static void submission_clear(void *data)
{
    g_free(((Submission *)data)->id);
}

static void slurm_close(Executor *executor, bool cancels)
{
    Slurm *slurm = (Slurm *)executor;
    g_autoptr(GError) error = NULL;
    if (cancels && slurm->submissions->len && !slurm_cancel(slurm->job, &error))
        g_warning("%s", error->message);
    g_free(slurm->prefix);
    g_free(slurm->program);
    g_array_unref(slurm->submissions);
    g_hash_table_unref(slurm->usable);
    g_hash_table_unref(slurm->refused);
    g_hash_table_unref(slurm->shunned);
    g_free(slurm);
}

Executor *slurm_open(const Job *job, const GPtrArray *tasks, GError **error)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", error);
    GHashTable *usable = program ? slurm_usable_nodes(error) : NULL;
    if (!usable)
        return NULL;
    gint64 now = g_get_monotonic_time();
    Slurm *slurm = g_new(Slurm, 1);
    *slurm = (Slurm){.executor = {slurm_adopt, slurm_start, slurm_poll, slurm_close},
                     .job = job,
                     .tasks = tasks,
                     .prefix = name_prefix(job),
                     .program = g_steal_pointer(&program),
                     .submissions = g_array_new(false, false, sizeof(Submission)),
                     .usable = usable,
                     .refused = g_hash_table_new(NULL, NULL),
                     .shunned = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
                     .opened = now,
                     .last_answer = now};
    g_array_set_clear_func(slurm->submissions, submission_clear);
    return &slurm->executor;
}
