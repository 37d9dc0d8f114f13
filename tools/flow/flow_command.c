#include "base/io.h"
#include "base/log.h"
#include "tools/cluster/foreground.h"
#include "tools/command.h"
#include "tools/flow/run.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

static gboolean as_json, as_dot;
static char *from;

static const GOptionEntry options[] = {
    {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print the flow, or how each step went, as JSON", NULL},
    {"dot", 0, 0, G_OPTION_ARG_NONE, &as_dot, "With show, print the graph for Graphviz", NULL},
    {"from", 0, 0, G_OPTION_ARG_FILENAME, &from, "With run, only this step and those that depend on it",
     "STEP"},
    {0},
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static Flow *read_flow(FILE *file, const char *path, GError **error)
{
    g_autofree char *text = g_malloc(FLOW_BYTES_MAX + 1);
    size_t size = file ? fread(text, 1, FLOW_BYTES_MAX + 1, file) : 0;
    if (file && !ferror(file))
        return flow_parse(slice_of(text, size), path, error);
    error_set_errno(error, "cannot read %s", path);
    return NULL;
}

static int show(const Flow *flow)
{
    g_autoptr(json_t) description = as_json ? flow_describe(flow) : NULL;
    g_autofree char *text = as_json  ? json_pretty(description)
                            : as_dot ? flow_draw_dot(flow)
                                     : flow_draw(flow);
    fputs(text, stdout);
    return EXIT_DONE;
}

/* The lock lasts while the file is open. */
static bool take_charge(FILE *file, const char *path, GError **error)
{
    if (flock(fileno(file), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return error_set(error, EBUSY, "%s is being run or served already", path);
    g_autofree char *directory = g_path_get_dirname(path);
    foreground_begin();
    log_start();
    return chdir(directory) == 0 || error_set_errno(error, "cannot enter %s", directory);
}

static int run_flow(const Flow *flow)
{
    const FlowStep *first = from ? flow_step_named(flow, from) : NULL;
    if (from && !first)
        return command_wrong_call("the flow has no step \"%s\"", from);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) report = as_json ? json_array() : NULL;
    bool is_done = flow_run(flow, first, report, &error);
    if (report)
        command_print_json(report);
    return is_done ? EXIT_DONE : command_fail(error);
}

static int run(char **arguments)
{
    const char *action = arguments[0], *path = arguments[1];
    bool shows = g_str_equal(action, "show"), serves = g_str_equal(action, "serve");
    if (!shows && !serves && !g_str_equal(action, "run"))
        return command_wrong_call("unknown action \"%s\"", action);
    if ((as_dot && (!shows || as_json)) || (from && (shows || serves)) || (as_json && serves))
        return command_wrong_call(
            "run takes --from and --json, show takes --json or --dot, and serve no option");
    g_autoptr(GError) error = NULL;
    g_autoptr(FILE) file = fopen(path, "re");
    g_autoptr(Flow) flow = read_flow(file, path, &error);
    if (!flow || (!shows && !take_charge(file, path, &error)))
        return command_fail(error);
    if (serves)
        return flow_serve(flow, &error) ? EXIT_DONE : command_fail(error);
    return shows ? show(flow) : run_flow(flow);
}

const Command flow_command = {
    .name = "flow",
    .arguments = "run|serve|show FILE",
    .summary = "Run steps in order: once, on a schedule, or when rows arrive",
    .details =
        "run runs the flow once, independent steps side by side. serve stays in the foreground, and runs it\n"
        "whenever it is due. show draws it. FILE is INI, and its paths start from its own directory:\n"
        "\n"
        "  [flow]\n"
        "  mount = mnt\n"
        "  every = 1h            # or at = 02:30, or on = mnt/TABLE[/COLUMN]\n"
        "\n"
        "  [logs]\n"
        "  load = mnt/logs/access access.log --format access-log --key '{line}'\n"
        "\n"
        "  [report]\n"
        "  after = logs\n"
        "  sql = SELECT access:status, count(*) FROM logs GROUP BY 1\n"
        "  output = report.csv   # or into = mnt/TABLE/FAMILY\n"
        "\n"
        "A step has one of load or job (the arguments of regionfs load or job run), sql, and command (a\n"
        "script for sh -e). It may have after, timeout, retries and may_fail. When it fails, the steps\n"
        "after it are skipped and the others go on. [flow] may also have parallel, the most steps at once,\n"
        "and settle, for how long rows must have rested before a run.\n"
        "\n"
        "Example:\n"
        "  regionfs flow run nightly.ini",
    .options = options,
    .least = 2,
    .most = 2,
    .run = run,
};
