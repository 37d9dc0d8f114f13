#include "tools/command.h"

#include "base/log.h"

#include <stdio.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

enum { PROGRESS_INTERVAL_MS = 200 };

static const Command *running;
static int failure;
static gint64 progress_shown_at;

static void complain(const char *message)
{
    g_autofree char *shown = log_printable(message);
    command_progress_end();
    fprintf(stderr, log_is_journal() ? SD_ERR "%s\n" : "regionfs: %s\n", shown);
}

int command_fail(const GError *error)
{
    complain(error->message);
    failure = error_code(error);
    return EXIT_FAILED;
}

int command_failure(void)
{
    return failure;
}

int command_wrong_call(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    complain(message);
    if (running)
        fprintf(stderr, "Usage: regionfs %s %s\n`regionfs %s --help` says more.\n", running->name,
                running->arguments, running->name);
    else
        fputs("`regionfs --help` lists the commands.\n", stderr);
    return EXIT_WRONG_CALL;
}

/* GLib leaves the "--" that ends the options in place if an argument after it starts with a hyphen. */
static void remove_separator(char **arguments)
{
    while (*arguments && strcmp(*arguments, "--") != 0)
        arguments++;
    if (!*arguments)
        return;
    g_free(*arguments);
    memmove(arguments, arguments + 1, (g_strv_length(arguments + 1) + 1) * sizeof *arguments);
}

const GOptionEntry *command_option_in(const GOptionEntry *options, const char *argument)
{
    g_autofree char *name =
        g_str_has_prefix(argument, "--") ? g_strndup(argument + 2, strcspn(argument + 2, "=")) : NULL;
    for (; name && options && options->long_name; options++)
        if (strcmp(options->long_name, name) == 0)
            return options;
    return NULL;
}

/* GLib keeps the last value, so that `delete --skip a --skip b` would not spare the keys of a. */
static const char *find_repeated_option(const GOptionEntry *options, char **arguments)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++) {
        const GOptionEntry *option = command_option_in(options, *arguments);
        if (!option || option->arg == G_OPTION_ARG_NONE)
            continue;
        if (option->arg == G_OPTION_ARG_FILENAME && !g_hash_table_add(seen, (void *)option))
            return option->long_name;
        arguments += !strchr(*arguments, '=') && arguments[1];
    }
    return NULL;
}

int command_run(const Command *command, char **arguments)
{
    running = command;
    g_autofree char *name = g_strconcat("regionfs ", command->name, NULL);
    g_set_prgname(name);
    g_autoptr(GOptionContext) context = g_option_context_new(command->arguments);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, command->details);
    if (command->options)
        g_option_context_add_main_entries(context, command->options, NULL);
    g_auto(GStrv) rest = g_strdupv(arguments);
    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse_strv(context, &rest, &error))
        return command_wrong_call("%s", error->message);
    const char *repeated = find_repeated_option(command->options, arguments + 1);
    if (repeated)
        return command_wrong_call("--%s is given twice, and takes one value", repeated);
    remove_separator(rest);
    int count = (int)g_strv_length(rest) - 1;
    if (count < command->least)
        return command_wrong_call("an argument is missing");
    if (command->most >= 0 && count > command->most)
        return command_wrong_call("\"%s\" is one argument too many", rest[command->most + 1]);
    return command->run(rest + 1);
}

void command_print_json(const json_t *value)
{
    g_autofree char *text = json_pretty(value);
    fputs(text, stdout);
}

void command_progress(const char *format, ...)
{
    gint64 now = g_get_monotonic_time();
    if (now - progress_shown_at < PROGRESS_INTERVAL_MS * G_TIME_SPAN_MILLISECOND || !isatty(STDERR_FILENO))
        return;
    progress_shown_at = now;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *shown = log_printable(line);
    fprintf(stderr, "\r%s\033[K", shown);
}

void command_progress_end(void)
{
    if (progress_shown_at)
        fputs("\r\033[K", stderr);
    progress_shown_at = 0;
}
