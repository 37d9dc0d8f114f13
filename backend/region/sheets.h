/* The sheets of a store, which region/records.h shows as the entries that they stand for.
 *
 * A sheet is stored under the key of its last cell. No two of a column overlap, none crosses a region's
 * bound, and no key is both in a sheet and in SPACE_ENTRY. Errors and locking are those of region/records.h.
 */
#pragma once

#include "region/records.h"
#include "region/sheet.h"

/* Whether the column has ever had a sheet in this store. It saves all others a cursor. */
bool sheets_are_used(const Records *records, uint32_t column, bool *are_used, GError **error);
void sheets_note_use(StoreBatch *batch, uint32_t table, uint32_t column);

/* Walks one column's cells. It starts with only `records` and `column` set, and stands nowhere. */
typedef struct {
    const Records *records;
    uint32_t column;
    Cursor *cursor;
    SheetReader reader; /* its cell has no key past the last sheet */
    char *last;         /* the key of the reader's sheet, or NULL past the last */
} Leafer;

/* Stands on the first cell of the first sheet that does not end before `key`. */
bool leafer_open_sheet(Leafer *leafer, const char *key, GError **error);

/* Stands on the first cell that is not before `key`. Keys must rise from call to call. */
bool leafer_seek(Leafer *leafer, const char *key, GError **error);

void leafer_clear(Leafer *leafer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Leafer, leafer_clear)

/* As records_get() and records_scan(), for the entries that are in sheets. */
bool sheets_get(const Records *records, const Address *address, GBytes **value, GError **error);
bool sheets_scan(const Records *records, const Scan *scan, GPtrArray *found, GError **error);
