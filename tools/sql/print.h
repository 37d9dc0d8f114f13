/* A query's result on standard output. */
#pragma once

#include "tools/sql/query.h"

typedef enum { PRINT_TABLE, PRINT_CSV, PRINT_JSON_LINES, PRINT_JSON } PrintFormat;

/* Errors: those of sql_run(), and of writing. Some rows may have been printed before an error. */
bool sql_print(Client *client, const char *sql, double seconds, PrintFormat format, GError **error);
