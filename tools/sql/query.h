/* Running one SELECT over the tables of a mount. SQLite runs in this process, and sees only the cells that
 * the daemon lets the client's user read. It opens no file that a query names, and changes nothing.
 * Queries on different clients may run side by side. */
#pragma once

#include "tools/client.h"
#include "tools/sql/value.h"

/* Arguments are borrowed until the callback returns. Returning false ends the query with that error; to stop
 * after some rows, give ECANCELED. */
typedef struct {
    /* Called once, before any row. `names` ends with NULL. */
    bool (*columns)(const char *const *names, void *data, GError **error);
    bool (*row)(const SqlValue *values, size_t count, void *data, GError **error);
    void *data;
} SqlReceiver;

/* `seconds` limits the time, or is 0. No call is under way on `client` while a callback runs or after this
 * returns, so it stays usable, even after an error other than EPIPE.
 * Errors: EINVAL for anything but one valid SELECT; ETIMEDOUT; EFBIG for a cell past SQL_CELL_BYTES_MAX;
 * those of client_call() and of the callbacks. */
bool sql_run(Client *client, const char *sql, double seconds, const SqlReceiver *receiver, GError **error);
