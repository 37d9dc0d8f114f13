#include "tools/sql/into.h"

#include "base/error.h"
#include "tools/command.h"
#include "tools/load/sink.h"

#include <inttypes.h>
#include <string.h>

enum { REFUSALS_SHOWN_MAX = 20 };

typedef struct {
    Sink *sink;
    size_t key; /* the column that has it */
    SinkCell *cells;
    GString *text; /* of the current row's values */
    uint64_t rows, refused;
} Storing;

static void refuse(const Refusal *refusal, void *data)
{
    Storing *storing = data;
    g_autoptr(GError) error = NULL;
    error_set(&error, EINVAL, "row %" PRIu64 " of the result: %s", refusal->origin.line, refusal->cause);
    if (storing->refused++ < REFUSALS_SHOWN_MAX)
        command_fail(error);
}

static bool add_qualifier(Storing *storing, size_t index, const char *name, GError **error)
{
    const char *colon = strrchr(name, ':'), *qualifier = colon ? colon + 1 : name;
    if (!sink_qualifier(storing->sink, qualifier, &storing->cells[index].qualifier, error)) {
        g_prefix_error(error, "name the column %s with AS: ", name);
        return false;
    }
    for (size_t i = 0; i < index; i++)
        if (storing->cells[i].qualifier == storing->cells[index].qualifier)
            return error_set(error, EINVAL, "two columns are called %s; rename one with AS", qualifier);
    return true;
}

static bool take_columns(const char *const *names, void *data, GError **error)
{
    Storing *storing = data;
    size_t count = g_strv_length((char **)names);
    if (count < 2)
        return error_set(error, EINVAL, "--into needs a column for the key, and at least one to store");
    for (size_t i = count; i-- > 0;)
        if (g_ascii_strcasecmp(names[i], "key") == 0)
            storing->key = i;
    storing->cells = g_new0(SinkCell, count - 1);
    for (size_t i = 0; i < count; i++)
        if (i != storing->key && !add_qualifier(storing, i - (i > storing->key), names[i], error))
            return false;
    return true;
}

static size_t put_value(GString *text, const SqlValue *value)
{
    size_t before = text->len;
    if (value->type == SQL_BLOB)
        g_string_append_len(text, (const char *)value->bytes.data, (gssize)value->bytes.size);
    else
        sql_value_print(value, text);
    return text->len - before;
}

static bool take_row(const SqlValue *values, size_t count, void *data, GError **error)
{
    Storing *storing = data;
    Origin origin = {"the result", ++storing->rows};
    command_progress("%" PRIu64 " rows", storing->rows);
    GString *text = g_string_truncate(storing->text, 0);
    size_t key_size = put_value(text, &values[storing->key]);
    if (!key_size || strlen(text->str) != key_size) {
        refuse(&(Refusal){origin, .cause = key_size ? "its key has a NUL byte" : "its key is NULL or empty"},
               storing);
        return true;
    }
    g_string_append_c(text, '\0');
    for (size_t i = 0; i < count; i++)
        if (i != storing->key)
            storing->cells[i - (i > storing->key)].value.size = put_value(text, &values[i]);
    /* Only now that it has stopped growing does the text stay where it is. */
    const uint8_t *at = (const uint8_t *)text->str + key_size + 1;
    for (size_t i = 0; i < count - 1; at += storing->cells[i++].value.size)
        storing->cells[i].value.data = at;
    return sink_add(storing->sink, text->str, storing->cells, count - 1, origin, error);
}

bool sql_store(Client *client, const char *sql, double seconds, const char *target, uint64_t *stored,
               GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    Storing storing = {.text = text};
    g_autoptr(Sink) sink = storing.sink = sink_open(target, refuse, &storing, error);
    bool is_stored = sink &&
                     sql_run(client, sql, seconds, &(SqlReceiver){take_columns, take_row, &storing}, error) &&
                     sink_flush(sink, error);
    g_free(storing.cells);
    command_progress_end();
    *stored = is_stored ? sink_rows_stored(sink) : 0;
    return is_stored &&
           (!storing.refused || error_set(error, EINVAL, "stored %" PRIu64 " rows, and left out %" PRIu64,
                                          *stored, storing.refused));
}
