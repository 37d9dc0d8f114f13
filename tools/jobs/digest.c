#include "tools/jobs/digest.h"

#include "base/limits.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <sodium.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)

char *digest_of(ByteSource source, GError **error)
{
    g_autoptr(EVP_MD_CTX) context = EVP_MD_CTX_new();
    g_autofree char *block = g_malloc(MIB);
    bool works = context && EVP_DigestInit(context, EVP_sha256());
    for (ssize_t count = 1; works && count; works = EVP_DigestUpdate(context, block, count))
        if ((count = source.read(source.data, block, MIB, error)) < 0)
            return NULL;
    uint8_t digest[SHA256_DIGEST_LENGTH];
    if (!works || !EVP_DigestFinal(context, digest, NULL)) {
        error_set(error, EIO, "OpenSSL cannot compute SHA-256");
        return NULL;
    }
    size_t size = 2 * sizeof digest + 1;
    return sodium_bin2hex(g_malloc(size), size, digest, sizeof digest);
}
