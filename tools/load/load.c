/* regionfs load */
#include "tools/command.h"
#include "tools/load/file.h"
#include "tools/load/follow.h"
#include "tools/load/mirror.h"
#include "tools/load/stop.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { INTERVAL_SECONDS_DEFAULT = 60 };

static FormatOptions format_options;
static MirrorOptions mirror = {.interval = INTERVAL_SECONDS_DEFAULT};
static char *key, *where, *dates, *rejects_path;
static char **nulls;
static gboolean follow, as_json;

static bool parse_dates(DateOrder *order, GError **error)
{
    *order = g_strcmp0(dates, "day-first") == 0     ? DATE_DAY_FIRST
             : g_strcmp0(dates, "month-first") == 0 ? DATE_MONTH_FIRST
                                                    : DATE_ORDER_UNKNOWN;
    return !dates || *order != DATE_ORDER_UNKNOWN ||
           error_set(error, EINVAL, "--dates takes day-first or month-first, not \"%s\"", dates);
}

static bool check_call(char **files, GError **error)
{
    if (!key)
        return error_set(error, EINVAL,
                         "--key says what makes a record's key, as in --key 'ds003/{participant_id}'");
    if (mirror.url)
        return (!(*files || follow) || error_set(error, EINVAL, "--mirror takes no FILE, and no --follow")) &&
               mirror_check(&mirror, error);
    if (mirror.state || mirror.glob || mirror.once || mirror.interval != INTERVAL_SECONDS_DEFAULT)
        return error_set(error, EINVAL, "--state, --glob, --interval and --once go with --mirror");
    return *files || !isatty(STDIN_FILENO) || error_set(error, EINVAL, "name a file, or pipe one in");
}

/* A slip in the last name must not show only after the first files have been read. */
static bool check_files(const char *const *files, GError **error)
{
    struct stat status, rejects;
    bool has_rejects = rejects_path && stat(rejects_path, &rejects) == 0 && S_ISREG(rejects.st_mode);
    for (; *files; files++) {
        bool is_piped = strcmp(*files, STANDARD_INPUT) == 0;
        if (is_piped ? fstat(STDIN_FILENO, &status) != 0
                     : stat(*files, &status) != 0 || access(*files, R_OK) != 0)
            return error_set_errno(error, "cannot read %s", file_name(*files));
        if (S_ISDIR(status.st_mode))
            return error_set(error, EISDIR, "%s is a directory; name the files in it", file_name(*files));
        if (has_rejects && status.st_dev == rejects.st_dev && status.st_ino == rejects.st_ino)
            return error_set(error, EINVAL, "--rejects would overwrite %s", file_name(*files));
    }
    return true;
}

static bool load_files(Loader *loader, const Format *format, const char *const *files, uint64_t *failures,
                       GError **error)
{
    for (; *files; files++) {
        if (follow && !files[1])
            return follow_file(loader, format, *files, error);
        bool is_whole;
        loader_start_file(loader, file_name(*files));
        if (!file_read(loader, format, *files, &is_whole, error))
            return false;
        *failures += !is_whole;
    }
    return true;
}

static void print_totals(LoadTotals totals, const Rejects *rejects, bool is_done)
{
    command_progress_end();
    if (as_json) {
        g_autoptr(json_t) report =
            json_pack("{s:I,s:I,s:I,s:o}", "loaded", (json_int_t)totals.loaded, "filtered",
                      (json_int_t)totals.filtered, "rejected", (json_int_t)totals.rejected, "rejects",
                      totals.rejected ? json_text(rejects->path) : json_null());
        command_print_json(report);
        return;
    }
    printf("%" PRIu64 " record%s loaded", totals.loaded, totals.loaded == 1 ? "" : "s");
    if (where)
        printf(", %" PRIu64 " filtered out", totals.filtered);
    if (totals.rejected)
        printf(", %" PRIu64 " rejected (see %s)", totals.rejected, rejects->path);
    puts(is_done ? "" : "; the load is unfinished, so run it again");
}

static int load(const LoadPlan *plan, const Format *format, const char *const *files)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Loader) loader = mirror.url || check_files(files, &error) ? loader_new(plan, &error) : NULL;
    /* An earlier run's rejects must not pass for this one's. */
    if (!loader || (rejects_path && !rejects_open(plan->rejects, &error)))
        return command_fail(error);
    if (plan->mode != LOAD_ONCE)
        stop_catch_signals();
    uint64_t failures = 0;
    bool is_read = mirror.url ? mirror_run(loader, format, &mirror, plan->target, &failures, &error)
                              : load_files(loader, format, files, &failures, &error);
    /* What a pipe has given cannot be read again. */
    if (!is_read && follow && !loader_has_failed(loader))
        loader_flush(loader, NULL);
    bool is_done = is_read && loader_flush(loader, &error);
    loader_warn_of_filter(loader);
    LoadTotals totals = loader_totals(loader);
    if (is_done || totals.loaded)
        print_totals(totals, plan->rejects, is_done);
    return !is_done ? command_fail(error) : failures || totals.rejected ? EXIT_FAILED : EXIT_DONE;
}

