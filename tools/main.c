#include "base/log.h"
#include "base/suggest.h"
#include "base/version.h"
#include "tools/command.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>

static void print_overview(FILE *to)
{
    fputs("Usage: regionfs COMMAND [ARGUMENT...]\n\n" PROGRAM_SUMMARY ".\n\n", to);
    for (const Command *const *const *group = command_groups; *group; group++) {
        for (const Command *const *command = *group; *command; command++)
            fprintf(to, "  %-9s %s\n", (*command)->name, (*command)->summary);
        fputc('\n', to);
    }
    fputs("`regionfs COMMAND --help` says more. For example:\n" PROGRAM_EXAMPLE "\n", to);
}

static int run_named(const char *name, char **arguments)
{
    const Command *command = command_named(name);
    if (command)
        return command_run(command, arguments);
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(0, NULL, true);
    for (size_t i = 0; (command = command_at(i)); i++)
        g_ptr_array_add(names, (char *)command->name);
    const char *nearest = suggest_nearest(name, (const char *const *)names->pdata);
    if (nearest)
        return command_wrong_call("unknown command \"%s\"; did you mean \"%s\"?", name, nearest);
    return command_wrong_call("unknown command \"%s\"", name);
}

static int run(char **arguments)
{
    const char *name = arguments[0];
    if (!name) {
        print_overview(stderr);
        return EXIT_WRONG_CALL;
    }
    if (strcmp(name, "help") == 0 && arguments[1])
        return run_named(arguments[1], (char *[]){arguments[1], "--help", NULL});
    if (g_strv_contains((const char *const[]){"help", "--help", "-h", NULL}, name))
        print_overview(stdout);
    else if (strcmp(name, "--version") == 0)
        puts("regionfs " REGIONFS_VERSION);
    else
        return run_named(name, arguments);
    return EXIT_DONE;
}

int main(G_GNUC_UNUSED int count, char **arguments)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* all text is UTF-8, and numbers are written alike everywhere */
    log_start();
    int status = run(arguments + 1);
    g_autoptr(GError) error = NULL;
    if (fflush(stdout) != 0)
        error_set_errno(&error, "cannot write the output");
    else if (ferror(stdout)) /* an earlier write failed, and its errno is gone */
        error_set(&error, EIO, "cannot write all of the output");
    return error ? command_fail(error) : status;
}
