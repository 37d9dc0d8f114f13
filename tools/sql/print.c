#include "tools/sql/print.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/log.h"
#include "tools/sql/spreadsheet.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A table's widths come from its first rows, so that the rest can be printed as they come. */
#define MEASURED_BYTES_MAX MIB
enum { MEASURED_ROWS_MAX = 1000, WIDTH_MAX = 80 };

typedef struct {
    size_t width;
    bool has_text;
} Layout;

typedef struct {
    PrintFormat format;
    size_t count; /* of columns */
    uint64_t rows;
    GString *line, *field;
    GStrv members; /* JSON's names, with their quotes and colons */

    Layout *layouts;
    GPtrArray *held; /* fields of a table that are not yet printed, row by row */
    size_t held_bytes;
    bool is_measured;
} Printer;

static void printer_clear(Printer *printer)
{
    g_string_free(printer->line, true);
    g_string_free(printer->field, true);
    g_strfreev(printer->members);
    g_free(printer->layouts);
    g_ptr_array_unref(printer->held);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Printer, printer_clear)

static bool emit(Printer *printer, const char *end, GError **error)
{
    GString *line = g_string_append(printer->line, end);
    bool is_written = fwrite(line->str, 1, line->len, stdout) == line->len;
    g_string_truncate(line, 0);
    return is_written || error_set_errno(error, "cannot write the result");
}

static Slice text_of(Printer *printer, const SqlValue *value)
{
    sql_value_print(value, g_string_truncate(printer->field, 0));
    return slice_of(printer->field->str, printer->field->len);
}

/* Tables */

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        width += character < 0x80                   ? 1
                 : g_unichar_iszerowidth(character) ? 0
                                                    : 1 + g_unichar_iswide(character);
    }
    return width;
}

static void hold(Printer *printer, size_t column, const char *text)
{
    char *shown = log_printable(text);
    Layout *layout = &printer->layouts[column];
    if (!printer->is_measured)
        layout->width = MAX(layout->width, MIN(width_of(shown), WIDTH_MAX));
    printer->held_bytes += strlen(shown);
    g_ptr_array_add(printer->held, shown);
}

static bool print_held(Printer *printer, GError **error)
{
    printer->is_measured = true;
    size_t owed = 0; /* spaces, which are written only if something follows them */
    for (size_t i = 0; i < printer->held->len; i++) {
        const char *text = printer->held->pdata[i];
        const Layout *layout = &printer->layouts[i % printer->count];
        size_t padding = layout->width - MIN(layout->width, width_of(text));
        owed += layout->has_text ? 0 : padding;
        for (; *text && owed; owed--)
            g_string_append_c(printer->line, ' ');
        g_string_append(printer->line, text);
        owed += 2 + (layout->has_text ? padding : 0);
        if ((i + 1) % printer->count)
            continue;
        owed = 0;
        if (!emit(printer, "\n", error))
            return false;
    }
    g_ptr_array_set_size(printer->held, 0);
    return true;
}

static bool print_table_row(Printer *printer, const SqlValue *values, GError **error)
{
    for (size_t i = 0; i < printer->count; i++) {
        if (values[i].type == SQL_BLOB)
            g_string_printf(printer->field, "(%zu bytes)", values[i].bytes.size);
        else
            text_of(printer, &values[i]);
        printer->layouts[i].has_text |= values[i].type == SQL_TEXT && !printer->is_measured;
        hold(printer, i, printer->field->str);
    }
    return (printer->rows < MEASURED_ROWS_MAX && printer->held_bytes < MEASURED_BYTES_MAX) ||
           print_held(printer, error);
}

/* JSON */

static void put_json(GString *out, const json_t *value)
{
    g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY);
    g_string_append(out, text);
}

/* An object cannot have one name twice, as a.key and b.key would give it. */
static GStrv members_of(const char *const *names, size_t count)
{
    GStrv members = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        unsigned repeats = 0;
        for (size_t earlier = 0; earlier < i; earlier++)
            repeats += g_str_equal(names[earlier], names[i]);
        g_autofree char *name =
            repeats ? g_strdup_printf("%s#%u", names[i], repeats + 1) : g_strdup(names[i]);
        g_autoptr(json_t) text = json_text(name);
        GString *member = g_string_new(i ? "," : "{");
        put_json(member, text);
        members[i] = g_string_free(g_string_append_c(member, ':'), false);
    }
    return members;
}

static void put_object(Printer *printer, const SqlValue *values)
{
    for (size_t i = 0; i < printer->count; i++) {
        g_string_append(printer->line, printer->members[i]);
        /* Jansson would print 0.1 as 0.10000000000000001. */
        if (values[i].type == SQL_REAL && isfinite(values[i].real)) {
            sql_value_print(&values[i], printer->line);
            continue;
        }
        g_autoptr(json_t) value = sql_value_json(&values[i]);
        put_json(printer->line, value);
    }
    g_string_append_c(printer->line, '}');
}

/* Receiving */

static bool print_columns(const char *const *names, void *data, GError **error)
{
    Printer *printer = data;
    printer->count = g_strv_length((char **)names);
    printer->members = members_of(names, printer->count);
    printer->layouts = g_new0(Layout, printer->count);
    for (size_t i = 0; i < printer->count; i++)
        if (printer->format == PRINT_TABLE)
            hold(printer, i, names[i]);
        else if (printer->format == PRINT_CSV)
            spreadsheet_put_field(printer->line, slice_of(names[i], strlen(names[i])), i == 0);
    return printer->format != PRINT_CSV || emit(printer, "\n", error);
}

static bool print_row(const SqlValue *values, size_t count, void *data, GError **error)
{
    Printer *printer = data;
    printer->rows++;
    if (printer->format == PRINT_TABLE)
        return print_table_row(printer, values, error);
    if (printer->format == PRINT_JSON)
        g_string_append(printer->line, printer->rows == 1 ? "[\n  " : ",\n  ");
    if (printer->format != PRINT_CSV) {
        put_object(printer, values);
        return emit(printer, printer->format == PRINT_JSON ? "" : "\n", error);
    }
    for (size_t i = 0; i < count; i++)
        spreadsheet_put_field(printer->line, text_of(printer, &values[i]), i == 0);
    return emit(printer, printer->line->len ? "\n" : "\"\"\n", error); /* readers skip an empty line */
}

bool sql_print(Client *client, const char *sql, double seconds, PrintFormat format, GError **error)
{
    g_auto(Printer) printer = {.format = format,
                               .line = g_string_new(NULL),
                               .field = g_string_new(NULL),
                               .held = g_ptr_array_new_with_free_func(g_free)};
    if (!sql_run(client, sql, seconds, &(SqlReceiver){print_columns, print_row, &printer}, error))
        return false;
    return format == PRINT_JSON ? emit(&printer, printer.rows ? "\n]\n" : "[]\n", error)
                                : print_held(&printer, error);
}
