#include "tools/sql/engine.h"

#include "base/error.h"
#include "base/key.h"
#include "base/limits.h"
#include "base/size.h"
#include "tools/sql/dialect.h"

#include <string.h>

#define VALUE_BYTES_MAX (256 * MIB)
#define HEAP_BYTES_MAX (2 * GIB) /* for the process; sorting and grouping go to temporary files instead */

/* As key_compare(), for text with no NUL at its end. */
static int compare_keys(G_GNUC_UNUSED void *data, int a_size, const void *a, int b_size, const void *b)
{
    const uint8_t *first = a, *second = b;
    for (int i = 0; i < MIN(a_size, b_size); i++)
        if (first[i] != second[i])
            return (first[i] == '/' ? -1 : first[i]) - (second[i] == '/' ? -1 : second[i]);
    return a_size - b_size;
}

static int compare_cells(G_GNUC_UNUSED void *data, int a_size, const void *a, int b_size, const void *b)
{
    int order = a_size && b_size ? memcmp(a, b, MIN(a_size, b_size)) : 0;
    return order ? order : a_size - b_size;
}

static void call_depth(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **arguments)
{
    const char *key = (const char *)sqlite3_value_text(arguments[0]);
    if (key)
        sqlite3_result_int64(context, key_depth(key));
}

static void call_ancestor(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **arguments)
{
    const char *key = (const char *)sqlite3_value_text(arguments[0]);
    int64_t depth = sqlite3_value_int64(arguments[1]);
    if (key && depth > 0 && depth <= key_depth(key))
        sqlite3_result_text(context, key_ancestor(key, depth), -1, g_free);
}

static void call_regexp(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **arguments)
{
    const char *pattern = (const char *)sqlite3_value_text(arguments[0]);
    const char *subject = (const char *)sqlite3_value_text(arguments[1]);
    if (!pattern || !subject)
        return;
    g_autoptr(GError) error = NULL;
    g_autofree char *valid = g_utf8_make_valid(subject, sqlite3_value_bytes(arguments[1]));
    GRegex *known = sqlite3_get_auxdata(context, 0);
    g_autofree char *valid_pattern = known ? NULL : g_utf8_make_valid(pattern, -1);
    GRegex *regex = known ? known : g_regex_new(valid_pattern, 0, 0, &error);
    sqlite3_result_int(context, regex && g_regex_match_full(regex, valid, -1, 0, 0, NULL, &error));
    if (error)
        sqlite3_result_error(context, error->message, -1);
    if (regex && !known)
        sqlite3_set_auxdata(context, 0, regex, (void (*)(void *))g_regex_unref);
}

int engine_authorize(G_GNUC_UNUSED void *data, int action, const char *first, const char *second,
                     G_GNUC_UNUSED const char *database, G_GNUC_UNUSED const char *view)
{
    static const char *const loaders[] = {"load_extension", "fts3_tokenizer", NULL};
    bool reads = action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_RECURSIVE ||
                 (action == SQLITE_FUNCTION && !g_strv_contains(loaders, second));
    /* Declaring a virtual table asks for these. engine_prepare() refuses any statement that would do them. */
    bool declares = action == SQLITE_CREATE_INDEX || ((action == SQLITE_INSERT || action == SQLITE_UPDATE) &&
                                                      g_str_equal(first, "sqlite_master"));
    return reads || declares ? SQLITE_OK : SQLITE_DENY;
}

sqlite3 *engine_open(GError **error)
{
    enum { PURE = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS };
    g_autoptr(sqlite3) db = NULL;
    if (!sqlite3_hard_heap_limit64(-1)) /* a server sets a lower one */
        sqlite3_hard_heap_limit64(HEAP_BYTES_MAX);
    /* Without DQS_DML, a mistyped "name" would silently be taken for text. */
    if (sqlite3_open_v2(":memory:", &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ||
        sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DML, 0, NULL) ||
        sqlite3_drop_modules(db, (const char *[]){"json_each", "json_tree", NULL}) ||
        sqlite3_create_collation(db, KEY_COLLATION, SQLITE_UTF8, NULL, compare_keys) ||
        sqlite3_create_collation(db, CELL_COLLATION, SQLITE_UTF8, NULL, compare_cells) ||
        sqlite3_create_function(db, "depth", 1, PURE, NULL, call_depth, NULL, NULL) ||
        sqlite3_create_function(db, "ancestor", 2, PURE, NULL, call_ancestor, NULL, NULL) ||
        sqlite3_create_function(db, "regexp", 2, PURE, NULL, call_regexp, NULL, NULL) ||
        sqlite3_set_authorizer(db, engine_authorize, NULL)) {
        engine_fail(db, error);
        return NULL;
    }
    sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_limit(db, SQLITE_LIMIT_LENGTH, VALUE_BYTES_MAX);
    return g_steal_pointer(&db);
}

static bool refuse_change(GError **error)
{
    return error_set(error, EINVAL, "only SELECT is allowed: SQL here changes nothing and opens no file");
}

