/* The XXH3 that upload leaves on a row, as an extended attribute. It names the size and the modification time
 * that it is for, so it lapses when the row is edited. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#define CHECKSUM_ATTRIBUTE "user.regionfs.xxh3"

bool checksum_set(int fd, const struct stat *status, uint64_t hash, GError **error);

/* False if the file has none that is in force. */
bool checksum_get(int fd, const struct stat *status, uint64_t *hash);
