/* A table of the store as a virtual table. */
#include "base/error.h"
#include "tools/sql/dialect.h"
#include "tools/sql/session.h"
#include "tools/sql/walk.h"

typedef struct {
    sqlite3_vtab base;
    SqlSession *session;
    char *table;
    GStrv columns;
    GPtrArray *walks; /* one for each plan that SQLite was offered */
} Relation;

typedef struct {
    sqlite3_vtab_cursor base;
    Walk *walk;
} RelationCursor;

static void relation_free(void *data)
{
    Relation *relation = data;
    g_ptr_array_unref(relation->walks);
    g_strfreev(relation->columns);
    g_free(relation->table);
    g_free(relation);
}

/* `key` is always the key, so a family of that name is known as "key#". */
static GStrv visible_names(const Relation *relation)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "key");
    for (char **column = relation->columns; *column; column++) {
        g_autofree char *name = g_strconcat(*column, g_ascii_strcasecmp(*column, "key") ? "" : "#", NULL);
        g_strv_builder_add(builder, name);
    }
    g_auto(GStrv) names = g_strv_builder_end(builder);
    return dialect_distinguish((const char *const *)names, relation->session->words);
}

static bool declare(Relation *relation, sqlite3 *db, GError **error)
{
    if (!relation->columns &&
        !(relation->columns = fetch_names(relation->session->client, relation->table, error)))
        return false;
    unsigned most = sqlite3_limit(db, SQLITE_LIMIT_COLUMN, -1) - 1;
    if (g_strv_length(relation->columns) > most)
        return error_set(error, E2BIG,
                         "the table \"%s\" has more than %u columns, which is all that SQL takes",
                         relation->table, most);
    g_auto(GStrv) names = visible_names(relation);
    for (char **name = names; *name; name++)
        g_ptr_array_add(relation->session->columns, g_strdup(*name));
    return engine_declare(db, (const char *const *)names, KEY_COLUMN, true) == SQLITE_OK ||
           engine_fail(db, error);
}

static int relation_connect(sqlite3 *db, void *data, G_GNUC_UNUSED int count,
                            G_GNUC_UNUSED const char *const *arguments, sqlite3_vtab **table,
                            G_GNUC_UNUSED char **message)
{
    Relation *relation = data;
    g_autoptr(GError) error = NULL;
    if (declare(relation, db, &error))
        *table = &relation->base;
    return session_status(relation->session, &error);
}

static int relation_disconnect(G_GNUC_UNUSED sqlite3_vtab *table)
{
    return SQLITE_OK;
}

static gboolean is_word_of_outer_join(void *word, G_GNUC_UNUSED void *value, G_GNUC_UNUSED void *data)
{
    return !g_ascii_strcasecmp(word, "left") || !g_ascii_strcasecmp(word, "right") ||
           !g_ascii_strcasecmp(word, "full");
}

static int relation_plan(sqlite3_vtab *table, sqlite3_index_info *info)
{
    Relation *relation = (Relation *)table;
    Fetcher fetcher = {relation->session->client, relation->table, (const char *const *)relation->columns,
                       .deadline = relation->session->deadline};
    info->idxNum = (int)relation->walks->len;
    bool has_outer_join = g_hash_table_find(relation->session->words, is_word_of_outer_join, NULL);
    g_ptr_array_add(relation->walks, walk_new(plan_choose(info, has_outer_join), &fetcher));
    return SQLITE_OK;
}

static int relation_open(G_GNUC_UNUSED sqlite3_vtab *table, sqlite3_vtab_cursor **cursor)
{
    *cursor = (sqlite3_vtab_cursor *)g_new0(RelationCursor, 1);
    return SQLITE_OK;
}

static int relation_close(sqlite3_vtab_cursor *cursor)
{
    g_free(cursor);
    return SQLITE_OK;
}

static Relation *relation_of(const sqlite3_vtab_cursor *cursor)
{
    return (Relation *)cursor->pVtab;
}

static Walk *walk_of(const sqlite3_vtab_cursor *cursor)
{
    return ((const RelationCursor *)cursor)->walk;
}

static int relation_start(sqlite3_vtab_cursor *cursor, int plan, G_GNUC_UNUSED const char *text,
                          G_GNUC_UNUSED int count, sqlite3_value **arguments)
{
    g_autoptr(GError) error = NULL;
    ((RelationCursor *)cursor)->walk = relation_of(cursor)->walks->pdata[plan];
    walk_start(walk_of(cursor), arguments, &error);
    return session_status(relation_of(cursor)->session, &error);
}

static int relation_next(sqlite3_vtab_cursor *cursor)
{
    g_autoptr(GError) error = NULL;
    walk_next(walk_of(cursor), &error);
    return session_status(relation_of(cursor)->session, &error);
}

static int relation_has_ended(sqlite3_vtab_cursor *cursor)
{
    return walk_has_ended(walk_of(cursor));
}

static int relation_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column)
{
    g_autoptr(GError) error = NULL;
    walk_give(walk_of(cursor), column, context, &error);
    return session_status(relation_of(cursor)->session, &error);
}

static const sqlite3_module relation_module = {
    .xConnect = relation_connect,
    .xDisconnect = relation_disconnect,
    .xBestIndex = relation_plan,
    .xOpen = relation_open,
    .xClose = relation_close,
    .xFilter = relation_start,
    .xNext = relation_next,
    .xEof = relation_has_ended,
    .xColumn = relation_column,
};

int relation_register(sqlite3 *db, SqlSession *session, const char *table, const char *name)
{
    Relation *relation = g_new(Relation, 1);
    *relation = (Relation){.session = session,
                           .table = g_strdup(table),
                           .walks = g_ptr_array_new_with_free_func((GDestroyNotify)walk_free)};
    return sqlite3_create_module_v2(db, name, &relation_module, relation, relation_free);
}
