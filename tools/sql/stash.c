#include "tools/sql/stash.h"

struct Stash {
    sqlite3 *db;
    sqlite3_stmt *add, *all, *matching;
    sqlite3_stmt *reading; /* one of the last two */
};

Stash *stash_new(GError **error)
{
    g_autoptr(Stash) stash = g_new0(Stash, 1);
    /* With no name, SQLite makes a file only once its cache is full, and removes it at once. */
    if (sqlite3_open_v2("", &stash->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ||
        sqlite3_exec(stash->db,
                     "PRAGMA journal_mode = OFF; PRAGMA cache_size = -32768; BEGIN;"
                     "CREATE TABLE stash(row BLOB, probe NUMERIC);"
                     "CREATE INDEX probes ON stash(probe) WHERE probe NOT NULL",
                     NULL, NULL, NULL) ||
        sqlite3_prepare_v2(stash->db, "INSERT INTO stash VALUES (?, ?)", -1, &stash->add, NULL) ||
        sqlite3_prepare_v2(stash->db, "SELECT row FROM stash ORDER BY rowid", -1, &stash->all, NULL) ||
        sqlite3_prepare_v2(stash->db, "SELECT row FROM stash WHERE probe = ? ORDER BY rowid", -1,
                           &stash->matching, NULL)) {
        engine_fail(stash->db, error);
        return NULL;
    }
    return g_steal_pointer(&stash);
}

void stash_free(Stash *stash)
{
    sqlite3_finalize(stash->add);
    sqlite3_finalize(stash->all);
    sqlite3_finalize(stash->matching);
    sqlite3_close_v2(stash->db);
    g_free(stash);
}

bool stash_add(Stash *stash, Slice row, Slice probe, bool is_key, GError **error)
{
    sqlite3_reset(stash->reading);
    bool has_failed =
        sqlite3_bind_blob64(stash->add, 1, row.data, row.size, SQLITE_STATIC) ||
        (is_key ? sqlite3_bind_text(stash->add, 2, (const char *)probe.data, (int)probe.size, SQLITE_STATIC)
                : engine_bind_cell(stash->add, 2, probe)) ||
        sqlite3_step(stash->add) != SQLITE_DONE || sqlite3_reset(stash->add);
    return !has_failed || engine_fail(stash->db, error);
}

bool stash_find(Stash *stash, sqlite3_value *value, GError **error)
{
    sqlite3_reset(stash->reading);
    stash->reading = value ? stash->matching : stash->all;
    return !value || sqlite3_bind_value(stash->matching, 1, value) == SQLITE_OK ||
           engine_fail(stash->db, error);
}

bool stash_next(Stash *stash, Slice *row, GError **error)
{
    int status = sqlite3_step(stash->reading);
    *row = status == SQLITE_ROW ? engine_column(stash->reading, 0).bytes : (Slice){0};
    return status == SQLITE_ROW || status == SQLITE_DONE || engine_fail(stash->db, error);
}
