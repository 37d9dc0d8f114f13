/* SQL, as a page of JSON or as a whole CSV file. */
#include "base/limits.h"
#include "tools/console/routes.h"
#include "tools/sql/query.h"
#include "tools/sql/spreadsheet.h"

#include <string.h>

#define RESULT_BYTES_MAX (32 * MIB)

typedef struct {
    Page page;
    size_t seen, bytes;
    json_t *columns, *rows;
    GString *csv;
} Result;

static bool check_size(size_t bytes, GError **error)
{
    return bytes <= RESULT_BYTES_MAX ||
           error_set(error, EFBIG, "a result may have at most %d MiB here; ask for fewer rows or columns",
                     (int)(RESULT_BYTES_MAX / MIB));
}

static bool add_json_columns(const char *const *names, void *data, G_GNUC_UNUSED GError **error)
{
    for (; *names; names++)
        json_array_append_new(((Result *)data)->columns, json_text(*names));
    return true;
}

static bool add_json_row(const SqlValue *values, size_t count, void *data, GError **error)
{
    Result *result = data;
    if (result->seen++ < result->page.offset)
        return true;
    if (json_array_size(result->rows) == result->page.limit)
        return error_set(error, ECANCELED, "the page is full");
    json_t *row = json_array();
    json_array_append_new(result->rows, row);
    for (size_t i = 0; i < count; i++) {
        if (!check_size(result->bytes += sizeof *values + values[i].bytes.size, error))
            return false;
        json_array_append_new(row, sql_value_json(&values[i]));
    }
    return true;
}

static bool add_csv_columns(const char *const *names, void *data, G_GNUC_UNUSED GError **error)
{
    GString *csv = ((Result *)data)->csv;
    for (size_t i = 0; names[i]; i++)
        spreadsheet_put_field(csv, slice_of(names[i], strlen(names[i])), i == 0);
    g_string_append(csv, "\r\n");
    return true;
}

static bool add_csv_row(const SqlValue *values, size_t count, void *data, GError **error)
{
    GString *csv = ((Result *)data)->csv;
    g_autoptr(GString) field = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        if (!check_size(csv->len + values[i].bytes.size, error))
            return false;
        sql_value_print(&values[i], g_string_truncate(field, 0));
        spreadsheet_put_field(csv, slice_of(field->str, field->len), i == 0);
    }
    g_string_append(csv, "\r\n");
    return true;
}

static bool run(const Request *request, const char *sql, const SqlReceiver *receiver, GError **error)
{
    g_autoptr(Pass) pass = gate_enter(&request->console->queries, error);
    g_auto(Lease) lease = {0};
    return pass && pool_lend(request->console->pool, request->as, &lease, error) &&
           sql_run(lease.client, sql, QUERY_SECONDS, receiver, error);
}

static bool reply_csv(Request *request, const char *sql, GError **error)
{
    g_autoptr(GString) csv = g_string_new(NULL);
    if (!run(request, sql, &(SqlReceiver){add_csv_columns, add_csv_row, &(Result){.csv = csv}}, error))
        return false;
    reply_bytes(request, "text/csv; charset=utf-8", slice_of(csv->str, csv->len));
    reply_as_download(request, "result.csv");
    return true;
}

bool api_sql(Request *request, GError **error)
{
    const char *sql, *format = request_text(request, "format");
    g_autoptr(json_t) columns = json_array(), rows = json_array();
    Result result = {.columns = columns, .rows = rows};
    if (!request_unpack(request, error, "{s:s}", "sql", &sql) ||
        !request_page(request, PAGE_DEFAULT, &result.page, error))
        return false;
    request->audit_detail = g_strdup(sql);
    if (g_str_equal(format, "csv"))
        return reply_csv(request, sql, error);
    if (*format && !g_str_equal(format, "json"))
        return error_set(error, EINVAL, "the formats are json and csv");
    g_autoptr(GError) cause = NULL;
    if (!run(request, sql, &(SqlReceiver){add_json_columns, add_json_row, &result}, &cause) &&
        error_code(cause) != ECANCELED)
        return error_move(error, &cause);
    g_autofree char *next = cause ? g_strdup_printf("%zu", result.page.offset + result.page.limit) : NULL;
    return reply_linked(request, json_pack("{s:O, s:O}", "columns", columns, "items", rows), "offset", next);
}
