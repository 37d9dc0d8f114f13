#include "tools/jobs/slurm_tools.h"

#include "tools/jobs/signals.h"

#include <stdlib.h>
#include <string.h>

/* A user's defaults for these commands would hide jobs and nodes. */
static GStrv plain_environment(void)
{
    g_auto(GStrv) all = g_get_environ();
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    for (char **each = all; *each; each++)
        if (!g_str_has_prefix(*each, "SQUEUE_") && !g_str_has_prefix(*each, "SINFO_") &&
            !g_str_has_prefix(*each, "SCANCEL_"))
            g_strv_builder_add(kept, *each);
    return g_strv_builder_end(kept);
}

char *slurm_call(const char *const *words, GError **error)
{
    g_auto(GStrv) environment = plain_environment();
    g_autofree char *output = NULL, *complaint = NULL;
    g_autoptr(GError) cause = NULL;
    int status;
    if (!g_spawn_sync(NULL, (char **)words, environment, G_SPAWN_SEARCH_PATH, signals_release, NULL, &output,
                      &complaint, &status, &cause))
        error_set(error, ENOENT, "--on slurm needs Slurm's commands: %s", cause->message);
    else if (status)
        error_set(error, EIO, "%s failed: %s", words[0], g_strdelimit(g_strchomp(complaint), "\n", ' '));
    else
        return g_steal_pointer(&output);
    return NULL;
}

/* A mark follows the state: * for a node that does not answer, and others for its power and maintenance. */
static bool takes_work(const char *state)
{
    return g_regex_match_simple("^(idle|mixed|allocated|completing|planned|reserved)[^*]*$", state, 0, 0);
}

GHashTable *slurm_usable_nodes(GError **error)
{
    g_autofree char *output = slurm_call(
        (const char *[]){"sinfo", "--all", "--noheader", "--Node", "--format=%N|%T|%c", NULL}, error);
    if (!output)
        return NULL;
    GHashTable *nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, "|", 3);
        if (g_strv_length(fields) == 3 && takes_work(fields[1]))
            g_hash_table_insert(nodes, g_strdup(fields[0]), GUINT_TO_POINTER(strtoul(fields[2], NULL, 10)));
    }
    return nodes;
}

static void slurm_job_free(void *data)
{
    SlurmJob *job = data;
    g_free(job->id);
    g_free(job->state);
    g_free(job->node);
    g_free(job->name);
    g_free(job);
}

GHashTable *slurm_queue(const char *prefix, GError **error)
{
    g_autofree char *output = slurm_call((const char *[]){"squeue", "--me", "--all", "--noheader",
                                                          "--states=all", "--format=%i|%T|%N|%j", NULL},
                                         error);
    if (!output)
        return NULL;
    GHashTable *jobs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, slurm_job_free);
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, "|", 4);
        if (g_strv_length(fields) != 4 || !g_str_has_prefix(fields[3], prefix))
            continue;
        SlurmJob *job = g_new(SlurmJob, 1);
        *job = (SlurmJob){g_strdup(fields[0]), g_strdup(fields[1]), g_strdup(fields[2]),
                          g_strdup(fields[3] + strlen(prefix))};
        g_hash_table_replace(jobs, job->id, job);
    }
    return jobs;
}

bool slurm_job_was_let_down(const SlurmJob *job)
{
    return g_strv_contains((const char *[]){"NODE_FAIL", "BOOT_FAIL", "PREEMPTED", NULL}, job->state);
}

bool slurm_job_has_ended(const SlurmJob *job)
{
    const char *const ends[] = {"COMPLETED",     "FAILED",   "CANCELLED", "TIMEOUT",
                                "OUT_OF_MEMORY", "DEADLINE", NULL};
    return g_strv_contains(ends, job->state) || slurm_job_was_let_down(job);
}
