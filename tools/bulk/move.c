/* regionfs move: a key renamed in every column. */
#include "tools/command.h"

#include "base/key.h"
#include "tools/client.h"
#include "tools/key_list.h"

#include <stdio.h>
#include <sys/stat.h>

static gboolean as_json;

static int run(char **arguments)
{
    g_autofree char *from = key_tidy(arguments[1]), *to = key_tidy(arguments[2]);
    g_autoptr(GError) error = NULL;
    if (!*from || !*to)
        return command_wrong_call("a key is empty");
    if (!key_validate(from, &error) || !key_validate(to, &error))
        return command_wrong_call("%s", error->message);
    g_autoptr(Client) client = client_connect_table(arguments[0], &error);
    if (!client)
        return command_fail(error);
    mode_t mask = umask(0);
    umask(mask);
    g_autoptr(json_t) request = json_pack("{s:o,s:o,s:o,s:i}", "table", json_exact(client->path), "from",
                                          json_exact(from), "to", json_exact(to), "umask", (int)mask);
    g_autoptr(json_t) columns = client_call(client, "move", request, slice_of("", 0), NULL, NULL, &error);
    if (!columns)
        return command_fail(error);
    g_autoptr(json_t) report = json_pack("{s:O}", "columns", columns);
    size_t count = json_array_size(columns);
    if (as_json)
        command_print_json(report);
    else
        printf("moved in %zu column%s\n", count, count == 1 ? "" : "s");
    return EXIT_DONE;
}

const Command move_command = {
    .name = "move",
    .arguments = "MNT/TABLE KEY NEWKEY",
    .summary = "Rename a row or a subtree in every column, atomically",
    .details = "NEWKEY must be free in every column. Directories above it are made as needed.\n\nExample:\n"
               "  regionfs move mnt/study ds003/sub-01 ds003/sub-101",
    .options =
        (const GOptionEntry[]){
            {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print the columns as JSON", NULL},
            G_OPTION_ENTRY_NULL,
        },
    .least = 3,
    .most = 3,
    .run = run,
};
