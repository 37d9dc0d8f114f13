#include "tools/flow/flow.h"

#include "base/age.h"
#include "base/error.h"
#include "base/suggest.h"
#include "tools/flow/ini.h"

#include <string.h>

enum { PARALLEL_DEFAULT = 8, PARALLEL_MAX = 256, RETRIES_MAX = 100, SETTLE_SECONDS_DEFAULT = 2 };

const char *const step_kind_names[STEP_KINDS] = {"load", "sql", "job", "command"};

static const char *const flow_settings[] = {"mount", "every", "at", "on", "settle", "parallel", NULL};
static const char *const step_settings[] = {"load",   "sql",    "job",     "command", "after",    "into",
                                            "output", "format", "timeout", "retries", "may_fail", NULL};

typedef struct {
    const char *file;
    Flow *flow;
    GPtrArray *names;   /* of the steps, in the file's order; borrowed, and ends with NULL */
    GHashTable *afters; /* from a FlowStep to its IniItem "after" */
} Parse;

static void step_free(void *data)
{
    FlowStep *step = data;
    g_free(step->name);
    g_free(step->action);
    g_free(step->into);
    g_free(step->output);
    g_free(step->format);
    g_ptr_array_unref(step->after);
    g_free(step);
}

void flow_free(Flow *flow)
{
    g_free(flow->name);
    g_free(flow->mount);
    g_array_unref(flow->at);
    g_strfreev(flow->on);
    g_ptr_array_unref(flow->steps);
    g_free(flow);
}

/* Values. Their errors lack the file and the line. */

static bool refuse_unknown(const char *what, const char *word, const char *const *known, GError **error)
{
    const char *nearest = suggest_nearest(word, known);
    g_autofree char *all = g_strjoinv(", ", (char **)known);
    return error_set(error, EINVAL,
                     nearest ? "there is no %s \"%s\"; did you mean \"%s\"?"
                             : "there is no %s \"%s\"; there are %s",
                     what, word, nearest ? nearest : all);
}

static char *unquote(const char *text)
{
    size_t length = strlen(text);
    bool is_quoted = length >= 2 && strchr("\"'", *text) && strchr(text + 1, *text) == text + length - 1;
    return is_quoted ? g_strndup(text + 1, length - 2) : g_strdup(text);
}

/* What is no action may have a comment after it. */
static char *plain_value(const IniItem *item)
{
    g_autoptr(GRegex) comment = g_regex_new("\\h(#.*|;(\\h.*)?)$", G_REGEX_MULTILINE, 0, NULL);
    g_autofree char *text = g_regex_replace_literal(comment, item->value->str, -1, 0, "", 0, NULL);
    return unquote(g_strchomp(text));
}

/* The shell does the same in the arguments of load and job. */
static char *expand_home(const char *path)
{
    return g_str_has_prefix(path, "~/") ? g_build_filename(g_get_home_dir(), path + 1, NULL) : g_strdup(path);
}

static GStrv split_list(const char *text, const char *separators)
{
    g_auto(GStrv) parts = g_strsplit_set(text, separators, -1);
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    for (char **part = parts; *part; part++) {
        g_autofree char *bare = ini_trim(*part, strlen(*part));
        if (*bare)
            g_strv_builder_add(list, bare);
    }
    return g_strv_builder_end(list);
}

static bool read_count(const char *text, unsigned least, unsigned most, unsigned *count, GError **error)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(text, 10, least, most, &number, NULL))
        return error_set(error, EINVAL, "\"%s\" is no number from %u to %u", text, least, most);
    *count = number;
    return true;
}

static bool read_seconds(const char *text, uint64_t *seconds, GError **error)
{
    if (!age_parse(text, seconds, error))
        return false;
    *seconds = *seconds == AGE_NEVER ? 0 : *seconds;
    return true;
}

static bool read_switch(const char *text, bool *is_on, GError **error)
{
    g_autofree char *word = g_ascii_strdown(text, -1);
    *is_on = g_strv_contains((const char *[]){"yes", "true", "on", "1", NULL}, word);
    return *is_on || g_strv_contains((const char *[]){"no", "false", "off", "0", NULL}, word) ||
           error_set(error, EINVAL, "\"%s\" is neither yes nor no", text);
}

