#include "base/limits.h"
#include "base/trim.h"
#include "tools/command.h"
#include "tools/sql/into.h"
#include "tools/sql/print.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define QUERY_BYTES_MAX (16 * MIB)

static char *format_name, *into;
static gboolean as_json;
static double timeout;

static const GOptionEntry options[] = {
    {"format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, "How to print the result; a table by default",
     "table|csv|jsonl"},
    {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print the result as one JSON array", NULL},
    {"into", 0, 0, G_OPTION_ARG_FILENAME, &into, "Store the result, a qualifier for each column",
     "MNT/TABLE/FAMILY"},
    {"timeout", 0, 0, G_OPTION_ARG_DOUBLE, &timeout, "Give up after this long", "SECONDS"},
    {0},
};

static bool choose_format(PrintFormat *format)
{
    static const char *const names[] = {
        [PRINT_TABLE] = "table", [PRINT_CSV] = "csv", [PRINT_JSON_LINES] = "jsonl"};
    *format = as_json ? PRINT_JSON : PRINT_TABLE;
    for (size_t i = 0; format_name && i < G_N_ELEMENTS(names); i++)
        if (g_ascii_strcasecmp(format_name, names[i]) == 0) {
            *format = i;
            return true;
        }
    return !format_name;
}

static char *read_query(GError **error)
{
    g_autofree char *text = g_malloc(QUERY_BYTES_MAX + 1);
    size_t size = fread(text, 1, QUERY_BYTES_MAX + 1, stdin);
    if (ferror(stdin))
        error_set_errno(error, "cannot read the query from standard input");
    else if (size > QUERY_BYTES_MAX)
        error_set(error, EFBIG, "a query may have at most %d MiB", (int)(QUERY_BYTES_MAX / MIB));
    else if (!g_utf8_validate_len(text, size, NULL))
        error_set(error, EINVAL, "the query on standard input is not UTF-8; save it as that");
    else {
        Slice query = trim_byte_order_mark(slice_of(text, size));
        return g_strndup((const char *)query.data, query.size);
    }
    return NULL;
}

static bool store(Client *client, const char *sql, GError **error)
{
    uint64_t rows;
    if (!sql_store(client, sql, timeout, into, &rows, error))
        return false;
    printf(as_json     ? "{\"rows\": %" PRIu64 "}\n"
           : rows == 1 ? "stored %" PRIu64 " row\n"
                       : "stored %" PRIu64 " rows\n",
           rows);
    return true;
}

static int run(char **arguments)
{
    PrintFormat format;
    if (!choose_format(&format))
        return command_wrong_call("unknown format \"%s\"; there are table, csv and jsonl", format_name);
    if (format_name && (into || as_json))
        return command_wrong_call("--format cannot go with --%s", into ? "into" : "json");
    if (!(timeout >= 0))
        return command_wrong_call("--timeout takes a number of seconds");
    g_autoptr(GError) error = NULL;
    g_autofree char *sql = g_str_equal(arguments[1], "-") ? read_query(&error) : g_strdup(arguments[1]);
    g_autoptr(Client) client = sql ? client_connect_mount(arguments[0], &error) : NULL;
    bool is_done =
        client && (into ? store(client, sql, &error) : sql_print(client, sql, timeout, format, &error));
    return is_done ? EXIT_DONE : command_fail(error);
}

const Command sql_command = {
    .name = "sql",
    .arguments = "MNT QUERY",
    .summary = "Query tables with SQL",
    .details =
        "QUERY is one SELECT in SQLite's dialect, or - to read it from standard input. Each table has the\n"
        "column key, and one for each FAMILY and FAMILY:QUALIFIER. Numeric cells compare as numbers, and\n"
        "empty and n/a cells are NULL. Conditions on key limit what is read.\n"
        "\n"
        "  registry             key, description, description:STANDARD and score\n"
        "  search('QUERY')      rank, key, title, score and date of the matching records\n"
        "  ancestor(key, N)     the first N components of a key\n"
        "  depth(key)           how many it has\n"
        "\n"
        "With --into, the column called key, or else the first, gives each row's key.\n"
        "\n"
        "Example:\n"
        "  regionfs sql mnt 'SELECT meta:sex, avg(meta:age) FROM study GROUP BY 1'",
    .options = options,
    .least = 2,
    .most = 2,
    .run = run,
};
