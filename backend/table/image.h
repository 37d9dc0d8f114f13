/* Records as they are stored, for those who copy or verify a whole store. See table/tables.h for errors. */
#pragma once

#include "region/audit.h"
#include "region/sheet.h"
#include "store/span.h"
#include "table/row.h"

/* Reading, from a tables_snapshot() */

/* Shows `visit` the records of one space and column, or ALL_COLUMNS, going on past damage. */
bool image_walk(Tables *snapshot, uint32_t table, Space space, uint32_t column, SightVisitor visit,
                void *data, GError **error);

/* Says what a SIGHT_GAP among the entries hides. The caller frees it. */
char *image_describe_gap(Tables *snapshot, const Sight *gap);

/* The Spans of a file that hold data, as body_map() gives them. */
GArray *image_spans(Tables *snapshot, uint32_t table, const Entry *file, Span *range, GError **error);

/* A row's record of xattrs, known to decode, or NULL if it has none. The caller unrefs it. */
bool image_get_xattrs(Tables *snapshot, uint32_t table, const Entry *entry, GBytes **record, GError **error);

/* As row_xattrs(), from such a record or from no bytes. Pure. */
GTree *image_decode_xattrs(Slice record, GError **error);

/* Of the live tables */

/* Text that tells this store from all others, even those restored from it. The first call makes it,
 * durably. A store too damaged for that gives a new one each time. The caller frees it. */
char *image_identity(Tables *tables);

/* A number above every inode number that was ever given out. */
bool image_inode_bound(Tables *tables, uint64_t *bound, GError **error);

/* Writing, into a new store that nobody else uses. Nothing is checked, stamped or marked. */

bool image_remove_tables(Tables *tables, GError **error); /* the root's and the registry too */
bool image_raise_inode_bound(Tables *tables, uint64_t bound, GError **error);
bool image_put_schema(Tables *tables, Schema *schema, GError **error);
bool image_put_record(Tables *tables, uint32_t table, const Address *address, Slice value, GError **error);

/* Gives a row this name, and these attributes. `xattrs` is as row_xattrs() returns it. */
bool image_put_row(Tables *tables, const RowPath *path, const Entry *entry, GTree *xattrs, GError **error);

/* Stores and finishes a sheet, if it has cells. */
bool image_put_sheet(Tables *tables, uint32_t table, uint32_t column, SheetWriter *sheet, GError **error);

/* `data` holds the bytes of `spans` one after the other. The spans count from `offset`. */
bool image_write(Tables *tables, const RowPath *path, const Entry *file, uint64_t offset, const GArray *spans,
                 Slice data, GError **error);
bool image_clone(Tables *tables, uint32_t table, const Entry *file, uint64_t offset, const Entry *source,
                 Span range, GError **error);
bool image_clear_body(Tables *tables, uint32_t table, const Entry *file, GError **error);
