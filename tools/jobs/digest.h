#pragma once

#include "tools/jobs/stream.h"

/* The SHA-256 of all that `source` gives, in hex, for the caller to free. Errors: the source's. */
char *digest_of(ByteSource source, GError **error);
