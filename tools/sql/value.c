#include "tools/sql/value.h"

#include "base/trim.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { NUMBER_BYTES_MAX = 64 };

static const char *skip_digits(const char *at)
{
    while (g_ascii_isdigit(*at))
        at++;
    return at;
}

static bool read_integer(const char *text, const char *digits, SqlValue *value)
{
    if (*text == '+' || (digits[0] == '0' && digits[1]))
        return false;
    errno = 0;
    *value = (SqlValue){.type = SQL_INTEGER, .integer = g_ascii_strtoll(text, NULL, 10)};
    return errno == 0;
}

static bool read_number(Slice cell, SqlValue *value)
{
    char text[NUMBER_BYTES_MAX + 1];
    if (cell.size > NUMBER_BYTES_MAX || !(g_ascii_isdigit(cell.data[0]) || strchr("+-.", cell.data[0])))
        return false;
    memcpy(text, cell.data, cell.size);
    text[cell.size] = '\0';
    const char *digits = text + (*text == '-' || *text == '+');
    if (*digits && skip_digits(digits) == text + cell.size)
        return read_integer(text, digits, value);
    if (strspn(text, "0123456789+-.eE") != cell.size) /* strtod() would take 0x1f and -inf */
        return false;
    char *end;
    *value = (SqlValue){.type = SQL_REAL, .real = g_ascii_strtod(text, &end)};
    return !*end && errno == 0;
}

SqlValue sql_value_of_cell(Slice cell)
{
    SqlValue value;
    Slice bare = trim_spaces(cell);
    if (!bare.size || (bare.size == 3 && g_ascii_strncasecmp((const char *)bare.data, "n/a", 3) == 0))
        return (SqlValue){.type = SQL_NULL};
    if (read_number(bare, &value))
        return value;
    if (!g_utf8_validate_len((const char *)cell.data, cell.size, NULL))
        return (SqlValue){.type = SQL_BLOB, .bytes = cell};
    if (cell.data[cell.size - 1] == '\n')
        cell.size -= 1 + (cell.data[cell.size - 2] == '\r');
    return (SqlValue){.type = SQL_TEXT, .bytes = cell};
}

static void print_real(double real, GString *out)
{
    static const char *const formats[] = {"%.15g", "%.16g", "%.17g"};
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_ascii_strtod(g_ascii_formatd(text, sizeof text, formats[i], real), NULL) == real)
            break;
    g_string_append(out, text);
    if (!*skip_digits(text + (*text == '-')))
        g_string_append(out, ".0");
}

void sql_value_print(const SqlValue *value, GString *out)
{
    static const char hex[] = "0123456789abcdef";
    char digits[sizeof "-9223372036854775808"];
    switch (value->type) {
    case SQL_NULL:
        break;
    case SQL_INTEGER:
        g_string_append_len(out, digits, g_snprintf(digits, sizeof digits, "%" PRId64, value->integer));
        break;
    case SQL_REAL:
        print_real(value->real, out);
        break;
    case SQL_TEXT:
        g_string_append_len(out, (const char *)value->bytes.data, (gssize)value->bytes.size);
        break;
    case SQL_BLOB:
        for (size_t i = 0; i < value->bytes.size; i++) {
            g_string_append_c(out, hex[value->bytes.data[i] >> 4]);
            g_string_append_c(out, hex[value->bytes.data[i] & 15]);
        }
        break;
    }
}

json_t *sql_value_json(const SqlValue *value)
{
    if (value->type == SQL_INTEGER)
        return json_integer(value->integer);
    if (value->type == SQL_REAL && isfinite(value->real))
        return json_real(value->real);
    if (value->type == SQL_NULL || value->type == SQL_REAL)
        return json_null();
    g_autoptr(GString) text = g_string_new(NULL);
    sql_value_print(value, text);
    g_autofree char *valid = g_utf8_make_valid(text->str, (gssize)text->len);
    return json_string(valid);
}
