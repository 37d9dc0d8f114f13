#include "backup/recovery.h"

#include "base/error.h"
#include "base/limits.h"
#include "table/define.h"
#include "table/image.h"

#define SHARED_BYTES_MIN (64 * KIB) /* less than this has no extent to share */

/* Where a block was first written. */
typedef struct {
    BlobId id;
    uint64_t ino, offset;
    const char *home;
} Original;

typedef struct {
    Recovery *recovery;
    Tables *tables;
    uint64_t inode_bound;
    GHashTable *linked;    /* the inode numbers of the hard-linked files that have their data */
    GHashTable *originals; /* a set of the Originals of `path.table` */
    GStringChunk *homes;
    RowPath path;
    const Entry *entry;
    SheetWriter *sheet; /* loaded cells of `path.column` that are yet to be stored */
} Loader;

/* Equal blocks of a table share their extents, so clones take no more room than they did. */
static bool write_block(void *data, const Block *block, GError **error)
{
    Loader *loader = data;
    const Original *original = g_hash_table_lookup(loader->originals, &block->id);
    if (original) {
        uint64_t length = g_array_index(block->spans, Span, block->spans->len - 1).end;
        g_autoptr(GError) cause = NULL;
        if (image_clone(loader->tables, loader->path.table, loader->entry, block->offset,
                        &(Entry){.ino = original->ino, .home = (char *)original->home},
                        (Span){original->offset, original->offset + length}, &cause))
            return true;
        if (error_code(cause) != EXDEV) /* a cluster shares only within a region */
            return error_move(error, &cause);
    }
    if (block->data.size > SHARED_BYTES_MIN) {
        Original first = {block->id, loader->entry->ino, block->offset,
                          g_string_chunk_insert_const(loader->homes, loader->entry->home)};
        g_hash_table_add(loader->originals, g_memdup2(&first, sizeof first));
    }
    return image_write(loader->tables, &loader->path, loader->entry, block->offset, block->spans, block->data,
                       error);
}

static int is_in_file(void *original, void *value G_GNUC_UNUSED, void *entry)
{
    return ((const Original *)original)->ino == ((const Entry *)entry)->ino;
}

static bool load_data(Loader *loader, const Item *item, GError **error)
{
    g_autoptr(GError) cause = NULL;
    unsigned originals = g_hash_table_size(loader->originals);
    if (recovery_read(loader->recovery, item, write_block, loader, &cause))
        return true;
    if (g_hash_table_size(loader->originals) > originals)
        g_hash_table_foreach_remove(loader->originals, is_in_file, (void *)loader->entry);
    /* A drop would bar the key for good, and another name of the file may try again. */
    return (error_code(cause) != EBADMSG ||
            image_clear_body(loader->tables, item->table, loader->entry, error)) &&
           error_move(error, &cause);
}

static bool store_sheet(Loader *loader, GError **error)
{
    return image_put_sheet(loader->tables, loader->path.table, loader->path.column, loader->sheet, error);
}

static bool load_row(void *data, const Item *item, const Entry *entry, GTree *xattrs, GError **error)
{
    Loader *loader = data;
    bool is_elsewhere = item->table != loader->path.table || item->address.column != loader->path.column;
    if ((is_elsewhere || sheet_is_full(loader->sheet, 1)) && !store_sheet(loader, error))
        return false;
    if (item->table != loader->path.table)
        g_hash_table_remove_all(loader->originals);
    loader->path = (RowPath){item->table, item->address.column, item->address.key};
    loader->entry = entry;
    loader->inode_bound = MAX(loader->inode_bound, entry->ino + 1);
    if (entry->content)
        loader->recovery->totals.bytes += entry->size;
    else if (!g_hash_table_contains(loader->linked, GSIZE_TO_POINTER(entry->ino)) &&
             !load_data(loader, item, error))
        return false;
    if (entry->shared)
        g_hash_table_add(loader->linked, GSIZE_TO_POINTER(entry->ino));
    loader->recovery->totals.entries++;
    SheetCell cell;
    if ((entry->content || loader->sheet->count) && sheet_cell_of(entry, item->address.key, &cell)) {
        sheet_add(loader->sheet, &cell);
        return true;
    }
    return image_put_row(loader->tables, &loader->path, entry, xattrs, error);
}

static bool load_record(void *data, const Item *item, GError **error)
{
    if (item->address.space != SPACE_MARK && item->address.space != SPACE_NOTE)
        return error_set(error, EBADMSG, "a record in the backup is malformed");
    return image_put_record(((Loader *)data)->tables, item->table, &item->address, item->value, error);
}

static bool load_definitions(Loader *loader, GError **error)
{
    const Recovery *recovery = loader->recovery;
    for (size_t i = 0; i < recovery->items->len; i++) {
        const Item *item = &g_array_index(recovery->items, Item, i);
        Schema *schema = g_hash_table_lookup(recovery->schemas, GUINT_TO_POINTER(item->table));
        const char *const cuts[] = {item->address.key, NULL};
        if (item->kind == ITEM_INODES)
            loader->inode_bound = item->address.number;
        if ((item->kind == ITEM_SCHEMA && !image_put_schema(loader->tables, schema, error)) ||
            (item->kind == ITEM_CUT && !table_pre_split(loader->tables, item->table, cuts, error)))
            return false;
    }
    return true;
}

static void ignore_repair(void *data G_GNUC_UNUSED, const char *path G_GNUC_UNUSED,
                          const char *cause G_GNUC_UNUSED)
{
}

bool recovery_to_tables(Recovery *recovery, Tables *tables, GError **error)
{
    g_autoptr(GHashTable) linked = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) originals = g_hash_table_new_full(blob_id_hash, blob_id_equal, g_free, NULL);
    g_autoptr(GStringChunk) homes = g_string_chunk_new(64 * KIB);
    g_auto(SheetWriter) sheet = {0};
    Loader loader = {.recovery = recovery,
                     .tables = tables,
                     .linked = linked,
                     .originals = originals,
                     .homes = homes,
                     .sheet = &sheet};
    /* Rows that were left out leave link counts and directories to be put right. */
    return load_definitions(&loader, error) &&
           recovery_walk(recovery, NULL, &(ItemVisitor){load_row, load_record, &loader}, error) &&
           store_sheet(&loader, error) && image_raise_inode_bound(tables, loader.inode_bound, error) &&
           (!recovery->problems || tables_repair(tables, &(CheckListener){.report = ignore_repair}, error));
}
