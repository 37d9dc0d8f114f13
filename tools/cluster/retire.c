#include "tools/cluster/options.h"
#include "tools/cluster/reach.h"
#include "tools/command.h"

#include <stdio.h>

static gboolean to_undo, to_lose_data;

static int run_drain(char **arguments)
{
    g_autoptr(json_t) request = json_pack("{s:o, s:b}", "node", json_exact(arguments[1]), "undo", to_undo);
    g_autoptr(json_t) result = NULL;
    int status = reach_errand(arguments[0], "drain", request, &result);
    if (result)
        printf(to_undo ? "%s takes regions again\n" : "%s holds nothing, and can be stopped\n", arguments[1]);
    return status;
}

static int run_forget(char **arguments)
{
    g_autoptr(json_t) request =
        json_pack("{s:o, s:b}", "node", json_exact(arguments[1]), "lose_data", to_lose_data);
    g_autoptr(json_t) result = NULL;
    int status = reach_errand(arguments[0], "forget", request, &result);
    json_int_t emptied = json_integer_value(json_object_get(result, "emptied"));
    if (emptied)
        printf("%lld regions start again empty; run regionfs check --repair, and restore what is missing\n",
               emptied);
    return status;
}

const Command drain_command = {
    .name = "drain",
    .arguments = "MNT NODE",
    .summary = "Move everything off a node",
    .details = "No region has fewer copies meanwhile. It returns when the node is empty; the moves go on\n"
               "if it is interrupted. The node then takes nothing, even after a restart, until --undo.\n"
               "For root and the user who mounted the cluster.\n" URL_HELP "\n"
               "Example:\n  regionfs drain mnt elm",
    .options =
        (const GOptionEntry[]){
            {"undo", 0, 0, G_OPTION_ARG_NONE, &to_undo, "Let the node take regions again", NULL},
            KEY_FILE_OPTION,
            G_OPTION_ENTRY_NULL,
        },
    .least = 2,
    .most = 2,
    .run = run_drain,
};

const Command forget_command = {
    .name = "forget",
    .arguments = "MNT NODE",
    .summary = "Remove a node that is gone for good",
    .details =
        "The node must be down. Its name is then free for a new directory. It is refused unless\n"
        "each of the node's regions has a current copy on a node that is up. If the old directory is\n"
        "started again, its copies are erased. For root and the user who mounted the cluster.\n" URL_HELP "\n"
        "Example:\n  regionfs forget mnt elm",
    .options =
        (const GOptionEntry[]){
            {"lose-data", 0, 0, G_OPTION_ARG_NONE, &to_lose_data,
             "Give up its copies even if they may be the last", NULL},
            KEY_FILE_OPTION,
            G_OPTION_ENTRY_NULL,
        },
    .least = 2,
    .most = 2,
    .run = run_forget,
};
