/* The record is a virtual table of one row. Every word of the condition is declared as a column, and the
 * authorizer then tells which of them it reads. */
#include "tools/sql/predicate.h"

#include "base/error.h"
#include "tools/sql/dialect.h"
#include "tools/sql/engine.h"

#include <string.h>

struct Predicate {
    sqlite3 *db;
    sqlite3_stmt *statement;
    GHashTable *words;
    GPtrArray *columns; /* borrowed from `words`; ends with NULL */
    int key;            /* the column of keys, or -1 */
    GPtrArray *fields;  /* ends with NULL */
    GArray *field_columns;
    size_t *positions; /* by column: where its value is */
    const Slice *values;
    char *non_number;
};

typedef struct {
    sqlite3_vtab base;
    const Predicate *predicate;
} RecordTable;

typedef struct {
    sqlite3_vtab_cursor base;
    bool has_ended;
} RecordCursor;

static int record_connect(sqlite3 *db, void *data, G_GNUC_UNUSED int count,
                          G_GNUC_UNUSED const char *const *arguments, sqlite3_vtab **table,
                          G_GNUC_UNUSED char **message)
{
    const Predicate *predicate = data;
    int status = engine_declare(db, (const char *const *)predicate->columns->pdata, predicate->key, false);
    if (status == SQLITE_OK)
        *table = g_memdup2(&(RecordTable){.predicate = predicate}, sizeof(RecordTable));
    return status;
}

static int record_disconnect(sqlite3_vtab *table)
{
    g_free(table);
    return SQLITE_OK;
}

/* Any plan for a part of an OR would cost as much, so SQLite reads the record once. */
static int record_plan(G_GNUC_UNUSED sqlite3_vtab *table, sqlite3_index_info *info)
{
    info->estimatedCost = 1;
    info->estimatedRows = 1;
    return SQLITE_OK;
}

static int record_open(G_GNUC_UNUSED sqlite3_vtab *table, sqlite3_vtab_cursor **cursor)
{
    *cursor = (sqlite3_vtab_cursor *)g_new0(RecordCursor, 1);
    return SQLITE_OK;
}

static int record_close(sqlite3_vtab_cursor *cursor)
{
    g_free(cursor);
    return SQLITE_OK;
}

static int record_start(sqlite3_vtab_cursor *cursor, G_GNUC_UNUSED int plan, G_GNUC_UNUSED const char *text,
                        G_GNUC_UNUSED int count, G_GNUC_UNUSED sqlite3_value **arguments)
{
    ((RecordCursor *)cursor)->has_ended = false;
    return SQLITE_OK;
}

static int record_next(sqlite3_vtab_cursor *cursor)
{
    ((RecordCursor *)cursor)->has_ended = true;
    return SQLITE_OK;
}

static int record_has_ended(sqlite3_vtab_cursor *cursor)
{
    return ((RecordCursor *)cursor)->has_ended;
}

static int record_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column)
{
    const Predicate *predicate = ((RecordTable *)cursor->pVtab)->predicate;
    (column == predicate->key ? engine_give_text
                              : engine_give_cell)(context, predicate->values[predicate->positions[column]]);
    return SQLITE_OK;
}

static int record_number(G_GNUC_UNUSED sqlite3_vtab_cursor *cursor, sqlite3_int64 *number)
{
    *number = 1;
    return SQLITE_OK;
}

static const sqlite3_module record_module = {
    .xConnect = record_connect,
    .xDisconnect = record_disconnect,
    .xBestIndex = record_plan,
    .xOpen = record_open,
    .xClose = record_close,
    .xFilter = record_start,
    .xNext = record_next,
    .xEof = record_has_ended,
    .xColumn = record_column,
    .xRowid = record_number,
};

#define RECORD "the record"

static gboolean is_same_name(const void *a, const void *b)
{
    return g_ascii_strcasecmp(a, b) == 0;
}

static int note_read(void *data, int action, const char *table, const char *name, const char *database,
                     const char *view)
{
    Predicate *predicate = data;
    unsigned column;
    if (action == SQLITE_READ && g_str_equal(table, RECORD) &&
        g_ptr_array_find_with_equal_func(predicate->columns, name, g_str_equal, &column) &&
        !g_ptr_array_find_with_equal_func(predicate->fields, name, g_str_equal, NULL)) {
        predicate->positions[column] = predicate->fields->len;
        g_ptr_array_add(predicate->fields, g_strdup(name));
        g_array_append_val(predicate->field_columns, column);
    }
    return engine_authorize(NULL, action, table, name, database, view);
}

static void call_if_number(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **arguments)
{
    enum { KEPT_BYTES = 40 };
    Predicate *predicate = sqlite3_user_data(context);
    int type = sqlite3_value_numeric_type(arguments[0]);
    if (type != SQLITE_TEXT && type != SQLITE_BLOB)
        sqlite3_result_value(context, arguments[0]);
    else if (!predicate->non_number)
        predicate->non_number = g_strndup((const char *)sqlite3_value_text(arguments[0]), KEPT_BYTES);
}

