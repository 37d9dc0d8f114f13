/* Who is logged in with a browser, and the limits on guessing passwords. It is all in memory.
 * Safe from any thread. */
#pragma once

#include "tools/console/accounts.h"

enum { SESSION_HOURS = 12, SESSIONS_PER_USER = 32 };
enum { GUESSES_PER_USER = 5, GUESSES_PER_ADDRESS = 30, GUESS_SECONDS = 60 }; /* the first, by address too */

typedef struct Sessions Sessions;

Sessions *sessions_new(const char *mount);
void sessions_free(Sessions *sessions);

/* The caller frees the account. Errors: ENOKEY for a wrong name or password; EUSERS after too many. */
Account *sessions_check_password(Sessions *sessions, const char *name, const char *password,
                                 const char *address, GError **error);

/* Returns the new session's secret, for the caller to free. */
char *sessions_begin(Sessions *sessions, const Account *account);
void sessions_end(Sessions *sessions, const char *secret);

/* The caller frees the account. A session ends with its time, its user or its password. Errors: ENOKEY. */
Account *sessions_find(Sessions *sessions, const char *secret, GError **error);

/* What a page must send with a change. Another site cannot learn it. The caller frees it. */
char *session_csrf_token(const char *secret);
