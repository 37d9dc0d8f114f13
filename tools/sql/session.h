/* What the virtual tables of one query share. */
#pragma once

#include "tools/client.h"
#include "tools/sql/engine.h"

typedef struct {
    Client *client;
    gint64 deadline;    /* on g_get_monotonic_time()'s clock, or 0 */
    GHashTable *words;  /* of the query */
    GPtrArray *columns; /* the names in the tables that it has opened, for advice; ends with NULL */
    GError *failure;    /* SQLite carries no errno, so a table leaves its first error here */
} SqlSession;

/* Returns SQLite's status, after taking over `*cause` if it is set. */
static inline int session_status(SqlSession *session, GError **cause)
{
    if (!*cause)
        return SQLITE_OK;
    if (!session->failure)
        session->failure = g_steal_pointer(cause);
    return SQLITE_ERROR;
}

/* Each makes a virtual table known, and returns SQLite's status. `session` must outlive `db`. */
int relation_register(sqlite3 *db, SqlSession *session, const char *table, const char *name);
int search_register(sqlite3 *db, SqlSession *session);
