/* Reading whole files of records, plain or gzipped. */
#pragma once

#include "tools/load/format.h"

#define STANDARD_INPUT "-"

/* "stdin" for STANDARD_INPUT, else the path. */
const char *file_name(const char *path);

/* Returns a descriptor for the caller to close, or -1. */
int file_open(const char *path, GError **error);

/* Reads `path` as the loader's current file. `*is_whole` is false, and the user has been told, if it breaks
 * off; the records before that are taken all the same. Errors: those of format_read(). */
bool file_read(Loader *loader, const Format *format, const char *path, bool *is_whole, GError **error);
