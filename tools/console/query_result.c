#include "tools/console/query_result.h"

#include "tools/sql/query.h"
#include "tools/sql/spreadsheet.h"

#include <string.h>

typedef struct {
    Page page;
    size_t seen;
    GString *text;
} Result;

static bool check_size(size_t bytes, GError **error)
{
    return bytes <= QUERY_RESULT_BYTES_MAX ||
           error_set(error, EFBIG, "a result may have at most %d MiB here; ask for fewer rows or columns",
                     (int)(QUERY_RESULT_BYTES_MAX / MIB));
}

/* Takes over `value`. */
static void put_json(GString *text, json_t *value)
{
    g_autoptr(json_t) owned = value;
    g_autofree char *dumped = json_dumps(owned, JSON_COMPACT | JSON_ENCODE_ANY);
    g_string_append(text, dumped);
}

static bool add_json_columns(const char *const *names, void *data, G_GNUC_UNUSED GError **error)
{
    GString *text = ((Result *)data)->text;
    json_t *columns = json_array();
    for (; *names; names++)
        json_array_append_new(columns, json_text(*names));
    put_json(g_string_append(text, "{\"columns\":"), columns);
    g_string_append(text, ",\"items\":[");
    return true;
}

static bool add_json_row(const SqlValue *values, size_t count, void *data, GError **error)
{
    Result *result = data;
    size_t number = result->seen++;
    if (number < result->page.offset)
        return true;
    if (number == result->page.offset + result->page.limit)
        return error_set(error, ECANCELED, "the page is full");
    GString *text = g_string_append(result->text, number == result->page.offset ? "[" : ",[");
    for (size_t i = 0; i < count; i++) {
        if (!check_size(text->len + values[i].bytes.size, error))
            return false;
        g_autoptr(json_t) value = sql_value_json(&values[i]);
        if (json_is_real(value)) /* with the digits that it needs, where Jansson would give 17 */
            sql_value_print(&values[i], text);
        else
            put_json(text, g_steal_pointer(&value));
        g_string_append_c(text, i + 1 < count ? ',' : ']');
    }
    return true;
}

static bool add_csv_columns(const char *const *names, void *data, G_GNUC_UNUSED GError **error)
{
    GString *text = ((Result *)data)->text;
    for (size_t i = 0; names[i]; i++)
        spreadsheet_put_field(text, slice_of(names[i], strlen(names[i])), i == 0);
    g_string_append(text, "\r\n");
    return true;
}

static bool add_csv_row(const SqlValue *values, size_t count, void *data, GError **error)
{
    GString *text = ((Result *)data)->text;
    g_autoptr(GString) field = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        if (!check_size(text->len + values[i].bytes.size, error))
            return false;
        sql_value_print(&values[i], g_string_truncate(field, 0));
        spreadsheet_put_field(text, slice_of(field->str, field->len), i == 0);
    }
    g_string_append(text, "\r\n");
    return true;
}

GString *query_result(Client *client, const SqlQuestion *question, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    Result result = {question->page, 0, text};
    SqlReceiver as_csv = {add_csv_columns, add_csv_row, &result};
    SqlReceiver as_json = {add_json_columns, add_json_row, &result};
    g_autoptr(GError) cause = NULL;
    if (!sql_run(client, question->sql, 0, question->is_csv ? &as_csv : &as_json, &cause) &&
        error_code(cause) != ECANCELED) {
        error_move(error, &cause);
        return NULL;
    }
    if (!question->is_csv) {
        put_json(g_string_append(text, "],\"next\":"), cause ? json_string(question->next) : json_null());
        g_string_append(text, "}\n");
    }
    return check_size(text->len, error) ? g_steal_pointer(&text) : NULL;
}
