/* The formats of records, and reading a file in one of them. */
#pragma once

#include "tools/load/line.h"
#include "tools/load/loader.h"

typedef enum {
    FORMAT_CSV,
    FORMAT_TSV,
    FORMAT_JSONL,
    FORMAT_FIXED,
    FORMAT_REGEX,
    FORMAT_ACCESS_LOG,
    FORMAT_UNKNOWN
} FormatKind;

/* The options as they were typed; NULL if they were not. */
typedef struct {
    char *format, *fields, *pattern, *separator;
    int skip_lines;
    gboolean decimal_comma, short_rows;
} FormatOptions;

/* Characters from `first` to `last`, counted from 1. */
typedef struct {
    size_t first, last;
} Position;

/* Starts zeroed. */
typedef struct {
    const FormatOptions *options;
    FormatKind kind;   /* unknown if each file's name or first line tells */
    char separator;    /* 0 to find it */
    GPtrArray *names;  /* from --fields or --pattern, ending with NULL; else NULL */
    GArray *positions; /* of each name, for fixed-width records */
    GRegex *pattern;
} Format;

/* Borrows `options`. Errors: EINVAL. */
bool format_parse(Format *format, const FormatOptions *options, GError **error);
void format_clear(Format *format);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Format, format_clear)

/* One file being read. Everything is borrowed. */
typedef struct {
    const Format *format;
    Input *input;
    Loader *loader;
    bool is_growing; /* looking ahead would wait for lines that are yet to be written */
} Reading;

/* Gives the loader every record up to the end of the input, or to a failed read, which is no error here.
 * Errors: the loader's, and EINVAL if the file as a whole cannot be read so; they name it. */
bool format_read(const Reading *reading, GError **error);

/* For the formats' own files */

/* Gives `take` each line that is not blank. */
typedef bool (*LineTaker)(const Reading *reading, Slice text, void *data, GError **error);
bool format_each_line(const Reading *reading, LineTaker take, void *data, GError **error);

/* As loader_set_fields() for a whole file, naming it and `line` in an error. */
bool format_set_fields(const Reading *reading, const char *const *names, uint64_t line, GError **error);

bool delimited_read(const Reading *reading, char separator, GError **error); /* 0 to find it */
bool json_lines_read(const Reading *reading, GError **error);
bool fixed_width_read(const Reading *reading, GError **error);
bool pattern_read(const Reading *reading, GError **error);
bool access_log_read(const Reading *reading, GError **error);

bool fixed_width_parse_fields(Format *format, const char *text, GError **error);
bool pattern_compile(Format *format, const char *text, GError **error);
bool access_log_recognises(Slice text);
