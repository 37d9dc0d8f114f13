/* Records whose fields lie at fixed positions. */
#include "tools/load/format.h"

#include "base/error.h"
#include "base/trim.h"

#include <string.h>

/* Reads FIRST-LAST, FIRST- or FIRST. `text` is changed. */
static bool parse_position(char *text, Position *position)
{
    char *dash = strchr(text, '-');
    if (dash)
        *dash++ = '\0';
    uint64_t first = 0, last = ROW_BYTES_MAX;
    bool is_good = g_ascii_string_to_unsigned(g_strstrip(text), 10, 1, ROW_BYTES_MAX, &first, NULL) &&
                   (!dash || !*dash ||
                    g_ascii_string_to_unsigned(g_strstrip(dash), 10, first, ROW_BYTES_MAX, &last, NULL));
    *position = (Position){first, dash ? last : first};
    return is_good;
}

bool fixed_width_parse_fields(Format *format, const char *text, GError **error)
{
    g_auto(GStrv) fields = g_strsplit(text, ",", -1);
    format->names = g_ptr_array_new_null_terminated(0, g_free, true);
    format->positions = g_array_new(false, false, sizeof(Position));
    for (char **field = fields; *field; field++) {
        g_auto(GStrv) halves = g_strsplit(*field, "=", 2);
        Position position;
        if (g_strv_length(halves) != 2 || !*g_strstrip(halves[0]) ||
            !parse_position(g_strstrip(halves[1]), &position))
            return error_set(error, EINVAL, "--fields: \"%s\" is not NAME=FIRST-LAST, counted from 1",
                             *field);
        g_ptr_array_add(format->names, g_strdup(halves[0]));
        g_array_append_val(format->positions, position);
    }
    return *fields || error_set(error, EINVAL, "--format fixed needs --fields, such as id=1-11,name=13-40");
}

/* The offset of the character that has `count` before it, or the size if there is none. */
static size_t offset_of(Slice text, size_t length, size_t count)
{
    const char *start = (const char *)text.data;
    if (count >= length)
        return text.size;
    return length == text.size ? count : (size_t)(g_utf8_offset_to_pointer(start, (glong)count) - start);
}

/* Editors strip the spaces that end a line, so the last field may be short, or blank. */
static bool take_line(const Reading *reading, Slice text, void *data, GError **error)
{
    const GArray *positions = reading->format->positions;
    Slice *values = data;
    uint64_t line = reading->input->line;
    if (!g_utf8_validate_len((const char *)text.data, text.size, NULL))
        return loader_reject(reading->loader, line, text, LINE_NOT_UTF8);
    if (memchr(text.data, '\t', text.size))
        return loader_reject(reading->loader, line, text,
                             "a tab has no fixed width; pipe the file through expand");
    size_t length = g_utf8_strlen((const char *)text.data, (gssize)text.size), missing = 0;
    for (size_t i = 0; i < positions->len; i++) {
        Position position = g_array_index(positions, Position, i);
        size_t start = offset_of(text, length, position.first - 1),
               end = offset_of(text, length, position.last);
        values[i] = trim_spaces(slice_of(text.data + start, end - start));
        missing += position.first > length;
    }
    if (missing > 1 && !reading->format->options->short_rows)
        return loader_reject(reading->loader, line, text,
                             "the line ends after %zu characters, before %zu of the fields; give "
                             "--short-rows if they are blank",
                             length, missing);
    return loader_take(reading->loader, values, line, text, error);
}

bool fixed_width_read(const Reading *reading, GError **error)
{
    const GPtrArray *names = reading->format->names;
    g_autofree Slice *values = g_new(Slice, names->len);
    return format_set_fields(reading, (const char *const *)names->pdata, 0, error) &&
           format_each_line(reading, take_line, values, error);
}
