/* regionfs scan: the chosen rows as text. */
#include "tools/command.h"

#include "base/log.h"
#include "tools/bulk/selection.h"
#include "tools/sql/spreadsheet.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static SelectionOptions chosen;
static char *format_name;
static gboolean as_json, with_nul;

typedef struct {
    const char *name;
    const char *header;
    bool has_values;
    void (*print)(const ChosenRow *row);
} Format;

static void print_key(const ChosenRow *row)
{
    g_autofree char *shown = !with_nul && isatty(STDOUT_FILENO) ? log_printable(row->key) : NULL;
    printf("%s%c", shown ? shown : row->key, with_nul ? '\0' : '\n');
}

static const char *type_of(const ChosenRow *row)
{
    return S_ISREG(row->mode) ? "file" : S_ISLNK(row->mode) ? "link" : "special";
}

/* Empty for a time that has no date. */
static char *time_of(const ChosenRow *row)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(row->mtime.tv_sec);
    return time ? g_date_time_format_iso8601(time) : g_strdup("");
}

/* Without the line break that echo adds. NULL unless the row is small and is text. */
static char *value_of(const ChosenRow *row)
{
    const char *text = (const char *)row->value.data;
    size_t size = row->value.size;
    if (!text || !g_utf8_validate_len(text, size, NULL))
        return NULL;
    return g_strndup(text, size - (size && text[size - 1] == '\n'));
}

static void print_json(const ChosenRow *row)
{
    g_autofree char *time = time_of(row), *value = value_of(row);
    g_autoptr(json_t) line =
        json_pack("{s:o,s:s,s:I,s:s,s:s?}", "key", json_text(row->key), "type", type_of(row), "size",
                  (json_int_t)row->size, "modified", time, "value", value);
    json_dumpf(line, stdout, JSON_COMPACT);
    putchar('\n');
}

static void print_csv(const ChosenRow *row)
{
    g_autofree char *time = time_of(row), *value = value_of(row);
    g_autofree char *size = g_strdup_printf("%" PRIu64, row->size);
    const char *fields[] = {row->key, type_of(row), size, time, value ? value : ""};
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        spreadsheet_put_field(line, slice_of(fields[i], strlen(fields[i])), i == 0);
    puts(line->str);
}

static const Format FORMATS[] = {
    {"keys", "", false, print_key},
    {"jsonl", "", true, print_json},
    {"csv", "key,type,size,modified,value\n", true, print_csv},
};

static const Format *find_format(GError **error)
{
    const char *name = format_name ? format_name : as_json ? "jsonl" : "keys";
    for (const Format *format = FORMATS; format < FORMATS + G_N_ELEMENTS(FORMATS); format++) {
        if (g_ascii_strcasecmp(format->name, name) != 0)
            continue;
        if ((!with_nul || format->print == print_key) && (!as_json || format->print == print_json))
            return format;
        error_set(error, EINVAL, "--print0 goes with the format keys, and --json with jsonl");
        return NULL;
    }
    error_set(error, EINVAL, "unknown format \"%s\"; use keys, jsonl or csv", name);
    return NULL;
}

static int run(char **arguments)
{
    g_autoptr(GError) error = NULL;
    const Format *format = find_format(&error);
    if (!format || !selection_options_check(&chosen, &error))
        return command_wrong_call("%s", error->message);
    chosen.with_values = format->has_values;
    g_autoptr(Client) client = selection_connect(arguments[0], &error);
    g_autoptr(Selection) selection = client ? selection_open(client, client->path, &chosen, &error) : NULL;
    if (!selection)
        return command_fail(error);
    selection_review_skip_list(selection, (const char *const[]){client->path, NULL});
    selection_review_key(selection);
    fputs(format->header, stdout);
    for (const ChosenRow *row; !ferror(stdout) && (row = selection_next(selection, &error));)
        format->print(row);
    return error ? command_fail(error) : EXIT_DONE;
}

const Command scan_command = {
    .name = "scan",
    .arguments = "MNT/TABLE/COLUMN",
    .summary = "List the chosen rows of a column, in key order",
    .details =
        "jsonl and csv give each row's key, type, size and time, and its value if that is text of up to "
        "64 KiB.\n\nExample:\n"
        "  regionfs scan mnt/study/image --glob '*_T1w.nii.gz' --where 'meta:age > 60'",
    .options =
        (const GOptionEntry[]){
            SELECTION_OPTION_ENTRIES(chosen),
            {"format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, "What to print (keys)", "keys|jsonl|csv"},
            {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "The same as --format jsonl", NULL},
            {"print0", 0, 0, G_OPTION_ARG_NONE, &with_nul, "End each key with a NUL, for xargs -0", NULL},
            G_OPTION_ENTRY_NULL,
        },
    .least = 1,
    .most = 1,
    .run = run,
};
