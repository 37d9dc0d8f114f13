#include "tools/console/secrets.h"

#include <sodium.h>
#include <string.h>

static void start_sodium(void)
{
    if (sodium_init() < 0)
        g_error("cannot start libsodium");
}

/* Keyboards spell an accented letter in more than one way. NULL unless it is UTF-8. */
static char *normal_form(const char *password)
{
    return g_utf8_validate(password, -1, NULL) ? g_utf8_normalize(password, -1, G_NORMALIZE_NFKC) : NULL;
}

char *password_hash(const char *password, GError **error)
{
    start_sodium();
    g_autofree char *normal = normal_form(password);
    char hash[crypto_pwhash_STRBYTES];
    if (!normal)
        error_set(error, EINVAL, "the password is not UTF-8 text");
    else if (g_utf8_strlen(normal, -1) < PASSWORD_CHARACTERS_MIN || strlen(password) > PASSWORD_BYTES_MAX)
        error_set(error, EINVAL, "a password needs at least %d characters, and may have at most %d bytes",
                  PASSWORD_CHARACTERS_MIN, PASSWORD_BYTES_MAX);
    else if (crypto_pwhash_str_alg(hash, normal, strlen(normal), crypto_pwhash_OPSLIMIT_INTERACTIVE,
                                   crypto_pwhash_MEMLIMIT_INTERACTIVE, crypto_pwhash_ALG_ARGON2ID13) != 0)
        error_set(error, ENOMEM, "there is not enough memory to hash the password");
    else
        return g_strdup(hash);
    return NULL;
}

bool password_matches(const char *password, const char *hash)
{
    start_sodium();
    g_autofree char *normal = strlen(password) <= PASSWORD_BYTES_MAX ? normal_form(password) : NULL;
    if (normal && !hash)
        g_free(password_hash("a password that nobody has", NULL));
    return normal && hash && crypto_pwhash_str_verify(hash, normal, strlen(normal)) == 0;
}

static char *hex_of(const uint8_t *bytes, size_t size)
{
    return sodium_bin2hex(g_malloc(2 * size + 1), 2 * size + 1, bytes, size);
}

char *secret_new(void)
{
    start_sodium();
    uint8_t bytes[24];
    randombytes_buf(bytes, sizeof bytes);
    return hex_of(bytes, sizeof bytes);
}

char *secret_digest(const char *secret)
{
    start_sodium();
    uint8_t digest[crypto_generichash_BYTES];
    crypto_generichash(digest, sizeof digest, (const uint8_t *)secret, strlen(secret), NULL, 0);
    return hex_of(digest, sizeof digest);
}

bool secret_equal(const char *a, const char *b)
{
    return strlen(a) == strlen(b) && sodium_memcmp(a, b, strlen(a)) == 0;
}
