/* INI text with line numbers and values of several lines, neither of which GKeyFile has. Pure. */
#pragma once

#include "base/bytes.h"

typedef struct {
    unsigned line;
    char *name;     /* of a setting, in lower case; or of a section, as written */
    GString *value; /* NULL for a section. Lines that are indented further than the name continue it. */
} IniItem;

/* Returns an array of IniItem, for the caller to unref. Errors: EINVAL, as "FILE:LINE: cause". */
GArray *ini_parse(Slice text, const char *file, GError **error);

/* A copy without white space at either end. The caller frees it. */
char *ini_trim(const char *text, size_t size);

/* Sets such an error, and returns false. */
bool ini_refuse(GError **error, const char *file, unsigned line, const char *format, ...) G_GNUC_PRINTF(4, 5);
