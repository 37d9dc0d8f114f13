/* CSV and TSV: a header, or --fields in its place, and a record for each row below it. */
#include "tools/load/format.h"

#include "base/error.h"
#include "base/trim.h"
#include "tools/load/delimited_row.h"
#include "tools/load/header.h"
#include "tools/sql/value.h"

#include <inttypes.h>
#include <string.h>

#define SAMPLE_BYTES (256 * KIB)
#define DECIMAL_COMMA "^-?([0-9]+|[0-9]{1,3}([. \u00a0\u202f][0-9]{3})+),[0-9]+$"
#define THOUSANDS_COMMAS "^-?[0-9]{1,3}(,[0-9]{3})+([.][0-9]+)?$"

enum { NUMBER_BYTES_MAX = 40 };
enum { GROWING_ROW_LINES_MAX = 100 }; /* or one stray quote would hold up a log for good */

typedef struct {
    const Reading *reading;
    char separator;
    DelimitedRow row;
    GArray *header;      /* of Slice: its cells up to the last name, which the table owns */
    Slice *values;       /* one for each of the header's cells */
    GByteArray *numbers; /* those of a row whose comma has become a point */
    GRegex *decimal_comma, *any_comma;
    bool has_told_of_commas, has_told_of_total;
} Table;

static void name_clear(void *name)
{
    g_free((void *)((Slice *)name)->data);
}

static void table_clear(Table *table)
{
    delimited_row_clear(&table->row);
    g_array_unref(table->header);
    g_byte_array_unref(table->numbers);
    g_regex_unref(table->decimal_comma);
    g_regex_unref(table->any_comma);
    g_free(table->values);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Table, table_clear)

/* A column without a name is called after its place. */
static bool set_header(Table *table, const Slice *cells, size_t count, uint64_t line, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(count, g_free, true);
    g_array_set_size(table->header, 0);
    for (size_t i = 0; i < count; i++) {
        Slice cell = trim_spaces(cells[i]);
        char *name = g_strndup((const char *)cell.data, cell.size);
        Slice copy = slice_of(name, strlen(name));
        g_array_append_val(table->header, copy);
        g_ptr_array_add(names, *name ? g_strdup(name) : g_strdup_printf("column%zu", i + 1));
    }
    table->values = g_renew(Slice, table->values, count);
    return format_set_fields(table->reading, (const char *const *)names->pdata, line, error);
}

static const char *describe_fault(const DelimitedRow *row, Slice text)
{
    if (row->fault == ROW_TOO_LONG)
        return LINE_TOO_LONG;
    if (row->fault == ROW_TOO_WIDE)
        return "a row may have at most 16,384 cells";
    if (row->fault == ROW_BAD_QUOTE)
        return "a quoted cell does not end where it should; close it, and double each \" inside it";
    return text_is_utf8(text) ? NULL : LINE_NOT_UTF8;
}

static bool is_same_word(Slice a, Slice b)
{
    return a.size == b.size && g_ascii_strncasecmp((const char *)a.data, (const char *)b.data, a.size) == 0;
}

static bool is_in_header(const Table *table, Slice cell)
{
    for (size_t i = 0; i < table->header->len; i++)
        if (is_same_word(g_array_index(table->header, Slice, i), cell))
            return true;
    return false;
}

/* Files that were joined have a header each, perhaps in another order. */
static bool repeats_header(const Table *table)
{
    const DelimitedRow *row = &table->row;
    for (size_t i = 0; i < row->width; i++) {
        if (!is_in_header(table, row->cells[i]))
            return false;
        for (size_t j = 0; j < i; j++)
            if (row->cells[i].size && slice_compare(row->cells[i], row->cells[j]) == 0)
                return false;
    }
    return row->width == table->header->len;
}