static bool read_times(const char *text, GArray *times, GError **error)
{
    g_auto(GStrv) list = split_list(text, ",\n");
    for (char **time = list; *time; time++) {
        if (!g_regex_match_simple("^([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?$", *time, 0, 0))
            return error_set(error, EINVAL, "\"%s\" is no time of day such as 02:30 or 18:00", *time);
        unsigned seconds = 0, unit = 3600;
        for (char *part = *time; part; part = *part ? part + 1 : NULL, unit /= 60)
            seconds += unit * g_ascii_strtoull(part, &part, 10);
        g_array_append_val(times, seconds);
    }
    return true;
}

static bool set_in_flow(Flow *flow, const IniItem *item, GError **error)
{
    g_autofree char *value = plain_value(item);
    if (g_str_equal(item->name, "every") || g_str_equal(item->name, "settle"))
        return read_seconds(value, *item->name == 'e' ? &flow->every : &flow->settle, error);
    if (g_str_equal(item->name, "at"))
        return read_times(value, flow->at, error);
    if (g_str_equal(item->name, "parallel"))
        return read_count(value, 1, PARALLEL_MAX, &flow->parallel, error);
    if (g_str_equal(item->name, "on")) {
        g_strfreev(flow->on);
        flow->on = split_list(value, ",\n");
        for (char **path = flow->on; *path; path++) {
            g_autofree char *typed = *path;
            *path = expand_home(typed);
        }
    } else {
        flow->mount = expand_home(value);
    }
    return true;
}

/* The arguments of load and job become one command for the shell. What is quoted, such as a script for --map,
 * keeps its lines. */
static char *join_arguments(const char *text, GError **error)
{
    g_autoptr(GString) joined = g_string_new(NULL);
    char quote = 0;
    for (const char *at = text; *at; at++) {
        if (!quote && *at == '#' && (at == text || g_ascii_isspace(at[-1]))) {
            at += strcspn(at, "\n") - 1;
        } else if (*at == '\\' && quote != '\'' && (at[1] == '\n' || !at[1])) {
            continue;
        } else if (*at == '\\' && quote != '\'') {
            g_string_append_len(joined, at++, 2);
        } else if (*at == '\n' && (!quote || (quote == '"' && at[-1] == '\\'))) {
            g_string_append_c(joined, ' ');
        } else {
            if (*at == quote || (!quote && strchr("\"'", *at)))
                quote = (char)(quote ? 0 : *at);
            g_string_append_c(joined, *at);
        }
    }
    if (!quote && *g_strstrip(joined->str))
        return g_strdup(joined->str);
    error_set(error, EINVAL, quote ? "a quote in the arguments is not closed" : "the arguments are missing");
    return NULL;
}

static bool set_action(FlowStep *step, StepKind kind, const char *text, GError **error)
{
    if (step->action)
        return error_set(error, EINVAL, "the step \"%s\" has both %s and %s; give each a step of its own",
                         step->name, step_kind_names[step->kind], step_kind_names[kind]);
    step->kind = kind;
    g_autofree char *bare =
        kind == STEP_COMMAND ? g_strdup(text) : unquote(text); /* it may be a path with spaces */
    step->action =
        kind == STEP_LOAD || kind == STEP_JOB ? join_arguments(bare, error) : g_steal_pointer(&bare);
    return step->action != NULL;
}

static bool set_in_step(Parse *parse, FlowStep *step, const IniItem *item, GError **error)
{
    for (StepKind kind = 0; kind < STEP_KINDS; kind++)
        if (g_str_equal(item->name, step_kind_names[kind]))
            return set_action(step, kind, item->value->str, error);
    g_autofree char *value = plain_value(item);
    if (g_str_equal(item->name, "after"))
        return g_hash_table_insert(parse->afters, step, (IniItem *)item);
    if (g_str_equal(item->name, "timeout"))
        return read_seconds(value, &step->timeout, error);
    if (g_str_equal(item->name, "retries"))
        return read_count(value, 0, RETRIES_MAX, &step->retries, error);
    if (g_str_equal(item->name, "may_fail"))
        return read_switch(value, &step->may_fail, error);
    if (g_str_equal(item->name, "format")) {
        const char *const formats[] = {"table", "csv", "jsonl", NULL};
        step->format = g_ascii_strdown(value, -1);
        return g_strv_contains(formats, step->format) || refuse_unknown("format", value, formats, error);
    }
    *(g_str_equal(item->name, "into") ? &step->into : &step->output) = expand_home(value);
    return true;
}

