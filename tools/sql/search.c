/* search('QUERY'): the registry's matches as a table. */
#include "base/error.h"
#include "tools/sql/session.h"

#include <string.h>

enum { COLUMN_RANK, COLUMN_KEY, COLUMN_TITLE, COLUMN_SCORE, COLUMN_DATE, COLUMN_QUERY };
enum { USUAL_MATCHES = 100 };

typedef struct {
    const char *key, *title, *date;
    double score;
} Listed;

typedef struct {
    sqlite3_vtab base;
    SqlSession *session;
} SearchTable;

typedef struct {
    sqlite3_vtab_cursor base;
    char *query; /* whose matches these are */
    GArray *matches;
    GStringChunk *texts;
    size_t position;
} SearchCursor;

static int search_connect(sqlite3 *db, void *data, G_GNUC_UNUSED int count,
                          G_GNUC_UNUSED const char *const *arguments, sqlite3_vtab **table,
                          G_GNUC_UNUSED char **message)
{
    *table = data;
    return sqlite3_declare_vtab(db, "CREATE TABLE x(rank INTEGER, key TEXT COLLATE " KEY_COLLATION
                                    ", title TEXT, score REAL, date TEXT, query HIDDEN)");
}

static int search_disconnect(G_GNUC_UNUSED sqlite3_vtab *table)
{
    return SQLITE_OK;
}

static int search_plan(sqlite3_vtab *table, sqlite3_index_info *info)
{
    for (int i = 0; i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        if (constraint->iColumn != COLUMN_QUERY || constraint->op != SQLITE_INDEX_CONSTRAINT_EQ)
            continue;
        info->aConstraintUsage[i] = (struct sqlite3_index_constraint_usage){1, true};
        info->estimatedCost = USUAL_MATCHES;
        info->estimatedRows = USUAL_MATCHES;
        return constraint->usable ? SQLITE_OK : SQLITE_CONSTRAINT;
    }
    g_autoptr(GError) error = NULL;
    error_set(&error, EINVAL, "search takes a query, as in search('flood insurance')");
    return session_status(((SearchTable *)table)->session, &error);
}

static int search_open(G_GNUC_UNUSED sqlite3_vtab *table, sqlite3_vtab_cursor **opened)
{
    SearchCursor *cursor = g_new(SearchCursor, 1);
    *cursor = (SearchCursor){.matches = g_array_new(false, false, sizeof(Listed)),
                             .texts = g_string_chunk_new(4096)};
    *opened = &cursor->base;
    return SQLITE_OK;
}

static int search_close(sqlite3_vtab_cursor *base)
{
    SearchCursor *cursor = (SearchCursor *)base;
    g_free(cursor->query);
    g_array_unref(cursor->matches);
    g_string_chunk_free(cursor->texts);
    g_free(cursor);
    return SQLITE_OK;
}

static const char *keep_text(SearchCursor *cursor, const json_t *item, const char *name)
{
    const char *text = json_string_value(json_object_get(item, name));
    return text ? g_string_chunk_insert(cursor->texts, text) : NULL;
}

static bool add_match(const json_t *item, G_GNUC_UNUSED Slice blob, void *data, G_GNUC_UNUSED GError **error)
{
    SearchCursor *cursor = data;
    Listed match = {keep_text(cursor, item, "id"), keep_text(cursor, item, "title"),
                    keep_text(cursor, item, "date"), json_number_value(json_object_get(item, "score"))};
    g_array_append_val(cursor->matches, match);
    return true;
}

static int search_start(sqlite3_vtab_cursor *base, G_GNUC_UNUSED int plan, G_GNUC_UNUSED const char *text,
                        G_GNUC_UNUSED int count, sqlite3_value **arguments)
{
    SearchCursor *cursor = (SearchCursor *)base;
    SqlSession *session = ((SearchTable *)base->pVtab)->session;
    const char *query = (const char *)sqlite3_value_text(arguments[0]);
    cursor->position = 0;
    if (g_strcmp0(query, cursor->query) == 0)
        return SQLITE_OK;
    g_free(cursor->query);
    cursor->query = g_strdup(query);
    g_array_set_size(cursor->matches, 0);
    g_string_chunk_clear(cursor->texts);
    if (!query)
        return SQLITE_OK;
    /* A count over the first hundred would be silently wrong. SQL has its own LIMIT. */
    g_autofree char *whole = g_strconcat(strstr(query, "limit:") ? "" : "limit:all ", query, NULL);
    g_autoptr(json_t) request = json_pack("{s:o}", "query", json_exact(whole));
    g_autoptr(GError) error = NULL;
    json_decref(client_call(session->client, "search", request, (Slice){0}, add_match, cursor, &error));
    return session_status(session, &error);
}

static int search_next(sqlite3_vtab_cursor *base)
{
    ((SearchCursor *)base)->position++;
    return SQLITE_OK;
}

static int search_has_ended(sqlite3_vtab_cursor *base)
{
    const SearchCursor *cursor = (SearchCursor *)base;
    return cursor->position >= cursor->matches->len;
}

static int search_rank(sqlite3_vtab_cursor *base, sqlite3_int64 *rank)
{
    *rank = (sqlite3_int64)((SearchCursor *)base)->position + 1;
    return SQLITE_OK;
}

static int search_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
    const SearchCursor *cursor = (SearchCursor *)base;
    const Listed *match = &g_array_index(cursor->matches, Listed, cursor->position);
    const char *texts[] = {[COLUMN_KEY] = match->key,
                           [COLUMN_TITLE] = match->title,
                           [COLUMN_DATE] = match->date,
                           [COLUMN_QUERY] = cursor->query};
    if (column == COLUMN_RANK)
        sqlite3_result_int64(context, (sqlite3_int64)cursor->position + 1);
    else if (column == COLUMN_SCORE)
        sqlite3_result_double(context, match->score);
    else
        sqlite3_result_text(context, texts[column], -1, SQLITE_TRANSIENT);
    return SQLITE_OK;
}

static const sqlite3_module search_module = {
    .xConnect = search_connect,
    .xDisconnect = search_disconnect,
    .xBestIndex = search_plan,
    .xOpen = search_open,
    .xClose = search_close,
    .xFilter = search_start,
    .xNext = search_next,
    .xEof = search_has_ended,
    .xColumn = search_column,
    .xRowid = search_rank,
};

int search_register(sqlite3 *db, SqlSession *session)
{
    SearchTable *table = g_new(SearchTable, 1);
    *table = (SearchTable){.session = session};
    return sqlite3_create_module_v2(db, "search", &search_module, table, g_free);
}
