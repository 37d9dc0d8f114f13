#include "tools/jobs/options.h"

#include "base/age.h"
#include "base/size.h"
#include "base/suggest.h"
#include "tools/jobs/builtin.h"

#include <inttypes.h>

enum {
    RETRIES_DEFAULT = 2,
    RETRIES_MAX = 100,
    CPUS_MAX = 65536,
    SLOTS_MAX = 10000,
    SECONDS_MAX = 366 * 86400
};

JobOptions job_options;

#define TEXT(name, member, help, placeholder)                                                                \
    {                                                                                                        \
        name, 0, 0, G_OPTION_ARG_FILENAME, &job_options.member, help, placeholder                            \
    }

/* clang-format off */
const GOptionEntry job_option_entries[] = {
    TEXT("source", work.source, "The column to read", "MNT/TABLE/COLUMN"),
    TEXT("target", work.target, "The column, or a directory in one, for the results", "MNT/TABLE/COLUMN"),
    TEXT("level", work.level, "A task for each row, each group, or each chunk", "image|dataset|large"),
    SELECTION_OPTION_ENTRIES(job_options.work.selection),
    TEXT("ranges", work.ranges, "dataset: a task for each start and stop in FILE", "FILE"),
    TEXT("group-depth", work.group_depth, "dataset: a task for each directory whose key has N parts", "N"),
    TEXT("chunk-size", work.chunk_size, "large: N rows to a task, or a size such as 64M", "N"),
    TEXT("map", work.map, "The shell command of each task", "CMD"),
    TEXT("reduce", work.reduce, "The shell command that combines outputs", "CMD"),
    TEXT("builtin", work.builtin, "A built-in analysis, in place of both", BUILTIN_NAMES),
    TEXT("on", means.on, "Where tasks run (local)", "local|slurm"),
    TEXT("cpus", means.cpus, "CPUs for each task", "N"),
    TEXT("mem", means.memory, "Memory for each task, such as 8G", "SIZE"),
    TEXT("time", means.time, "The time limit of each task, such as 90s, 2h or as for sbatch", "LIMIT"),
    TEXT("retries", means.retries, "How often a failed task runs again (2)", "N"),
    TEXT("slots", means.slots, "The most tasks that run, or are in Slurm's queue, at once", "N"),
    {"sbatch", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &job_options.means.sbatch,
     "An option for sbatch; may be repeated", "OPTION"},
    TEXT("node-mount", means.node_mount, "The mount point on Slurm's nodes; %N is the node's name", "DIR"),
    {"copy-inputs", 0, 0, G_OPTION_ARG_NONE, &job_options.means.copies_inputs,
     "Copy each task's rows to $TMPDIR, as Docker needs", NULL},
    {"detach", 0, 0, G_OPTION_ARG_NONE, &job_options.detach, "Print the job's number, and do not wait", NULL},
    {"tasks", 0, 0, G_OPTION_ARG_NONE, &job_options.with_tasks, "show: list every task", NULL},
    {"json", 0, 0, G_OPTION_ARG_NONE, &job_options.as_json, "Print JSON", NULL},
    G_OPTION_ENTRY_NULL,
};
/* clang-format on */

static const char *given_among(const void *group, size_t size)
{
    for (const GOptionEntry *entry = job_option_entries; entry->long_name; entry++)
        if ((uintptr_t)entry->arg_data - (uintptr_t)group < size &&
            (entry->arg == G_OPTION_ARG_NONE ? *(gboolean *)entry->arg_data
                                             : *(void **)entry->arg_data != NULL))
            return entry->long_name;
    return NULL;
}

const char *given_work_option(void)
{
    return given_among(&job_options.work, sizeof job_options.work);
}

const char *given_means_option(void)
{
    return given_among(&job_options.means, sizeof job_options.means);
}

static bool read_number(const char *name, const char *text, uint64_t least, uint64_t most, uint64_t *number,
                        GError **error)
{
    return !text || g_ascii_string_to_unsigned(text, 10, least, most, number, NULL) ||
           error_set(error, EINVAL, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\"",
                     name, least, most, text);
}

