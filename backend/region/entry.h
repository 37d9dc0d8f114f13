/* An entry: the attributes of a file or directory, stored at its key apart from its body. */
#pragma once

#include "base/bytes.h"

#include <time.h>

typedef struct {
    uint64_t ino;      /* never reused */
    uint64_t revision; /* rises with every change to the row, and to a directory's list of names */
    uint32_t mode, uid, gid, links;
    uint64_t rdev;
    uint64_t size;
    uint64_t holes; /* bytes of `size` that were never written */
    struct timespec atime, mtime, ctime;
    bool shared;     /* the attributes live in the record at (home, ino), and each name holds a stub */
    bool has_xattrs; /* saves a look-up where there are none */
    bool watched;    /* shared, and one of its names was of interest to the registry: see table/mark.h */
    bool moved;      /* it has a record in SPACE_WHERE */
    char *home;      /* the key whose region holds the body, the xattrs and the shared record */
    char *target;    /* of a symbolic link, else NULL */
    GBytes *content; /* of a loaded cell, which has no body until it is written to; else NULL */
} Entry;

Entry *entry_copy(const Entry *entry);
void entry_free(Entry *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Entry, entry_free)

/* `key` is where the record is stored; a home equal to it takes no space. The caller frees the result. */
GBytes *entry_encode(const Entry *entry, const char *key);

/* Errors: EIO for a damaged record, ENOTSUP for a newer one. The caller frees the result. */
Entry *entry_decode(Slice record, const char *key, GError **error);