bool engine_fail(sqlite3 *db, GError **error)
{
    int status = sqlite3_errcode(db);
    if (status == SQLITE_AUTH)
        return refuse_change(error);
    if (status == SQLITE_NOMEM) {
        g_autofree char *limit = size_text(sqlite3_hard_heap_limit64(-1));
        return error_set(error, ENOMEM, "the query needs more than %s of memory", limit);
    }
    if (status == SQLITE_FULL || status == SQLITE_IOERR || status == SQLITE_CANTOPEN)
        return error_set(error, status == SQLITE_FULL ? ENOSPC : EIO,
                         "cannot use a temporary file (%s); set TMPDIR to a directory with room",
                         sqlite3_errmsg(db));
    g_autofree char *message = dialect_restore(sqlite3_errmsg(db));
    return error_set(error, EINVAL, "%s", message);
}

sqlite3_stmt *engine_prepare(sqlite3 *db, const char *sql, GError **error)
{
    g_autoptr(sqlite3_stmt) statement = NULL;
    g_autoptr(sqlite3_stmt) second = NULL;
    const char *rest;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, &rest))
        engine_fail(db, error);
    else if (!statement)
        error_set(error, EINVAL, "the query is empty");
    else if (!sqlite3_stmt_readonly(statement) || !sqlite3_column_count(statement))
        refuse_change(error);
    else if (sqlite3_prepare_v2(db, rest, -1, &second, NULL) || second)
        error_set(error, EINVAL, "there is more after the \";\"; give one statement at a time");
    else if (sqlite3_bind_parameter_count(statement))
        error_set(error, EINVAL, "\"%s\" is a parameter, and has no value; a column is FAMILY:QUALIFIER",
                  sqlite3_bind_parameter_name(statement, 1) ?: "?");
    else
        return g_steal_pointer(&statement);
    return NULL;
}

/* NUMERIC makes 007 and '7' compare as the number 7. */
int engine_declare(sqlite3 *db, const char *const *names, int key, bool is_primary)
{
    sqlite3_str *text = sqlite3_str_new(db);
    sqlite3_str_appendall(text, "CREATE TABLE x(");
    for (int i = 0; names[i]; i++)
        sqlite3_str_appendf(text, "%s\"%w\" %s%s", i ? ", " : "", names[i],
                            i == key ? "TEXT COLLATE " KEY_COLLATION : "NUMERIC COLLATE " CELL_COLLATION,
                            i == key && is_primary ? " PRIMARY KEY" : "");
    sqlite3_str_appendall(text, is_primary ? ") WITHOUT ROWID" : ")");
    char *declaration = sqlite3_str_finish(text);
    int status = declaration ? sqlite3_declare_vtab(db, declaration) : SQLITE_NOMEM;
    sqlite3_free(declaration);
    return status;
}

void engine_give_text(sqlite3_context *context, Slice text)
{
    sqlite3_result_text64(context, (const char *)text.data, text.size, SQLITE_TRANSIENT, SQLITE_UTF8);
}

void engine_give_cell(sqlite3_context *context, Slice cell)
{
    SqlValue value = sql_value_of_cell(cell);
    if (value.type == SQL_INTEGER)
        sqlite3_result_int64(context, value.integer);
    else if (value.type == SQL_REAL)
        sqlite3_result_double(context, value.real);
    else if (value.type == SQL_TEXT)
        engine_give_text(context, value.bytes);
    else if (value.type == SQL_BLOB)
        sqlite3_result_blob64(context, cell.data, cell.size, SQLITE_TRANSIENT);
}

int engine_bind_cell(sqlite3_stmt *statement, int parameter, Slice cell)
{
    SqlValue value = sql_value_of_cell(cell);
    switch (value.type) {
    case SQL_INTEGER:
        return sqlite3_bind_int64(statement, parameter, value.integer);
    case SQL_REAL:
        return sqlite3_bind_double(statement, parameter, value.real);
    case SQL_TEXT:
        return sqlite3_bind_text64(statement, parameter, (const char *)value.bytes.data, value.bytes.size,
                                   SQLITE_TRANSIENT, SQLITE_UTF8);
    case SQL_BLOB:
        return sqlite3_bind_blob64(statement, parameter, cell.data, cell.size, SQLITE_TRANSIENT);
    default:
        return sqlite3_bind_null(statement, parameter);
    }
}

SqlValue engine_column(sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL)
        return (SqlValue){.type = SQL_NULL};
    if (type == SQLITE_INTEGER)
        return (SqlValue){.type = SQL_INTEGER, .integer = sqlite3_column_int64(statement, column)};
    if (type == SQLITE_FLOAT)
        return (SqlValue){.type = SQL_REAL, .real = sqlite3_column_double(statement, column)};
    const void *bytes = sqlite3_column_blob(statement, column);
    return (SqlValue){.type = type == SQLITE_TEXT ? SQL_TEXT : SQL_BLOB,
                      .bytes = slice_of(bytes ? bytes : "", sqlite3_column_bytes(statement, column))};
}
