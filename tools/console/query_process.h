/* A SQL query, answered by a process of its own. SQLite looks at the clock only between its steps, and one
 * step, such as instr() on long texts, can take hours. Only killing it holds a query to its time.
 * Safe from any thread. */
#pragma once

#include "tools/console/request.h"

/* The option of `regionfs console` that makes it such a process. */
#define QUERY_PROCESS_OPTION "answer-query"

#define QUERY_MEMORY_BYTES_MAX (256 * MIB)
#define QUERY_RESULT_BYTES_MAX (32 * MIB)

/* All is borrowed. */
typedef struct {
    const char *sql;
    json_t *as; /* as in Client */
    int is_csv; /* the whole result; else `page` of it, as JSON */
    Page page;
    const char *next; /* the URL of the page after it */
} SqlQuestion;

/* Returns the body of the reply, for the caller to unref.
 * Errors: those of sql_run(); ETIMEDOUT after QUERY_SECONDS; EFBIG and ENOMEM past the limits above;
 *         ENOTCONN if the store is not mounted; EIO if the process fails. */
GBytes *query_process_ask(const char *mount, const SqlQuestion *question, GError **error);

/* The process's side. It talks on standard input, and returns its exit status. */
int query_process_main(const char *mount);
