#include "tools/load/format.h"

#include "base/error.h"
#include "base/key.h"
#include "base/trim.h"

#include <inttypes.h>
#include <string.h>

enum { FIRST_BYTES = 4, GUESS_LINES = 10 };

static const char *const format_names[] = {
    [FORMAT_CSV] = "csv",     [FORMAT_TSV] = "tsv",     [FORMAT_JSONL] = "jsonl",
    [FORMAT_FIXED] = "fixed", [FORMAT_REGEX] = "regex", [FORMAT_ACCESS_LOG] = "access-log"};

static FormatKind kind_named(const char *name)
{
    FormatKind kind = 0;
    while (kind < FORMAT_UNKNOWN && g_ascii_strcasecmp(name, format_names[kind]) != 0)
        kind++;
    return kind;
}

static bool choose_kind(Format *format, GError **error)
{
    const FormatOptions *options = format->options;
    if (options->format)
        return (format->kind = kind_named(options->format)) != FORMAT_UNKNOWN ||
               error_set(error, EINVAL,
                         "unknown format \"%s\"; use csv, tsv, jsonl, fixed, regex or access-log",
                         options->format);
    bool is_delimited =
        options->fields || options->separator || options->decimal_comma || options->short_rows;
    format->kind = options->pattern                                  ? FORMAT_REGEX
                   : options->fields && strchr(options->fields, '=') ? FORMAT_FIXED
                   : is_delimited                                    ? FORMAT_CSV
                                                                     : FORMAT_UNKNOWN;
    return true;
}

static bool parse_separator(Format *format, const char *text, GError **error)
{
    format->separator = strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0 ? '\t' : text[0];
    return format->separator == '\t' || (strlen(text) == 1 && !strchr("\"\r\n", text[0])) ||
           error_set(error, EINVAL, "--separator takes one ASCII character or \"tab\", not \"%s\"", text);
}

static bool parse_names(Format *format, const char *text, GError **error)
{
    g_auto(GStrv) names = g_strsplit(text, ",", -1);
    format->names = g_ptr_array_new_null_terminated(0, g_free, true);
    for (char **name = names; *name; name++)
        g_ptr_array_add(format->names, g_strdup(g_strstrip(*name)));
    return (*names && !g_strv_contains((const char *const *)names, "")) ||
           error_set(error, EINVAL, "--fields has an empty name");
}

bool format_parse(Format *format, const FormatOptions *options, GError **error)
{
    format->options = options;
    if (!choose_kind(format, error))
        return false;
    FormatKind kind = format->kind;
    bool is_delimited = kind == FORMAT_CSV || kind == FORMAT_TSV;
    if (options->skip_lines < 0)
        return error_set(error, EINVAL, "--skip-lines takes a number of lines");
    if (!is_delimited && (options->separator || options->decimal_comma))
        return error_set(error, EINVAL, "--separator and --decimal-comma go with csv and tsv");
    if (!is_delimited && kind != FORMAT_FIXED && (options->fields || options->short_rows))
        return error_set(error, EINVAL, "--fields and --short-rows go with csv, tsv and fixed");
    if ((kind == FORMAT_REGEX) != (options->pattern != NULL))
        return error_set(
            error, EINVAL,
            "--format regex and --pattern go together, as in --pattern '(?<level>\\w+) (?<text>.*)'");
    if (kind == FORMAT_REGEX)
        return pattern_compile(format, options->pattern, error);
    if (kind == FORMAT_FIXED)
        return fixed_width_parse_fields(format, options->fields ? options->fields : "", error);
    return (!options->separator || parse_separator(format, options->separator, error)) &&
           (!options->fields || parse_names(format, options->fields, error));
}

void format_clear(Format *format)
{
    g_clear_pointer(&format->names, g_ptr_array_unref);
    g_clear_pointer(&format->positions, g_array_unref);
    g_clear_pointer(&format->pattern, g_regex_unref);
}

bool format_each_line(const Reading *reading, LineTaker take, void *data, GError **error)
{
    Input *input = reading->input;
    for (Line line; line_skip_mark(input), line_find(input, 0, &line); line_skip(input, &line, 1)) {
        Slice text = slice_of(input->ahead.data, line.end);
        if (line.is_too_long)
            loader_reject(reading->loader, input->line, slice_of(text.data, EXCERPT_BYTES), LINE_TOO_LONG);
        else if (trim_spaces(text).size && !take(reading, text, data, error))
            return false;
    }
    return true;
}