/* Most cells need no regular expression. */
static bool is_number_like(const GRegex *shape, Slice cell)
{
    return cell.size && cell.size <= NUMBER_BYTES_MAX && g_ascii_isdigit(cell.data[cell.size - 1]) &&
           memchr(cell.data, ',', cell.size) &&
           g_regex_match_full(shape, (const char *)cell.data, (gssize)cell.size, 0, 0, NULL, NULL);
}

static Slice with_point(Slice number, uint8_t *out)
{
    size_t size = 0;
    for (const uint8_t *byte = number.data; byte < number.data + number.size; byte++)
        if (g_ascii_isdigit(*byte) || *byte == '-' || *byte == ',')
            out[size++] = *byte == ',' ? '.' : *byte;
    return slice_of(out, size);
}

static void tell_of_comma(Table *table, Slice number, uint64_t line)
{
    origin_print(
        loader_origin(table->reading->loader, line),
        "\"%.*s\" is kept as text, which SQL does not take for a number; %s", (int)number.size, number.data,
        is_number_like(table->decimal_comma, number) ? "if its comma is a decimal point, give --decimal-comma"
                                                     : "save the file without thousands separators");
    table->has_told_of_commas = true;
}

static void handle_commas(Table *table, Slice text, uint64_t line)
{
    bool converts = table->reading->format->options->decimal_comma;
    uint8_t *out = converts ? g_byte_array_set_size(table->numbers, text.size)->data : NULL;
    for (Slice *value = table->values; value < table->values + table->header->len; value++) {
        if (converts && is_number_like(table->decimal_comma, *value)) {
            *value = with_point(*value, out);
            out += value->size;
        } else if (!table->has_told_of_commas && is_number_like(table->any_comma, *value)) {
            tell_of_comma(table, *value, line);
        }
    }
}

/* A spreadsheet's row of sums would spoil every sum and mean. It may be a record, so it is only named. */
static void tell_of_total(Table *table, uint64_t line)
{
    static const char *const labels[] = {"total", "totals", "total:", "grand total", "subtotal", "sum"};
    for (size_t i = 0; i < G_N_ELEMENTS(labels) && !table->has_told_of_total; i++) {
        if (is_same_word(table->row.cells[0], slice_of(labels[i], strlen(labels[i])))) {
            origin_print(loader_origin(table->reading->loader, line),
                         "this is read as a record; if it sums up other rows, leave it out with --where");
            table->has_told_of_total = true;
        }
    }
}

static bool take_row(Table *table, GError **error)
{
    const Reading *reading = table->reading;
    const DelimitedRow *row = &table->row;
    uint64_t line = reading->input->line;
    Slice text =
        slice_of(reading->input->ahead.data, row->fault == ROW_TOO_LONG ? EXCERPT_BYTES : row->last.end);
    const char *fault = describe_fault(row, text);
    if (fault)
        return loader_reject(reading->loader, line, text, "%s", fault);
    if (!row->width)
        return true;
    if (repeats_header(table)) {
        origin_print(loader_origin(reading->loader, line),
                     "this is a header, and the rows below are read by it");
        return set_header(table, row->cells, row->width, line, error);
    }
    size_t count = table->header->len;
    if (row->width > count || (row->count < count && !reading->format->options->short_rows))
        return loader_reject(
            reading->loader, line, text, "there are %zu fields and this row has %zu; %s", count, row->count,
            row->width > count ? "put quotes around each cell that contains the separator, or name the column"
                               : "give --short-rows if its last cells are empty");
    for (size_t i = 0; i < count; i++) {
        Slice cell = i < row->count ? row->cells[i] : slice_of("", 0);
        table->values[i] = cell.size || g_array_index(table->header, Slice, i).size ? cell : (Slice){0};
    }
    handle_commas(table, text, line);
    tell_of_total(table, line);
    return loader_take(reading->loader, table->values, line, text, error);
}