/* Sections */

FlowStep *flow_step_named(const Flow *flow, const char *name)
{
    for (size_t i = 0; i < flow->steps->len; i++)
        if (g_ascii_strcasecmp(((FlowStep *)flow->steps->pdata[i])->name, name) == 0)
            return flow->steps->pdata[i];
    return NULL;
}

static FlowStep *add_step(Parse *parse, const IniItem *section, GError **error)
{
    const char *name = section->name;
    if (g_ascii_strncasecmp(name, "step", 4) == 0 && name[4] && strchr(" :", name[4]))
        name += 4 + strspn(name + 4, " :");
    const FlowStep *earlier = flow_step_named(parse->flow, name);
    if (!g_regex_match_simple("^[\\w][\\w.-]{0,63}$", name, 0, 0))
        error_set(error, EINVAL, "a step's name has 1 to 64 letters, digits, \"_\", \"-\" and \".\"");
    else if (earlier)
        error_set(error, EINVAL, "the step \"%s\" is on line %u already", name, earlier->line);
    else if (parse->flow->steps->len >= FLOW_STEPS_MAX)
        error_set(error, EINVAL, "a flow may have at most %d steps", FLOW_STEPS_MAX);
    else {
        FlowStep *step = g_new(FlowStep, 1);
        *step = (FlowStep){.name = g_strdup(name), .line = section->line, .after = g_ptr_array_new()};
        g_ptr_array_add(parse->flow->steps, step);
        g_ptr_array_add(parse->names, step->name);
        return step;
    }
    return NULL;
}

/* `step` is NULL in [flow]. `given` has the section's earlier settings. */
static bool apply_setting(Parse *parse, FlowStep *step, GHashTable *given, const IniItem *item,
                          GError **error)
{
    const char *const *known = step ? step_settings : flow_settings;
    if (!g_strv_contains(known, item->name))
        return g_strv_contains(step ? flow_settings : step_settings, item->name)
                   ? error_set(error, EINVAL, "%s belongs under %s", item->name,
                               step ? "[flow]" : "a step's [NAME]")
                   : refuse_unknown("setting", item->name, known, error);
    if (!g_hash_table_add(given, item->name))
        return error_set(error, EINVAL, "%s is given twice", item->name);
    if (!item->value->len)
        return g_str_equal(item->name, "after") || error_set(error, EINVAL, "%s has no value", item->name);
    return step ? set_in_step(parse, step, item, error) : set_in_flow(parse->flow, item, error);
}

static bool read_items(Parse *parse, const GArray *items, GError **error)
{
    g_autoptr(GHashTable) in_flow = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) in_step = g_hash_table_new(g_str_hash, g_str_equal);
    FlowStep *step = NULL;
    for (size_t i = 0; i < items->len; i++) {
        const IniItem *item = &g_array_index(items, IniItem, i);
        g_autoptr(GError) cause = NULL;
        if (item->value) {
            apply_setting(parse, step, step ? in_step : in_flow, item, &cause);
        } else {
            g_hash_table_remove_all(in_step);
            step = g_ascii_strcasecmp(item->name, "flow") == 0 ? NULL : add_step(parse, item, &cause);
        }
        if (cause)
            return ini_refuse(error, parse->file, item->line, "%s", cause->message);
    }
    return parse->flow->steps->len ||
           error_set(error, EINVAL, "%s has no step; one starts with a line such as [load-logs]",
                     parse->file);
}

/* The graph */

static const char *flaw_of(const Flow *flow, const FlowStep *step)
{
    if (!step->action)
        return "needs one of load, sql, job and command";
    if (step->kind != STEP_SQL && (step->into || step->output || step->format))
        return "is no query, so it takes no into, output or format";
    if (step->into && (step->output || step->format))
        return "stores its result, so it takes no output or format";
    if (!flow->mount && (step->kind == STEP_SQL || step->kind == STEP_JOB))
        return "needs to know the mount; add mount = MNT under [flow]";
    return NULL;
}

