/* The limits of tables and rows. docs/limits.md states them for users. */
#pragma once

#include <stdint.h>

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define DISK_BLOCK_BYTES (4 * KIB)

#define NAME_BYTES_MAX 255
#define KEY_BYTES_MAX 16384
#define FILE_BYTES_MAX ((uint64_t)INT64_MAX >> 10)
#define SYMLINK_BYTES_MAX 4095
#define LINKS_MAX 65000
#define XATTR_BYTES_MAX (256 * KIB) /* all names and values of one file */
#define COLUMNS_MAX 10000           /* in one table */
#define RENAME_ROWS_MAX 4000000     /* below a directory; past it rename gives EXDEV, and mv copies */
#define PRE_SPLIT_KEYS_MAX 100000
#define REGION_BYTES_MIN (4 * KIB)
#define REGION_BYTES_DEFAULT (256 * MIB)
#define CACHE_BYTES_MIN (8 * MIB)
