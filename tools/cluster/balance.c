#include "base/log.h"
#include "base/size.h"
#include "tools/cluster/options.h"
#include "tools/cluster/reach.h"
#include "tools/command.h"

#include <stdio.h>

static gboolean is_dry, as_json;
static char *policy;

static char *text_in(const json_t *object, const char *name)
{
    return log_printable(json_string_value(json_object_get(object, name)));
}

static void print_move(const json_t *move)
{
    g_autofree char *table = text_in(move, "table"), *start = text_in(move, "start"),
                    *kind = text_in(move, "kind");
    g_autofree char *from = text_in(move, "from"), *to = text_in(move, "to");
    g_autofree char *size = size_text(json_integer_value(json_object_get(move, "bytes")));
    printf("%-7s %11s  %s -> %s  %s from %s\n", kind, g_str_equal(kind, "copy") ? size : "", from, to,
           *table ? table : "(root)", *start ? start : "(first)");
}

static void print_result(const json_t *result)
{
    const json_t *moves = json_object_get(result, "moves");
    size_t count = json_array_size(moves);
    for (size_t i = 0; is_dry && i < count; i++)
        print_move(json_array_get(moves, i));
    g_autofree char *size = size_text(json_integer_value(json_object_get(result, "bytes")));
    if (count == 0)
        puts("nothing to move");
    else
        printf("%s %zu %s, of %s\n", is_dry ? "would make" : "made", count, count == 1 ? "move" : "moves",
               size);
}

static int run(char **arguments)
{
    bool by_count = g_strcmp0(policy, "count") == 0;
    if (policy && !by_count && !g_str_equal(policy, "capacity"))
        return command_wrong_call("--policy is capacity or count, not \"%s\"", policy);
    g_autoptr(json_t) request =
        json_pack("{s:s, s:b, s:b}", "path", "", "by_count", by_count, "dry_run", is_dry);
    g_autoptr(json_t) result = NULL;
    int status = reach_errand(arguments[0], "balance", request, &result);
    if (result && as_json)
        command_print_json(result);
    else if (result)
        print_result(result);
    return status;
}

const Command balance_command = {
    .name = "balance",
    .arguments = "MNT[/TABLE[/COLUMN]]",
    .summary = "Move regions, once, until each node holds its share",
    .details = "Balances everything, one table, or the bytes of one column, while they stay in use.\n"
               "It returns when the moves are made; they go on if it is interrupted. The policy count\n"
               "gives each node the same number of regions. A running balancer undoes what differs from\n"
               "its own plan. For root and the user who mounted the cluster.\n" URL_HELP "\n"
               "Example:\n  regionfs balance mnt/study/image --dry-run",
    .options =
        (const GOptionEntry[]){
            {"dry-run", 0, 0, G_OPTION_ARG_NONE, &is_dry, "Only print the moves", NULL},
            {"policy", 0, 0, G_OPTION_ARG_FILENAME, &policy, "What to even out (capacity)", "capacity|count"},
            {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print the moves as JSON", NULL},
            KEY_FILE_OPTION,
            G_OPTION_ENTRY_NULL,
        },
    .least = 1,
    .most = 1,
    .run = run,
};
