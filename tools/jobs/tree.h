/* Walking, removing and copying directory trees. Errors carry errno and name the file. */
#pragma once

#include "tools/jobs/stream.h"

#include <sys/stat.h>

/* `key` is the path below the root. Returning false ends the walk. */
typedef bool (*TreeVisitor)(const char *key, const struct stat *status, void *data, GError **error);

/* Visits all that is below `root`, a directory before what is in it, and follows no link. */
bool tree_walk(const char *root, TreeVisitor visit, void *data, GError **error);

/* Removes all that is below `root`, even in read-only directories, and follows no link. A missing root is
 * no failure. */
bool tree_empty(const char *root, GError **error);
bool tree_remove(const char *root, GError **error); /* and then the root */

/* Creates a file with these bytes, and the mode and times of `status`. */
bool tree_create_file(const char *path, ByteSource source, const struct stat *status, GError **error);

/* Copies what is below `from` into the directory `to`, with modes and times. `passing` is a directory that
 * will soon be gone, so a link that depends on it is replaced by what it leads to. Paths are free of links.
 * Errors: also EINVAL for a socket, pipe or device. */
bool tree_copy(const char *from, const char *to, const char *passing, GError **error);
