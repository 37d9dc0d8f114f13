/* Copying one file so that its name shows either nothing new or all of it. Errors carry errno, and leave it
 * to the caller to name the file. Safe from any thread. */
#pragma once

#include "base/io.h"
#include "base/lock.h"
#include "fs/handlers/sql.h"

#include <sys/stat.h>

/* What the name of a copy ends with until it is whole: this, or UNFINISHED_UPLOAD. */
#define UNFINISHED_RETRIEVAL ".regionfs-retrieve~"

/* Returns an O_PATH descriptor of the directory that holds `key` below `root`, or -1. It follows no link.
 * With `create`, it makes those that are missing. Errors: ENOENT; ENOTDIR, naming the file or link. */
int open_parent_beneath(int root, const char *key, bool create, GError **error);

/* The same with `create`, but a new directory is no more open to others than its like below `model`. */
int make_parent_like(int root, const char *key, int model, GError **error);

/* Opens a regular file for reading and fills `status`, or returns -1. `flags` are added to open()'s. */
int open_regular(int directory, const char *path, int flags, struct stat *status, GError **error);

/* The XXH3 of a whole file. */
bool file_hash(int fd, uint64_t *hash, GError **error);

/* Whether the file `name` can be read, and has this size and hash. */
bool file_matches(int directory, const char *name, uint64_t size, uint64_t hash);

/* A copy under way. Clearing one that was not published removes it. */
typedef struct {
    int directory; /* borrowed, like `name` */
    const char *name;
    char *unfinished;
    int fd;
    uint64_t size;    /* what it held before copy_fill() */
    uint64_t hash;    /* of the source, after copy_fill() */
    uint64_t written; /* by copy_fill() */
    mode_t lent;      /* the permissions that its owner has only until it is published */
    /* The caller may set this, for copies to take turns at writing long runs. Blocks that reach one disk
     * interleaved stay so, and reading one file then reads ahead into the others. */
    Mutex *turn;
} Copy;

/* Takes over what an interrupted copy left, or waits for one that is still running. */
bool copy_open(Copy *copy, int directory, const char *name, const char *suffix, mode_t mode, GError **error);

/* Starts an empty copy with the stored bytes of a file that is probably the same, as far as that works. */
void copy_share(Copy *copy, int twin);

/* Makes the copy equal to `source`, writing only the blocks that differ, and gives it the same times.
 * Errors: EBUSY if the source is no longer as in `status`. */
bool copy_fill(Copy *copy, int source, const struct stat *status, GError **error);

/* Errors: EEXIST unless `replace`. */
bool copy_publish(Copy *copy, bool replace, GError **error);

void copy_clear(Copy *copy);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Copy, copy_clear)
