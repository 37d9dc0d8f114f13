#include "tools/sql/spreadsheet.h"

#include "base/trim.h"

#include <string.h>

static bool is_number(const char *text)
{
    char *end;
    g_ascii_strtod(text, &end);
    return !*end && !text[strspn(text, "0123456789+-.eE")];
}

/* Some spreadsheets skip white space first, and those for East Asia take the full-width signs too. */
static bool is_formula(const char *text)
{
    static const char *const starts[] = {"=", "+", "-", "@", "＝", "＋", "－", "＠"};
    const char *bare = (const char *)trim_spaces(slice_of(text, strlen(text))).data;
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
        if (g_str_has_prefix(bare, starts[i]))
            return !is_number(text) && !g_str_equal(text, "-");
    return *text == '\t' || *text == '\r';
}

void spreadsheet_put_field(GString *line, Slice field, bool is_first)
{
    if (!is_first)
        g_string_append_c(line, ',');
    if (!field.size)
        return;
    g_autofree char *text = g_utf8_make_valid((const char *)field.data, (gssize)field.size);
    /* Where the separator is taken to be a semicolon or a tab, these would start a new field. */
    bool is_quoted = strpbrk(text, ",\"\r\n;\t") != NULL;
    if (is_quoted)
        g_string_append_c(line, '"');
    if (is_formula(text))
        g_string_append_c(line, '\'');
    for (const char *at = text; *at; at++) {
        if (*at == '"')
            g_string_append_c(line, '"');
        g_string_append_c(line, *at);
    }
    if (is_quoted)
        g_string_append_c(line, '"');
}
