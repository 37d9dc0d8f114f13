/* The audit log: JSON Lines in the vault, a file for each day. Safe from any thread and process. */
#pragma once

#include "base/error.h"
#include "base/json.h"

typedef struct {
    const char *user;
    const char *from;   /* an address, or "command line" */
    const char *action; /* such as "search" */
    const char *detail; /* the query, path or name that it was about */
    unsigned status;    /* as in HTTP */
} AuditEvent;

/* Returns once the line would survive a kill. If the store cannot take it, being full or read-only, it goes
 * to standard error with the cause, and the result is false. */
bool audit_record(const char *mount, const AuditEvent *event);

/* Up to `limit` events in a new array, newest first, from those before the cursor `before` ("" for all).
 * `*next` gets a cursor for the caller to free, or NULL at the end. Errors: EINVAL for a bad cursor. */
json_t *audit_read(const char *mount, const char *before, size_t limit, char **next, GError **error);
