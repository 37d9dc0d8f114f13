#include "tools/sql/query.h"

#include "base/error.h"
#include "tools/sql/dialect.h"
#include "tools/sql/fetch.h"
#include "tools/sql/session.h"

#include <string.h>

enum { STEPS_BETWEEN_CLOCKS = 1000 };

static void session_clear(SqlSession *session)
{
    g_hash_table_unref(session->words);
    g_ptr_array_unref(session->columns);
    g_clear_error(&session->failure);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SqlSession, session_clear)

static int is_late(void *session)
{
    return g_get_monotonic_time() > ((const SqlSession *)session)->deadline;
}

/* Returns the names by which the query knows them. A table is opened only once the query names it. */
static GStrv register_tables(sqlite3 *db, SqlSession *session, GError **error)
{
    g_auto(GStrv) tables = fetch_names(session->client, NULL, error);
    if (!tables)
        return NULL;
    g_auto(GStrv) names = dialect_distinguish((const char *const *)tables, session->words);
    int status = search_register(db, session);
    for (size_t i = 0; status == SQLITE_OK && tables[i]; i++)
        status = relation_register(db, session, tables[i], names[i]);
    return status == SQLITE_OK || engine_fail(db, error) ? g_steal_pointer(&names) : NULL;
}

static void append_to_message(GError *error, const char *text)
{
    g_autofree char *bare = error->message;
    error->message = g_strconcat(bare, text, NULL);
}

static void add_advice(GError *error, const char *start, const char *const *names)
{
    if (!g_str_has_prefix(error->message, start))
        return;
    const char *name = error->message + strlen(start), *dot = strchr(name, '.');
    g_autofree char *advice = dialect_advise(dot ? dot + 1 : name, names);
    append_to_message(error, advice);
}

static sqlite3_stmt *prepare(sqlite3 *db, SqlSession *session, const char *sql, GError **error)
{
    g_autofree char *translated = dialect_translate(sql, session->words);
    g_auto(GStrv) tables = register_tables(db, session, error);
    sqlite3_stmt *statement = tables ? engine_prepare(db, translated, error) : NULL;
    if (tables && !statement) {
        add_advice(*error, "no such table: ", (const char *const *)tables);
        add_advice(*error, "no such column: ", (const char *const *)session->columns->pdata);
        if (g_str_has_prefix((*error)->message, "near \"-\""))
            append_to_message(*error, "; a name with a hyphen goes in double quotes");
    }
    return statement;
}

static bool deliver(sqlite3_stmt *statement, const SqlReceiver *receiver, GError **error)
{
    int count = sqlite3_column_count(statement), status;
    g_auto(GStrv) names = g_new0(char *, count + 1);
    for (int i = 0; i < count; i++)
        names[i] = dialect_restore(sqlite3_column_name(statement, i));
    if (!receiver->columns((const char *const *)names, receiver->data, error))
        return false;
    g_autofree SqlValue *values = g_new(SqlValue, count);
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        for (int i = 0; i < count; i++)
            values[i] = engine_column(statement, i);
        if (!receiver->row(values, count, receiver->data, error))
            return false;
    }
    if (status == SQLITE_INTERRUPT)
        return error_set(error, ETIMEDOUT, "the query has used up its time");
    return status == SQLITE_DONE || engine_fail(sqlite3_db_handle(statement), error);
}

static bool run(SqlSession *session, const char *sql, const SqlReceiver *receiver, GError **error)
{
    g_autoptr(sqlite3) db = engine_open(error);
    g_autoptr(sqlite3_stmt) statement = db ? prepare(db, session, sql, error) : NULL;
    if (statement && session->deadline)
        sqlite3_progress_handler(db, STEPS_BETWEEN_CLOCKS, is_late, session);
    return statement && deliver(statement, receiver, error);
}

bool sql_run(Client *client, const char *sql, double seconds, const SqlReceiver *receiver, GError **error)
{
    g_auto(SqlSession) session = {
        .client = client,
        .deadline =
            seconds > 0 ? g_get_monotonic_time() + (gint64)(MIN(seconds, G_MAXINT) * G_USEC_PER_SEC) : 0,
        .words = dialect_words_new(),
        .columns = g_ptr_array_new_null_terminated(1, g_free, true),
    };
    g_autoptr(GError) cause = NULL;
    return run(&session, sql, receiver, &cause) ||
           error_move(error, session.failure ? &session.failure : &cause);
}