/* Excel's way to name the separator: a first line such as "sep=;". */
static void take_separator_line(Table *table)
{
    Input *input = table->reading->input;
    size_t size = strlen("sep=");
    Line line;
    if (line_find(input, 0, &line) && line.end == size + 1 &&
        g_ascii_strncasecmp((const char *)input->ahead.data, "sep=", size) == 0) {
        table->separator = (char)input->ahead.data[size];
        line_skip(input, &line, 1);
    }
}

/* Whole lines from the start of the input. */
static Slice take_sample(const Reading *reading)
{
    Input *input = reading->input;
    size_t size = 0;
    for (Line line; size < SAMPLE_BYTES && (!reading->is_growing || size < input->ahead.size);
         size = line.next) {
        Input arrived = input_of_bytes(input->ahead, 0);
        if (!line_find(reading->is_growing && size ? &arrived : input, size, &line) ||
            (reading->is_growing && line.next == line.end))
            break;
    }
    return slice_of(input->ahead.data, size);
}

static bool use_given_names(Table *table, Slice sample, GError **error)
{
    const GPtrArray *names = table->reading->format->names;
    g_autofree Slice *cells = g_new(Slice, names->len);
    for (size_t i = 0; i < names->len; i++)
        cells[i] = slice_of(names->pdata[i], strlen(names->pdata[i]));
    if (!table->separator)
        table->separator = header_find_separator(sample, names->len);
    return set_header(table, cells, names->len, 0, error);
}

static void warn_if_data(const DelimitedRow *header, Origin origin)
{
    for (size_t i = 0; i < header->width; i++) {
        SqlType type = sql_value_of_cell(header->cells[i]).type;
        if (type == SQL_INTEGER || type == SQL_REAL) {
            origin_print(origin, "this is taken as the header, though it has a number; if it is a record, "
                                 "name the fields with --fields");
            return;
        }
    }
}

/* Leaves the header empty if the file has only empty rows. */
static bool read_header(Table *table, Slice sample, GError **error)
{
    const Reading *reading = table->reading;
    Input *input = reading->input;
    DelimitedRow *row = &table->row;
    HeaderPlace place = header_find(sample, table->separator, loader_key_fields(reading->loader));
    table->separator = place.separator;
    for (uint64_t first = input->line + place.lines_above;
         delimited_row_read(row, input, 0, table->separator); line_skip(input, &row->last, row->lines)) {
        if (input->line < first || (!row->width && !row->fault))
            continue;
        Origin origin = loader_origin(reading->loader, input->line);
        const char *fault = describe_fault(row, slice_of(input->ahead.data, row->last.end));
        if (fault)
            return error_set(error, EINVAL, "%s:%" PRIu64 ": the header cannot be read: %s", origin.name,
                             origin.line, fault);
        if (place.has_text_above)
            origin_print(origin, "this is the header; the lines above are left out");
        warn_if_data(row, origin);
        bool is_set = set_header(table, row->cells, row->width, origin.line, error);
        line_skip(input, &row->last, row->lines);
        return is_set;
    }
    return true;
}

bool delimited_read(const Reading *reading, char separator, GError **error)
{
    Input *input = reading->input;
    g_auto(Table) table = {.reading = reading,
                           .separator = separator,
                           .row.lines_max = reading->is_growing ? GROWING_ROW_LINES_MAX : 0,
                           .header = g_array_new(false, false, sizeof(Slice)),
                           .numbers = g_byte_array_new(),
                           .decimal_comma = g_regex_new(DECIMAL_COMMA, 0, 0, NULL),
                           .any_comma = g_regex_new(DECIMAL_COMMA "|" THOUSANDS_COMMAS, 0, 0, NULL)};
    g_array_set_clear_func(table.header, name_clear);
    take_separator_line(&table);
    if (!(reading->format->names ? use_given_names : read_header)(&table, take_sample(reading), error))
        return false;
    for (DelimitedRow *row = &table.row;
         line_skip_mark(input), delimited_row_read(row, input, 0, table.separator);
         line_skip(input, &row->last, row->lines))
        if (!take_row(&table, error))
            return false;
    return true;
}
