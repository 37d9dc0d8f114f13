#include "tools/flow/ini.h"

#include "base/error.h"
#include "base/trim.h"

#include <string.h>

typedef struct {
    const char *file;
    GArray *items;
    unsigned line;
    GString *open;              /* the value that a further line would continue, or NULL */
    size_t name_indent, indent; /* of its name, and of its second line or 0 */
} Parser;

bool ini_refuse(GError **error, const char *file, unsigned line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return error_set(error, EINVAL, "%s:%u: %s", file, line, cause);
}

static void item_clear(void *data)
{
    IniItem *item = data;
    g_free(item->name);
    if (item->value)
        g_string_free(item->value, true);
}

char *ini_trim(const char *text, size_t size)
{
    Slice bare = trim_spaces(slice_of(text, size));
    return g_strndup((const char *)bare.data, bare.size);
}

static bool add_section(Parser *parser, const char *text, GError **error)
{
    const char *end = strchr(text, ']');
    if (!end || !strchr("#;", end[1 + strspn(end + 1, " \t")]))
        return ini_refuse(error, parser->file, parser->line,
                          "a section's line is [NAME], with nothing after it");
    IniItem item = {parser->line, ini_trim(text + 1, end - text - 1), NULL};
    g_array_append_val(parser->items, item);
    parser->open = NULL;
    return true;
}

static bool add_setting(Parser *parser, const char *text, size_t indent, GError **error)
{
    const char *sign = text + strcspn(text, "=:");
    g_autofree char *name = ini_trim(text, sign - text);
    if (!*sign || !*name || strpbrk(name, " \t"))
        return ini_refuse(error, parser->file, parser->line,
                          "this is not NAME = VALUE; indent it if it continues the line before");
    g_autofree char *value = ini_trim(sign + 1, strlen(sign + 1));
    IniItem item = {parser->line, g_strdelimit(g_ascii_strdown(name, -1), "-", '_'), g_string_new(value)};
    g_array_append_val(parser->items, item);
    *parser = (Parser){parser->file, parser->items, parser->line, item.value, indent, 0};
    return true;
}

static bool add_line(Parser *parser, const char *line, GError **error)
{
    g_autofree char *text = ini_trim(line, strlen(line));
    size_t indent = strspn(line, " \t");
    if (!*text || *text == '#' || (*text == ';' && !(parser->open && indent > parser->name_indent)))
        return true;
    if (!parser->open || indent <= parser->name_indent)
        return *text == '[' ? add_section(parser, text, error) : add_setting(parser, text, indent, error);
    /* A script keeps the indentation that it has beyond its first line's. */
    parser->indent = parser->indent ? parser->indent : indent;
    g_string_append_printf(parser->open, "%s%*s%s", parser->open->len ? "\n" : "",
                           (int)(indent - MIN(indent, parser->indent)), "", text);
    return true;
}

static char *decode(Slice text, const char *file, GError **error)
{
    text = text.size ? trim_byte_order_mark(text) : slice_of("", 0);
    const char *start = (const char *)text.data, *end;
    if (g_utf8_validate_len(start, text.size, &end))
        return g_strndup(start, text.size);
    unsigned line = 1;
    for (; start < end; start++)
        line += *start == '\n';
    ini_refuse(error, file, line, "this is not UTF-8 text; save the file as that");
    return NULL;
}

GArray *ini_parse(Slice text, const char *file, GError **error)
{
    g_autofree char *decoded = decode(text, file, error);
    if (!decoded)
        return NULL;
    g_autoptr(GArray) items = g_array_new(false, false, sizeof(IniItem));
    g_array_set_clear_func(items, item_clear);
    Parser parser = {.file = file, .items = items};
    g_auto(GStrv) lines = g_regex_split_simple("\r\n?|\n", decoded, G_REGEX_RAW, 0);
    for (parser.line = 1; lines[parser.line - 1]; parser.line++)
        if (!add_line(&parser, lines[parser.line - 1], error))
            return NULL;
    return g_steal_pointer(&items);
}
