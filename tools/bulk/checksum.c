#include "tools/bulk/checksum.h"

#include "base/error.h"

#include <inttypes.h>
#include <string.h>
#include <sys/xattr.h>

enum { TEXT_BYTES_MAX = 80 };

static char *checksum_text(const struct stat *status, uint64_t hash)
{
    return g_strdup_printf("%016" PRIx64 " %jd %jd.%09ld", hash, (intmax_t)status->st_size,
                           (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
}

bool checksum_set(int fd, const struct stat *status, uint64_t hash, GError **error)
{
    g_autofree char *text = checksum_text(status, hash);
    return fsetxattr(fd, CHECKSUM_ATTRIBUTE, text, strlen(text), 0) == 0 ||
           error_set_errno(error, "cannot store its checksum");
}

bool checksum_get(int fd, const struct stat *status, uint64_t *hash)
{
    char stored[TEXT_BYTES_MAX + 1] = "";
    if (fgetxattr(fd, CHECKSUM_ATTRIBUTE, stored, TEXT_BYTES_MAX) < 0)
        return false;
    *hash = g_ascii_strtoull(stored, NULL, 16);
    g_autofree char *expected = checksum_text(status, *hash);
    return strcmp(stored, expected) == 0;
}
