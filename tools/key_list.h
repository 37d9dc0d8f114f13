#pragma once

#include <glib.h>

/* A key as people type it, without a leading "./" or "/" or a trailing "/". The caller frees it. */
char *key_tidy(const char *typed);

/* Reads a UTF-8 file of one row key a line, for the caller to free. It skips blank lines, lines that start
 * with "# ", spaces around a key and the quotes that a spreadsheet puts there. Each goes through key_tidy().
 * Errors name the file and the line; E2BIG past `most` keys. */
GPtrArray *key_list_read(const char *path, size_t most, GError **error);
