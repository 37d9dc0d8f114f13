/* Changing a row's bytes and attributes. See table/row.h for references and their errors. */
#pragma once

#include "table/row.h"

typedef struct {
    uint64_t offset;
    Slice bytes;
} Write;

/* Applies writes that do not overlap, a few MiB at most, and sets the modification time. `use_reserve` is for
 * writes that their caller has already been told succeeded.
 * Errors: EFBIG past FILE_BYTES_MAX. */
bool row_write(Tables *tables, const RowRef *ref, const Write *writes, size_t count, struct timespec mtime,
               bool use_reserve, GError **error);

/* Writes at the end of the file, wherever other mounts have moved that to. */
bool row_append(Tables *tables, const RowRef *ref, Slice bytes, GError **error);

/* A cut of over a GiB of data goes in steps from the end, so a crash may leave a size in between. */
bool row_truncate(Tables *tables, const RowRef *ref, uint64_t size, GError **error);

/* Makes a range a hole, and keeps the size. */
bool row_punch(Tables *tables, const RowRef *ref, uint64_t offset, uint64_t length, GError **error);

/* Copies a range by sharing its stored bytes. Returns the count, which may be short, or -1.
 * Errors: EXDEV between tables, between the regions of a cluster, and from a loaded cell. */
ssize_t row_clone(Tables *tables, const RowRef *from, uint64_t from_offset, const RowRef *to,
                  uint64_t to_offset, size_t length, GError **error);

enum { SET_MODE = 1, SET_UID = 2, SET_GID = 4, SET_ATIME = 8, SET_MTIME = 16 };

/* Copies the chosen `fields` from `values`. Returns the new entry, for the caller to free. */
Entry *row_set_attributes(Tables *tables, const RowRef *ref, unsigned fields, const Entry *values,
                          GError **error);

/* The same for an entry in memory. */
void entry_set_attributes(Entry *entry, unsigned fields, const Entry *values);
