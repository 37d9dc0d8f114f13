/* Records that a regular expression takes apart: each named group is a field. */
#include "tools/load/format.h"

#include "base/error.h"

#include <string.h>

/* GLib cannot list a pattern's names, but it can confirm what looks like one. */
static GPtrArray *find_names(const GRegex *pattern)
{
    GPtrArray *names = g_ptr_array_new_null_terminated(0, g_free, true);
    g_autoptr(GRegex) group = g_regex_new("\\(\\?P?[<'](\\w+)[>']", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(group, g_regex_get_pattern(pattern), 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        if (g_regex_get_string_number(pattern, name) > 0)
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
    return names;
}

bool pattern_compile(Format *format, const char *text, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (!g_utf8_validate(text, -1, NULL))
        return error_set(error, EINVAL, "--pattern is not UTF-8");
    if (!(format->pattern = g_regex_new(text, G_REGEX_OPTIMIZE, 0, &cause)))
        return error_set(error, EINVAL, "--pattern: %s", cause->message);
    format->names = find_names(format->pattern);
    return format->names->len ||
           error_set(error, EINVAL, "--pattern names no field; write a group as (?<NAME>…)");
}

static bool take_line(const Reading *reading, Slice text, void *data, GError **error)
{
    const Format *format = reading->format;
    Slice *values = data;
    uint64_t line = reading->input->line;
    if (!text_is_utf8(text))
        return loader_reject(reading->loader, line, text, LINE_NOT_UTF8);
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GError) cause = NULL;
    if (!g_regex_match_full(format->pattern, (const char *)text.data, (gssize)text.size, 0, 0, &match,
                            &cause))
        return loader_reject(reading->loader, line, text, "%s",
                             cause ? cause->message : "the line does not match --pattern");
    for (size_t i = 0; i < format->names->len; i++) {
        int start = -1, end = -1;
        g_match_info_fetch_named_pos(match, format->names->pdata[i], &start, &end);
        values[i] = start < 0 ? slice_of("", 0) : slice_of(text.data + start, end - start);
    }
    return loader_take(reading->loader, values, line, text, error);
}

bool pattern_read(const Reading *reading, GError **error)
{
    const GPtrArray *names = reading->format->names;
    g_autofree Slice *values = g_new(Slice, names->len);
    return format_set_fields(reading, (const char *const *)names->pdata, 0, error) &&
           format_each_line(reading, take_line, values, error);
}