static bool check_choice(const char *name, const char *text, const char *choices, GError **error)
{
    g_auto(GStrv) words = g_strsplit(choices, "|", -1);
    if (!text || g_strv_contains((const char *const *)words, text))
        return true;
    const char *nearest = suggest_nearest(text, (const char *const *)words);
    if (nearest)
        return error_set(error, EINVAL, "unknown --%s \"%s\"; did you mean \"%s\"?", name, text, nearest);
    return error_set(error, EINVAL, "--%s takes %s, not \"%s\"", name, choices, text);
}

static bool is_bare_number(const char *text)
{
    return !text[strspn(text, "0123456789")];
}

static bool read_chunk_size(const char *text, PlanRequest *request, GError **error)
{
    if (!text || is_bare_number(text))
        return read_number("chunk-size", text, 1, G_MAXINT, &request->chunk_rows, error);
    return (size_parse(text, &request->chunk_bytes, NULL) && request->chunk_bytes) ||
           error_set(error, EINVAL, "--chunk-size takes a number of rows or a size such as 64M, not \"%s\"",
                     text);
}

static bool read_level(JobSpec *spec, PlanRequest *request, GError **error)
{
    const typeof(job_options.work) *given = &job_options.work;
    bool is_grouped = given->ranges || given->group_depth;
    spec->level = g_strdup(given->level                                           ? given->level
                           : is_grouped                                           ? "dataset"
                           : given->builtin || given->reduce || given->chunk_size ? "large"
                                                                                  : "image");
    request->level = g_str_equal(spec->level, "image")     ? LEVEL_IMAGE
                     : g_str_equal(spec->level, "dataset") ? LEVEL_DATASET
                                                           : LEVEL_LARGE;
    request->ranges_file = given->ranges;
    uint64_t depth = 0;
    if (!check_choice("level", spec->level, "image|dataset|large", error) ||
        !read_number("group-depth", given->group_depth, 1, KEY_BYTES_MAX, &depth, error) ||
        !read_chunk_size(given->chunk_size, request, error))
        return false;
    request->group_depth = depth;
    if (request->level == LEVEL_DATASET && !given->ranges == !given->group_depth)
        return error_set(error, EINVAL, "--level dataset takes either --ranges FILE or --group-depth N");
    if (request->level != LEVEL_DATASET && is_grouped)
        return error_set(error, EINVAL, "--ranges and --group-depth are for --level dataset");
    return request->level == LEVEL_LARGE || !given->chunk_size ||
           error_set(error, EINVAL, "--chunk-size is for --level large");
}

static bool read_steps(JobSpec *spec, PlanRequest *request, GError **error)
{
    const typeof(job_options.work) *given = &job_options.work;
    spec->map = g_strdup(given->map);
    spec->reduce = g_strdup(given->reduce);
    spec->builtin = g_strdup(given->builtin);
    if (!given->map == !given->builtin || (given->builtin && given->reduce))
        return error_set(error, EINVAL,
                         "give either --map CMD, with or without --reduce CMD, or --builtin NAME");
    if (given->map) {
        request->reduce = given->reduce ? REDUCE_ALWAYS : REDUCE_NEVER;
        return (*given->map && (!given->reduce || *given->reduce)) ||
               error_set(error, EINVAL, "a command is empty");
    }
    request->reduce = request->level == LEVEL_LARGE ? REDUCE_IF_SEVERAL : REDUCE_NEVER;
    if (!check_choice("builtin", given->builtin, BUILTIN_NAMES, error))
        return false;
    if (given->selection.with_parents)
        return error_set(error, EINVAL,
                         "--with-parents is for --map: a built-in would take those files for data");
    return request->level != LEVEL_IMAGE || builtin_named(given->builtin)->makes_cells ||
           error_set(error, EINVAL, "%s combines images, so it takes --level dataset or large",
                     given->builtin);
}

