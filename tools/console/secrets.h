/* Passwords and tokens, by libsodium. Safe from any thread. The caller frees each string. */
#pragma once

#include "base/error.h"

enum { PASSWORD_CHARACTERS_MIN = 10, PASSWORD_BYTES_MAX = 1024 };

/* An Argon2id hash. It takes 64 MiB and about a tenth of a second. Errors: EINVAL past a limit; ENOMEM. */
char *password_hash(const char *password, GError **error);

/* With a NULL `hash` it fails, but takes as long, so that time does not tell which users exist. */
bool password_matches(const char *password, const char *hash);

/* 192 random bits, in hex. */
char *secret_new(void);

/* What is kept of a secret: its BLAKE2b hash, in hex. */
char *secret_digest(const char *secret);

/* Takes as long wherever they differ. */
bool secret_equal(const char *a, const char *b);
