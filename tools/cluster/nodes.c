#include "base/log.h"
#include "base/size.h"
#include "tools/cluster/options.h"
#include "tools/cluster/reach.h"
#include "tools/command.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum { BAR_CELLS = 20 };

static gboolean as_json;

static double number_in(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

static char *size_in(const json_t *object, const char *name)
{
    return size_text(json_integer_value(json_object_get(object, name)));
}

/* The share as a bar, with a mark at the target. */
static void print_bar(double share, double target, double longest)
{
    long filled = lround(share / longest * BAR_CELLS), mark = lround(target / longest * BAR_CELLS);
    fputs("  ", stdout);
    for (long cell = 0; cell <= MAX(filled - 1, mark); cell++)
        printf("%s%s", cell == mark ? "|" : "", cell < filled ? "█" : cell < mark ? "·" : "");
}

static void print_node(const json_t *node, int name_width, bool with_primaries)
{
    g_autofree char *name = log_printable(json_string_value(json_object_get(node, "name")));
    g_autofree char *bytes = size_in(node, "bytes"), *free_bytes = size_in(node, "free_bytes");
    bool is_up = json_is_true(json_object_get(node, "up"));
    const char *state = !is_up                                             ? "down"
                        : !json_is_true(json_object_get(node, "draining")) ? "up"
                        : number_in(node, "regions") > 0                   ? "draining"
                                                                           : "drained";
    printf("%-*s  %-8s %5.4g %6.0f %11s %11s %5.1f%% %5.1f%%", name_width, name, state,
           number_in(node, "cpus"), number_in(node, "mips"), is_up ? free_bytes : "-", bytes,
           100 * number_in(node, "share"), 100 * number_in(node, "target"));
    if (with_primaries)
        printf("  %5.1f%% %5.1f%%", 100 * number_in(node, "primary_share"),
               100 * number_in(node, "primary_target"));
}

static void print_nodes(const json_t *result)
{
    const json_t *nodes = json_object_get(result, "nodes");
    int name_width = strlen("NODE"), copies = (int)number_in(result, "copies");
    double longest = 0;
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        name_width = MAX(name_width, (int)json_string_length(json_object_get(node, "name")));
        longest = fmax(longest, fmax(number_in(node, "share"), number_in(node, "target")));
    }
    printf("%-*s  %-8s %5s %6s %11s %11s %6s %6s%s\n", name_width, "NODE", "STATE", "CPUS", "MIPS", "FREE",
           "BYTES", "SHARE", "TARGET", copies > 1 ? "   LEADS TARGET" : "");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        print_node(node, name_width, copies > 1);
        if (longest > 0 && isatty(STDOUT_FILENO))
            print_bar(number_in(node, "share"), number_in(node, "target"), longest);
        putchar('\n');
    }
    g_autofree char *usable = size_in(result, "usable_bytes"), *free_bytes = size_in(result, "free_bytes");
    printf("With %d %s of each region, files can take %s, and %s of that is free.\n", copies,
           copies == 1 ? "copy" : "copies", usable, free_bytes);
}

static int run(char **arguments)
{
    g_autoptr(json_t) result = NULL;
    int status = reach_errand(arguments[0], "nodes", NULL, &result);
    if (result && as_json)
        command_print_json(json_object_get(result, "nodes"));
    else if (result)
        print_nodes(result);
    return status;
}

const Command nodes_command = {
    .name = "nodes",
    .arguments = "MNT",
    .summary = "Show each node's share of the data against its target",
    .details = "SHARE counts all copies, and LEADS only those of which the node is the primary.\n"
               "On a terminal, a bar shows the share and a mark the target.\n" URL_HELP "\n"
               "Example:\n  regionfs nodes mnt --json",
    .options =
        (const GOptionEntry[]){
            {"json", 0, 0, G_OPTION_ARG_NONE, &as_json,
             "Print name, up, cpus, mips, bytes, share, target and more as JSON", NULL},
            KEY_FILE_OPTION,
            G_OPTION_ENTRY_NULL,
        },
    .least = 1,
    .most = 1,
    .run = run,
};
