/* Where a record lives in a table. Its key alone decides which region holds it. */
#pragma once

#include "base/bytes.h"

typedef enum {
    SPACE_ENTRY = 'e',   /* column, key: an Entry */
    SPACE_SHEET = 'h',   /* column, last key: many entries; only region/ and a cluster's nodes see these */
    SPACE_SHARED = 's',  /* home, ino: the Entry of a row with several names or none */
    SPACE_XATTRS = 'x',  /* home, ino */
    SPACE_BODY = 'b',    /* home, ino: reached by offset, never by get or scan */
    SPACE_ORPHAN = 'o',  /* home, ino: a row with no name, kept until the mount that uses it ends */
    SPACE_INTENT = 'i',  /* any key, a unique number: a change to several regions, under way */
    SPACE_MARK = 'm',    /* column, key: the row awaits indexing */
    SPACE_NOTE = 'n',    /* the registry's own records; it gives column and number their meaning */
    SPACE_LOCK = 'l',    /* home, ino: the locks on a file of a cluster */
    SPACE_WHERE = 'w',   /* home, ino: where a renamed row of a cluster went; see table/lineage.h */
    SPACE_RECEIPT = 'q', /* any key, a client's lane: the last batch that a cluster applied from it */
} Space;

/* The first byte of every stored key that belongs to a region. */
#define ALL_SPACES "behilmnoqswx"

/* Records sort by space, column, key and number. Unused parts are 0. Keys and numbers are never
 * encrypted, so no text of a file belongs in them. */
typedef struct {
    Space space;
    uint32_t column;
    const char *key;
    uint64_t number;
} Address;

/* One result of a scan. It owns its parts. */
typedef struct {
    char *key;
    uint64_t number;
    GBytes *value;
} Found;

void found_free(Found *found);

typedef struct {
    Address from;     /* inclusive; the scan stays in its space and column */
    const char *stop; /* exclusive, and open if empty */
    unsigned depth;   /* if not 0, skip keys with more components than this */
    size_t limit;     /* the most records to return */
} Scan;

/* The store's key for an address. The caller frees it. */
GByteArray *address_encode(uint32_t table, const Address *address);

/* A store key that sorts before every record at `address`'s key or later, whatever its number.
 * With `is_stop`, an empty key gives the bound after the whole column. */
GByteArray *address_bound(uint32_t table, const Address *address, bool is_stop);

/* Reads a store key. The caller frees the returned row key, which `address` borrows.
 * Bytes after the address (a body's chunk number) are ignored. Errors: EIO. */
char *address_decode(Slice stored, uint32_t *table, Address *address, GError **error);
