/* A sheet: many small files of one column in one record, in key order. It stands for their entries, which
 * have their content in them and nothing stored at their homes. Pure. docs/format.md gives the bytes. */
#pragma once

#include "base/bytes.h"
#include "base/limits.h"
#include "region/entry.h"
#include "region/service.h"
#include "region/split.h"

#include <time.h>

#define CELL_BYTES_MAX (4 * KIB) /* of a file that a sheet or an entry can hold */

/* Larger sheets compress better. Smaller ones make it cheaper to read or change one cell. */
enum { SHEET_CELLS = 512, SHEET_BYTES = 32 * KIB };

/* All that a cell has of an Entry's attributes. One time serves for the three. */
typedef struct {
    uint64_t ino, revision;
    uint32_t mode, uid, gid;
    struct timespec time;
} Stamp;

typedef struct {
    const char *key;
    size_t key_size;
    Slice value;
    Stamp stamp;
} SheetCell;

/* The entry that a cell stands for, encoded. The caller frees it. */
GBytes *sheet_cell_entry(const SheetCell *cell);

/* The reverse, borrowing from both. False unless a cell can stand for the entry. */
bool sheet_cell_of(const Entry *entry, const char *key, SheetCell *cell);

/* Starts zeroed. */
typedef struct {
    GString *cells;
    GString *first, *last; /* keys; they stay valid until the next cell is added to a finished sheet */
    Stamp stamp;
    uint64_t count, value_bytes;
    bool is_uncompressed;
} SheetWriter;

/* Keys must rise. A cell takes least room if its stamp is the one before with the next inode number. */
void sheet_add(SheetWriter *writer, const SheetCell *cell);

/* Whether the sheet has `times` the size that one should have. */
static inline bool sheet_is_full(const SheetWriter *writer, size_t times)
{
    return writer->count &&
           (writer->count >= times * SHEET_CELLS || writer->cells->len >= times * SHEET_BYTES);
}

/* Returns the record of one or more cells, for the caller to free, and starts the next sheet. */
GBytes *sheet_finish(SheetWriter *writer);

/* The mutation that stores the `record` which sheet_finish() has just given. It borrows from both. */
Mutation sheet_merge(const SheetWriter *writer, uint32_t column, GBytes *record);

void sheet_writer_clear(SheetWriter *writer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SheetWriter, sheet_writer_clear)

/* Starts zeroed, and can open one sheet after another. Errors: EIO for a damaged record, ENOTSUP for a newer
 * one. */
typedef struct {
    SheetCell cell; /* borrowed until the reader moves; its key is NULL past the end */
    uint64_t count; /* of the whole sheet */
    Reader in;
    uint64_t cells_left, bytes_left;
    GString *key;
    GBytes *bytes;
} SheetReader;

/* Stands on the first cell. `record` is referenced. */
bool sheet_open(SheetReader *reader, GBytes *record, GError **error);
bool sheet_next(SheetReader *reader, GError **error);

/* Moves forward to the first cell that is not before `key`. */
bool sheet_skip_to(SheetReader *reader, const char *key, GError **error);

void sheet_reader_clear(SheetReader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SheetReader, sheet_reader_clear)

/* What its cells add to their region's size. It reads none of them. */
bool sheet_size(Slice record, RegionSize *size, GError **error);