static bool choose_columns(Predicate *predicate, bool has_key, GError **error)
{
    int most = sqlite3_limit(predicate->db, SQLITE_LIMIT_COLUMN, -1);
    if (g_hash_table_size(predicate->words) >= (unsigned)most)
        return error_set(error, EINVAL, "a condition may have at most %d different words", most - 1);
    g_ptr_array_add(predicate->columns, has_key ? "key" : "no field"); /* a table needs a column */
    predicate->key = has_key ? 0 : -1;
    GHashTableIter each;
    g_hash_table_iter_init(&each, predicate->words);
    for (void *word; g_hash_table_iter_next(&each, &word, NULL);)
        if (!g_ptr_array_find_with_equal_func(predicate->columns, word, is_same_name, NULL))
            g_ptr_array_add(predicate->columns, word);
    predicate->positions = g_new0(size_t, predicate->columns->len);
    return true;
}

/* Only one expression is valid both bare and in parentheses. */
static bool compile(Predicate *predicate, const char *condition, GError **error)
{
    sqlite3 *db = predicate->db;
    if (sqlite3_create_module(db, RECORD, &record_module, predicate) ||
        sqlite3_create_function(db, IF_NUMBER, 1, SQLITE_UTF8, predicate, call_if_number, NULL, NULL) ||
        sqlite3_set_authorizer(db, note_read, predicate))
        return engine_fail(db, error);
    g_autofree char *bare = g_strconcat("SELECT 1 FROM \"" RECORD "\" WHERE ", condition, NULL);
    g_autofree char *enclosed = g_strconcat("SELECT 1 FROM \"" RECORD "\" WHERE (", condition, "\n)", NULL);
    g_autoptr(sqlite3_stmt) trial = engine_prepare(db, bare, error);
    return trial && (predicate->statement = engine_prepare(db, enclosed, error));
}

static Predicate *create(const char *condition, bool has_key, GError **error)
{
    g_autoptr(Predicate) predicate = g_new(Predicate, 1);
    *predicate = (Predicate){.words = dialect_words_new(),
                             .columns = g_ptr_array_new_null_terminated(1, NULL, true),
                             .fields = g_ptr_array_new_null_terminated(1, g_free, true),
                             .field_columns = g_array_new(false, false, sizeof(unsigned))};
    g_autofree char *translated = dialect_translate_condition(condition, predicate->words);
    if ((predicate->db = engine_open(error)) && choose_columns(predicate, has_key, error) &&
        compile(predicate, translated, error))
        return g_steal_pointer(&predicate);
    g_prefix_error(error, "in the condition: ");
    return NULL;
}

Predicate *predicate_new(const char *condition, GError **error)
{
    return create(condition, false, error);
}

Predicate *predicate_new_for_rows(const char *condition, GError **error)
{
    return create(condition, true, error);
}

void predicate_free(Predicate *predicate)
{
    sqlite3_finalize(predicate->statement);
    sqlite3_close_v2(predicate->db);
    g_ptr_array_unref(predicate->columns);
    g_hash_table_unref(predicate->words);
    g_ptr_array_unref(predicate->fields);
    g_array_unref(predicate->field_columns);
    g_free(predicate->positions);
    g_free(predicate->non_number);
    g_free(predicate);
}

const char *const *predicate_fields(const Predicate *predicate)
{
    return (const char *const *)predicate->fields->pdata;
}

bool predicate_bind(Predicate *predicate, const char *const *names, GError **error)
{
    g_auto(GStrv) distinct = dialect_distinguish(names, predicate->words);
    for (size_t i = 0; i < predicate->fields->len; i++) {
        unsigned column = g_array_index(predicate->field_columns, unsigned, i);
        const char *word = predicate->columns->pdata[column];
        size_t position = 0;
        while (distinct[position] && !is_same_name(distinct[position], word))
            position++;
        if (!distinct[position]) {
            g_autofree char *advice = dialect_advise(word, (const char *const *)distinct);
            return error_set(
                error, EINVAL, "in the condition: no such column: %s%s%s", word, advice,
                strchr(word, ':') || g_str_has_suffix(advice, "?") ? "" : "; text goes in single quotes");
        }
        predicate->positions[column] = position;
        g_free(predicate->fields->pdata[i]);
        predicate->fields->pdata[i] = g_strdup(names[position]);
    }
    return true;
}

bool predicate_test(Predicate *predicate, const Slice *values, bool *holds, GError **error)
{
    predicate->values = values;
    int status = sqlite3_step(predicate->statement);
    *holds = status == SQLITE_ROW;
    bool is_decided = *holds || status == SQLITE_DONE || engine_fail(predicate->db, error);
    sqlite3_reset(predicate->statement);
    return is_decided;
}

const char *predicate_first_non_number(const Predicate *predicate)
{
    return predicate->non_number;
}