static bool link_step(Parse *parse, FlowStep *step, GError **error)
{
    const char *flaw = flaw_of(parse->flow, step);
    if (flaw)
        return ini_refuse(error, parse->file, step->line, "the step \"%s\" %s", step->name, flaw);
    const IniItem *item = g_hash_table_lookup(parse->afters, step);
    g_autofree char *value = item ? plain_value(item) : g_strdup("");
    g_auto(GStrv) names = split_list(value, ",; \t\n");
    for (char **name = names; item && *name; name++) {
        FlowStep *before = flow_step_named(parse->flow, *name);
        g_autoptr(GError) cause = NULL;
        if (!before && !refuse_unknown("step", *name, (const char *const *)parse->names->pdata, &cause))
            return ini_refuse(error, parse->file, item->line, "%s", cause->message);
        if (!g_ptr_array_find(step->after, before, NULL))
            g_ptr_array_add(step->after, before);
    }
    return true;
}

/* `path` has the steps that wait for this one. A step is placed once it has an index, which counts from 1. */
static bool place_step(const Parse *parse, FlowStep *step, GPtrArray *path, unsigned *placed, GError **error)
{
    unsigned start;
    if (step->index)
        return true;
    if (g_ptr_array_find(path, step, &start)) {
        g_autoptr(GString) cycle = g_string_new(NULL);
        for (; start < path->len; start++)
            g_string_append_printf(cycle, "%s after ", ((FlowStep *)path->pdata[start])->name);
        return ini_refuse(error, parse->file, step->line, "these steps form a cycle: %s%s", cycle->str,
                          step->name);
    }
    g_ptr_array_add(path, step);
    for (size_t i = 0; i < step->after->len; i++) {
        FlowStep *before = step->after->pdata[i];
        if (!place_step(parse, before, path, placed, error))
            return false;
        step->stage = MAX(step->stage, before->stage + 1);
    }
    g_ptr_array_set_size(path, (int)path->len - 1);
    step->index = ++*placed;
    return true;
}

static int compare_indexes(const void *a, const void *b)
{
    return (int)(*(FlowStep *const *)a)->index - (int)(*(FlowStep *const *)b)->index;
}

static bool order_steps(Parse *parse, GError **error)
{
    GPtrArray *steps = parse->flow->steps;
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    unsigned placed = 0;
    for (size_t i = 0; i < steps->len; i++)
        if (!link_step(parse, steps->pdata[i], error))
            return false;
    for (size_t i = 0; i < steps->len; i++)
        if (!place_step(parse, steps->pdata[i], path, &placed, error))
            return false;
    g_ptr_array_sort(steps, compare_indexes);
    for (size_t i = 0; i < steps->len; i++)
        ((FlowStep *)steps->pdata[i])->index = i;
    return true;
}

Flow *flow_parse(Slice text, const char *file, GError **error)
{
    if (text.size > FLOW_BYTES_MAX) {
        error_set(error, EFBIG, "%s: a flow's file may have at most %d MiB", file,
                  (int)(FLOW_BYTES_MAX / MIB));
        return NULL;
    }
    g_autoptr(Flow) flow = g_new(Flow, 1);
    *flow = (Flow){.name = g_path_get_basename(file),
                   .parallel = PARALLEL_DEFAULT,
                   .settle = SETTLE_SECONDS_DEFAULT,
                   .at = g_array_new(false, false, sizeof(unsigned)),
                   .on = g_new0(char *, 1),
                   .steps = g_ptr_array_new_with_free_func(step_free)};
    char *extension = strrchr(flow->name, '.');
    if (extension > flow->name)
        *extension = '\0';
    g_autoptr(GArray) items = ini_parse(text, file, error);
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, true);
    g_autoptr(GHashTable) afters = g_hash_table_new(NULL, NULL);
    Parse parse = {file, flow, names, afters};
    return items && read_items(&parse, items, error) && order_steps(&parse, error) ? g_steal_pointer(&flow)
                                                                                   : NULL;
}

gint64 flow_next_time_of_day(const Flow *flow, GDateTime *now)
{
    gint64 next = G_MAXINT64;
    for (int days = 0; days <= 1; days++) {
        g_autoptr(GDateTime) day = g_date_time_add_days(now, days);
        for (size_t i = 0; i < flow->at->len; i++) {
            int seconds = (int)g_array_index(flow->at, unsigned, i);
            g_autoptr(GDateTime) time = g_date_time_new(
                g_date_time_get_timezone(now), g_date_time_get_year(day), g_date_time_get_month(day),
                g_date_time_get_day_of_month(day), seconds / 3600, seconds / 60 % 60, seconds % 60);
            if (g_date_time_compare(time, now) > 0)
                next = MIN(next, g_date_time_to_unix(time));
        }
    }
    return next;
}
