#include "base/log.h"
#include "tools/cluster/options.h"
#include "tools/cluster/reach.h"
#include "tools/command.h"

#include <stdio.h>

static gboolean as_json;

static void print_lines(const char *label, const json_t *lines)
{
    for (size_t i = 0; i < json_array_size(lines); i++) {
        g_autofree char *line = log_printable(json_string_value(json_array_get(lines, i)));
        printf("%s: %s\n", label, line);
    }
}

static int run(char **arguments)
{
    g_autoptr(json_t) result = NULL;
    int status = reach_errand(arguments[0], "health", NULL, &result);
    if (!result)
        return status;
    bool is_healthy = json_is_true(json_object_get(result, "healthy"));
    if (as_json) {
        command_print_json(result);
        return is_healthy ? EXIT_DONE : EXIT_FAILED;
    }
    json_int_t copies = json_integer_value(json_object_get(result, "copies"));
    if (is_healthy)
        printf("healthy: each of %lld regions has its %lld %s\n",
               json_integer_value(json_object_get(result, "regions")), copies,
               copies == 1 ? "copy" : "copies");
    print_lines("problem", json_object_get(result, "problems"));
    print_lines("warning", json_object_get(result, "warnings"));
    return is_healthy ? EXIT_DONE : EXIT_FAILED;
}

const Command health_command = {
    .name = "health",
    .arguments = "MNT",
    .summary = "Say whether every region has all its copies",
    .details = "Exits with 1, and says why, if a region is short of copies or etcd does not answer.\n"
               "Warnings, such as a disk that is nearly full, leave the status at 0.\n" URL_HELP
               "That answers even when a mount cannot, so use it for monitoring.\n\n"
               "Example:\n  regionfs health mnt",
    .options =
        (const GOptionEntry[]){
            {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print healthy, problems and warnings as JSON", NULL},
            KEY_FILE_OPTION,
            G_OPTION_ENTRY_NULL,
        },
    .least = 1,
    .most = 1,
    .run = run,
};