static int run(char **arguments)
{
    g_autoptr(GError) error = NULL;
    g_auto(Format) format = {0};
    g_autoptr(Template) recipe = NULL;
    g_autoptr(Predicate) predicate = NULL;
    DateOrder order;
    if (!check_call(arguments + 1, &error) || !parse_dates(&order, &error) ||
        !format_parse(&format, &format_options, &error) || !(recipe = template_parse(key, order, &error)) ||
        (where && !(predicate = predicate_new(where, &error))))
        return command_wrong_call("%s", error->message);
    LoadMode mode = mirror.url ? LOAD_MIRROR : follow ? LOAD_FOLLOW : LOAD_ONCE;
    g_auto(Rejects) rejects = {.path = g_strdup(rejects_path), .appends = mode != LOAD_ONCE};
    LoadPlan plan = {arguments[0], recipe, predicate, (const char *const *)nulls, &rejects, mode};
    return load(&plan, &format,
                arguments[1] ? (const char *const *)arguments + 1
                             : (const char *const[]){STANDARD_INPUT, NULL});
}

const Command load_command = {
    .name = "load",
    .arguments = "MNT/TABLE/FAMILY [FILE...]",
    .summary = "Load records from CSV, JSON Lines, logs or fixed-width files",
    .details =
        "Each record becomes a row, and each field a cell in the column FAMILY:FIELD. Loading again "
        "replaces\n"
        "the cells. Files may be gzipped; with none, or with -, it reads standard input. A record that does "
        "not\n"
        "parse or repeats a key goes to the rejects file, the others load, and the exit status is 1.\n\n"
        "A key template has text and:\n"
        "  {FIELD}            the field as it is\n"
        "  {FIELD:8}          a whole number, padded with zeros to 8 digits\n"
        "  {FIELD:%Y/%m/%d}   a date or time, in UTC, as strftime writes it\n"
        "  {FIELD:escape}     the field with its slashes percent-encoded\n"
        "  {line} {line:9}    the line number\n"
        "  {file}             the file's name; with --mirror, its path there\n"
        "  {salt:16}          00 to 15, from a hash of the rest of the key\n\n"
        "Example:\n"
        "  regionfs load mnt/study/meta participants.tsv --key 'ds003/{participant_id}'",
    .options =
        (const GOptionEntry[]){
            {"key", 0, 0, G_OPTION_ARG_FILENAME, &key, "What makes a record's key; required", "TEMPLATE"},
            {"format", 0, 0, G_OPTION_ARG_FILENAME, &format_options.format,
             "By default, what the file looks like", "csv|tsv|jsonl|fixed|regex|access-log"},
            {"where", 0, 0, G_OPTION_ARG_FILENAME, &where,
             "Load only the records whose fields meet this condition", "SQL"},
            {"fields", 0, 0, G_OPTION_ARG_FILENAME, &format_options.fields,
             "For fixed: NAME=FIRST-LAST,...; for a CSV or TSV with no header: NAME,...", "LIST"},
            {"pattern", 0, 0, G_OPTION_ARG_FILENAME, &format_options.pattern,
             "For regex: each (?<NAME>...) is a field", "REGEX"},
            {"separator", 0, 0, G_OPTION_ARG_FILENAME, &format_options.separator,
             "Between cells, if not a comma, semicolon, tab or bar", "CHARACTER"},
            {"skip-lines", 0, 0, G_OPTION_ARG_INT, &format_options.skip_lines,
             "Leave out each file's first N lines", "N"},
            {"short-rows", 0, 0, G_OPTION_ARG_NONE, &format_options.short_rows,
             "Take the fields that a row lacks at its end as empty", NULL},
            {"decimal-comma", 0, 0, G_OPTION_ARG_NONE, &format_options.decimal_comma,
             "Store 1.234,5 as 1234.5", NULL},
            {"null", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &nulls,
             "Store this value as an empty cell; may be repeated", "TEXT"},
            {"dates", 0, 0, G_OPTION_ARG_FILENAME, &dates, "How the key reads 01/02/2024",
             "day-first|month-first"},
            {"rejects", 0, 0, G_OPTION_ARG_FILENAME, &rejects_path,
             "Where rejects go (rejects-DATE-TIME.jsonl)", "FILE"},
            {"follow", 0, 0, G_OPTION_ARG_NONE, &follow,
             "Go on loading the last FILE as it grows and rotates", NULL},
            {"mirror", 0, 0, G_OPTION_ARG_FILENAME, &mirror.url,
             "Load each new file of an FTP or SFTP directory", "URL"},
            {"glob", 0, 0, G_OPTION_ARG_FILENAME, &mirror.glob, "With --mirror: only files with such names",
             "PATTERN"},
            {"interval", 0, 0, G_OPTION_ARG_DOUBLE, &mirror.interval,
             "With --mirror: the pause between rounds (60)", "SECONDS"},
            {"once", 0, 0, G_OPTION_ARG_NONE, &mirror.once, "With --mirror: end after one round", NULL},
            {"state", 0, 0, G_OPTION_ARG_FILENAME, &mirror.state,
             "With --mirror: where to keep the copy and what is loaded", "DIR"},
            {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print the totals as JSON", NULL},
            G_OPTION_ENTRY_NULL,
        },
    .least = 1,
    .most = -1,
    .run = run,
};
