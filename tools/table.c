#include "base/log.h"
#include "base/size.h"
#include "region/schema.h"
#include "tools/client.h"
#include "tools/command.h"
#include "tools/table_settings.h"

#include <stdio.h>
#include <string.h>

static TableSettings settings;
static gboolean as_json, force;

static json_int_t number_in(const json_t *table, const char *member)
{
    return json_integer_value(json_object_get(table, member));
}

static void print_column(const json_t *column)
{
    g_autofree char *name = log_printable(json_string_value(json_object_get(column, "name")));
    g_autofree char *ttl = age_text(number_in(column, "ttl"));
    const char *codec = json_string_value(json_object_get(column, "compress"));
    printf("column         %s", name);
    if (g_strcmp0(codec, codec_name(CODEC_NONE)) != 0)
        printf(" (%s)", codec);
    if (number_in(column, "ttl"))
        printf(" (ttl %s)", ttl);
    putchar('\n');
}

static void print_table(const json_t *table)
{
    g_autofree char *name = log_printable(json_string_value(json_object_get(table, "name")));
    g_autofree char *limit = size_text(number_in(table, "region_size"));
    g_autofree char *bytes = size_text(number_in(table, "bytes"));
    printf("table          %s\nsplit          %s\nregion size    %s\n", name,
           json_string_value(json_object_get(table, "split")), limit);
    if (number_in(table, "keep_together"))
        printf("keep together  %lld\n", number_in(table, "keep_together"));
    printf("regions        %lld\nrows           %lld\nbytes          %s\n", number_in(table, "regions"),
           number_in(table, "rows"), bytes);
    const json_t *list = json_object_get(table, "columns");
    for (size_t i = 0; i < json_array_size(list); i++)
        print_column(json_array_get(list, i));
}

static bool check_action(const char *action, GError **error)
{
    bool has_settings = settings.columns || settings.compress || settings.ttl || settings.split ||
                        settings.region_size || settings.keep_together || settings.pre_split;
    if (!g_strv_contains((const char *const[]){"create", "alter", "show", "drop", NULL}, action))
        return error_set(error, EINVAL, "unknown action \"%s\"; use create, alter, show or drop", action);
    if (has_settings && (strcmp(action, "show") == 0 || strcmp(action, "drop") == 0))
        return error_set(error, EINVAL, "%s takes no settings; they go with create and alter", action);
    if (!has_settings && strcmp(action, "alter") == 0)
        return error_set(error, EINVAL, "alter needs a setting to change");
    return !force || strcmp(action, "drop") == 0 || error_set(error, EINVAL, "--force goes with drop");
}

static int run(char **arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) request =
        check_action(arguments[0], &error) ? table_request_new(&settings, &error) : NULL;
    if (!request)
        return command_wrong_call("%s", error->message);
    json_object_set_new(request, "force", json_boolean(force));
    g_autoptr(Client) client =
        !settings.pre_split || table_request_read_cuts(request, settings.pre_split, &error)
            ? client_connect_table(arguments[1], &error)
            : NULL;
    g_autoptr(json_t) table = client ? table_request_send(client, arguments[0], request, &error) : NULL;
    if (!table)
        return command_fail(error);
    if (json_is_object(table) && as_json)
        command_print_json(table);
    else if (json_is_object(table))
        print_table(table);
    return EXIT_DONE;
}

const Command table_command = {
    .name = "table",
    .arguments = "create|alter|show|drop MNT/TABLE",
    .summary = "Create, change, show or drop a table",
    .details = "mkdir also creates tables and columns, with the default settings.\n\nExample:\n"
               "  regionfs table create mnt/study --column image --column meta:age --keep-together 2",
    .options =
        (const GOptionEntry[]){
            {"column", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &settings.columns, "Add a column; may be repeated",
             "FAMILY[:QUALIFIER]"},
            SPLIT_OPTION_ENTRIES(settings),
            {"compress", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &settings.compress,
             "Compress what is written to a column from now on", "COLUMN=none|lz4|zstd"},
            {"ttl", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &settings.ttl,
             "Delete the cells of a column or family that are unchanged for AGE, such as 30d; none for never",
             "COLUMN=AGE"},
            {"force", 0, 0, G_OPTION_ARG_NONE, &force, "With drop: delete the table's rows too", NULL},
            {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "With show: print JSON", NULL},
            G_OPTION_ENTRY_NULL,
        },
    .least = 2,
    .most = 2,
    .run = run,
};
