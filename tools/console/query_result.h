/* A query's result as the text of a reply: a page of JSON, or a whole CSV file. */
#pragma once

#include "tools/console/query_process.h"

/* Runs the query in this process. The caller frees the text.
 * Errors: those of sql_run(); EFBIG past QUERY_RESULT_BYTES_MAX. */
GString *query_result(Client *client, const SqlQuestion *question, GError **error);