bool options_read_work(JobSpec *spec, PlanRequest *request, GError **error)
{
    if (!job_options.work.source || !job_options.work.target)
        return error_set(error, EINVAL, "a job needs --source and --target");
    spec->on = g_strdup("local");
    spec->retries = RETRIES_DEFAULT;
    spec->directory = g_get_current_dir();
    request->selection = &job_options.work.selection;
    return selection_options_check(request->selection, error) && read_level(spec, request, error) &&
           read_steps(spec, request, error);
}

/* MINUTES[:SECONDS], HOURS:MINUTES:SECONDS or DAYS-HOURS[:MINUTES[:SECONDS]]. 0 for anything else. */
static uint64_t slurm_seconds(const char *text)
{
    if (!g_regex_match_simple("^(\\d{1,6}-)?\\d{1,9}(:\\d{1,9}){0,2}$", text, G_REGEX_RAW, 0))
        return 0;
    const unsigned units[] = {86400, 3600, 60, 1};
    g_auto(GStrv) parts = g_strsplit_set(text, "-:", -1);
    size_t first = strchr(text, '-') ? 0 : g_strv_length(parts) == 3 ? 1 : 2;
    uint64_t seconds = 0;
    for (size_t i = 0; parts[i] && first + i < G_N_ELEMENTS(units); i++)
        seconds += g_ascii_strtoull(parts[i], NULL, 10) * units[first + i];
    return seconds;
}

static bool read_time(const char *text, uint64_t *seconds, GError **error)
{
    if (!text)
        return true;
    if (((*seconds = slurm_seconds(text)) || age_parse(text, seconds, NULL)) && *seconds == AGE_NEVER)
        *seconds = 0;
    else if (!*seconds || *seconds > SECONDS_MAX)
        return error_set(error, EINVAL,
                         "--time takes a limit of up to a year, such as 90s, 2h or 1:30:00, not \"%s\"",
                         text);
    return true;
}

/* As for sbatch, a bare number is in MiB. */
static bool read_memory(const char *text, uint64_t *bytes, GError **error)
{
    g_autofree char *sized = text ? g_strconcat(text, is_bare_number(text) ? "M" : "", NULL) : NULL;
    return !text || (size_parse(sized, bytes, NULL) && *bytes >= MIB) ||
           error_set(error, EINVAL, "--mem takes a size of at least 1M, such as 8G, not \"%s\"", text);
}

static void replace_text(char **text, char *by)
{
    if (by) {
        g_free(*text);
        *text = by;
    }
}

bool options_read_means(JobSpec *spec, GError **error)
{
    const typeof(job_options.means) *given = &job_options.means;
    replace_text(&spec->on, g_strdup(given->on));
    replace_text(&spec->node_mount,
                 given->node_mount ? g_canonicalize_filename(given->node_mount, NULL) : NULL);
    spec->copies_inputs |= given->copies_inputs;
    if (given->sbatch) {
        g_strfreev(spec->sbatch);
        spec->sbatch = g_strdupv(given->sbatch);
    }
    if (!check_choice("on", spec->on, "local|slurm", error))
        return false;
    if ((given->sbatch || given->node_mount) && !g_str_equal(spec->on, "slurm"))
        return error_set(error, EINVAL, "--sbatch and --node-mount are for --on slurm");
    for (char **option = given->sbatch; option && *option; option++)
        if (**option != '-' ||
            g_regex_match_simple("^(-[aMW]|--(array|clusters?|wait|wrap)([= ]|$))", *option, G_REGEX_RAW, 0))
            return error_set(error, EINVAL,
                             "--sbatch takes an option such as --partition=short, but not --array, "
                             "--clusters, --wait or --wrap: \"%s\"",
                             *option);
    return read_number("cpus", given->cpus, 1, CPUS_MAX, &spec->cpus, error) &&
           read_number("retries", given->retries, 0, RETRIES_MAX, &spec->retries, error) &&
           read_number("slots", given->slots, 1, SLOTS_MAX, &spec->slots, error) &&
           read_memory(given->memory, &spec->memory, error) && read_time(given->time, &spec->seconds, error);
}
