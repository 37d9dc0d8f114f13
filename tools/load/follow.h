/* Loading a log while it grows, and its successor each time that it is rotated. */
#pragma once

#include "tools/load/format.h"

/* Reads `path` from its start, and flushes the loader about once a second. Returns after stop_is_wanted(), or
 * at the end of a pipe; the caller flushes the rest. Errors: those of format_read() and loader_flush(). */
bool follow_file(Loader *loader, const Format *format, const char *path, GError **error);