bool format_set_fields(const Reading *reading, const char *const *names, uint64_t line, GError **error)
{
    if (loader_set_fields(reading->loader, names, true, error))
        return true;
    if (line)
        g_prefix_error(error, "%s:%" PRIu64 ": ", loader_origin(reading->loader, line).name, line);
    return false;
}

/* One message for a file of the wrong kind, rather than one for each of its lines. */
static bool starts_as_text(Input *input)
{
    input_fill(input, FIRST_BYTES);
    Slice start = slice_of(input->ahead.data, MIN(input->ahead.size, FIRST_BYTES));
    for (size_t i = 0; i < start.size; i++)
        if (start.data[i] >= 0xfd ||
            (g_ascii_iscntrl(start.data[i]) && !g_ascii_isspace(start.data[i]) && start.data[i] != '\033'))
            return false;
    return !slice_has_prefix(start, slice_of("\x28\xb5\x2f", 3)) &&
           !slice_has_prefix(start, slice_of("BZh9", 4));
}

/* A log's first line may be a fragment, so the next ones count too if they have arrived. */
static FormatKind guess_from_lines(Input *input)
{
    Line line;
    line_find(input, 0, &line);
    Input arrived = input_of_bytes(input->ahead, 0);
    for (int count = 0; count < GUESS_LINES && line_find(&arrived, 0, &line); line_skip(&arrived, &line, 1)) {
        Slice text = trim_spaces(slice_of(arrived.ahead.data, line.end));
        if (!count && slice_has_prefix(text, slice_of("{", 1)))
            return FORMAT_JSONL;
        if (access_log_recognises(text))
            return FORMAT_ACCESS_LOG;
        count += text.size > 0;
    }
    return FORMAT_UNKNOWN;
}

/* Any text can pass for CSV, so a log is not taken for that. */
static FormatKind guess_kind(const char *path, Input *input)
{
    g_autofree char *name = g_ascii_strdown(key_name(path), -1);
    if (g_regex_match_simple("\\.[ct]sv(\\.gz)?$", name, 0, 0))
        return FORMAT_CSV;
    if (g_regex_match_simple("\\.(json|jsonl|ndjson)(\\.gz)?$", name, 0, 0))
        return FORMAT_JSONL;
    FormatKind kind = guess_from_lines(input);
    return kind != FORMAT_UNKNOWN || g_regex_match_simple("\\.log\\b", name, 0, 0) ? kind : FORMAT_CSV;
}

bool format_read(const Reading *reading, GError **error)
{
    const Format *format = reading->format;
    Input *input = reading->input;
    Origin file = loader_origin(reading->loader, 0);
    if (input_at(input, 0) == INPUT_END) {
        if (!input->failure && !reading->is_growing)
            origin_print(file, "the file is empty");
        return true;
    }
    if (!starts_as_text(input) && reading->is_growing)
        return error_set(error, EINVAL,
                         "%s is not UTF-8 text; --follow does not unpack the file that it follows",
                         file.name);
    if (!starts_as_text(input))
        return error_set(
            error, EINVAL,
            "%s is not UTF-8 text or gzip; export a spreadsheet as CSV, unpack an archive, and pipe "
            "UTF-16 through iconv",
            file.name);
    line_skip_mark(input);
    for (Line line; input->line <= (uint64_t)format->options->skip_lines && line_find(input, 0, &line);)
        line_skip(input, &line, 1);
    switch (format->kind == FORMAT_UNKNOWN ? guess_kind(file.name, input) : format->kind) {
    case FORMAT_UNKNOWN:
        return input->failure ||
               error_set(error, EINVAL,
                         "%s is no access log and no JSON Lines; give --pattern, --fields or --format",
                         file.name);
    case FORMAT_JSONL:
        return json_lines_read(reading, error);
    case FORMAT_FIXED:
        return fixed_width_read(reading, error);
    case FORMAT_REGEX:
        return pattern_read(reading, error);
    case FORMAT_ACCESS_LOG:
        return access_log_read(reading, error);
    case FORMAT_TSV:
        return delimited_read(reading, format->separator ? format->separator : '\t', error);
    default:
        return delimited_read(reading, format->separator, error);
    }
}
