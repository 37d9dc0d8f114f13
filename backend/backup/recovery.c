#include "backup/recovery.h"

#include "base/error.h"
#include "table/image.h"

#include <string.h>

/* A blob, read and opened. */
typedef struct {
    GBytes *frame, *content;
    Slice needs;
} Opened;

static void opened_clear(Opened *opened)
{
    g_bytes_unref(opened->frame);
    g_bytes_unref(opened->content);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Opened, opened_clear)

static bool open_blob(const Recovery *recovery, BlobId id, Opened *opened, GError **error)
{
    Blob blob;
    if (!(opened->frame = archive_read(recovery->archive, id, &blob, error)))
        return false;
    opened->needs = blob.needs;
    return (opened->content = sealer_unwrap(recovery->sealer, &blob, error));
}

static GArray *open_list(const Recovery *recovery, BlobId id, Opened *opened, GError **error)
{
    return open_blob(recovery, id, opened, error)
               ? items_decode(slice_of_bytes(opened->content), opened->needs, error)
               : NULL;
}

static bool check_key(const char *wanted, const char *given, GError **error)
{
    if (g_str_equal(wanted, given))
        return true;
    return error_set(error, EKEYREJECTED, "%s",
                     !*given    ? "the backup is encrypted; give the store's key with --key-file FILE"
                     : !*wanted ? "the backup is not encrypted, so it takes no key"
                                : "wrong key: the backup was encrypted with another one");
}

static bool is_name(const char *name)
{
    return key_validate(name, NULL) && key_depth(name) == 1;
}

static bool add_schema(Recovery *recovery, const Item *item, GError **error)
{
    Schema *schema = schema_decode(item->value, error);
    if (!schema)
        return false;
    g_hash_table_insert(recovery->schemas, GUINT_TO_POINTER(item->table), schema);
    bool is_valid = schema->id == item->table && (schema->id == ROOT_TABLE || is_name(schema->name));
    for (size_t i = 0; i < schema->columns->len; i++)
        is_valid &= is_name(g_array_index(schema->columns, Column, i).name);
    return is_valid || error_set(error, EBADMSG, "a table in the backup is malformed");
}

static bool read_root(Recovery *recovery, const Generation *generation, GError **error)
{
    g_auto(Opened) root = {0};
    if (!generation->summary)
        return error_set(error, EBADMSG, "its file is damaged");
    if (!(recovery->items = open_list(recovery, generation->root, &root, error)))
        return false;
    recovery->root = g_bytes_ref(root.content);
    for (size_t i = 0; i < recovery->items->len; i++) {
        const Item *item = &g_array_index(recovery->items, Item, i);
        if (item->kind == ITEM_SCHEMA && !add_schema(recovery, item, error))
            return false;
    }
    return true;
}

Recovery *recovery_open(Archive *archive, const Generation *generation, const char *key_file,
                        CheckListener listener, GError **error)
{
    g_autoptr(Recovery) recovery = g_new(Recovery, 1);
    *recovery = (Recovery){.archive = archive,
                           .sealer = sealer_new(key_file, error),
                           .listener = listener,
                           .schemas = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)schema_unref)};
    if (!recovery->sealer || !check_key(archive_key_id(archive), sealer_key_id(recovery->sealer), error))
        return NULL;
    if (read_root(recovery, generation, error))
        return g_steal_pointer(&recovery);
    g_prefix_error(error, "cannot read the generation %s, so choose another with --at: ", generation->name);
    return NULL;
}

void recovery_free(Recovery *recovery)
{
    g_clear_pointer(&recovery->sealer, sealer_free);
    g_clear_pointer(&recovery->items, g_array_unref);
    g_bytes_unref(recovery->root);
    g_hash_table_unref(recovery->schemas);
    g_free(recovery);
}

char *recovery_path_text(const Recovery *recovery, const Item *item)
{
    const Schema *schema = g_hash_table_lookup(recovery->schemas, GUINT_TO_POINTER(item->table));
    if (!schema || item->address.column == TABLE_COLUMN)
        return g_strdup(schema ? schema->name : "(unknown table)");
    const Column *column = schema_column(schema, item->address.column);
    g_autofree char *prefix = key_join(schema->name, column ? column->name : "(unknown column)");
    return key_join(prefix, item->address.key);
}

static int has_name(void *id G_GNUC_UNUSED, void *schema, void *name)
{
    return g_str_equal(((const Schema *)schema)->name, name);
}

bool recovery_path_parse(const Recovery *recovery, const char *text, RowPath *path, GError **error)
{
    g_autofree char *table = key_ancestor(text, 1);
    g_autofree char *above = key_ancestor(text, 2);
    const Schema *schema = *text ? g_hash_table_find(recovery->schemas, has_name, table) : NULL;
    if (!schema)
        return error_set(error, ENOENT, "the generation has no table \"%s\" (a path starts with its table)",
                         table);
    *path = (RowPath){schema->id, TABLE_COLUMN, ""};
    if (key_depth(text) == 1)
        return true;
    const Column *column = schema_column_named(schema, key_name(above));
    if (!column)
        return error_set(error, ENOENT, "the generation has no column \"%s\"", above);
    path->column = column->id;
    path->key = text + strlen(above) + (key_depth(text) > 2);
    return true;
}

void recovery_report(Recovery *recovery, const char *path, const char *cause)
{
    recovery->problems++;
    recovery->listener.report(recovery->listener.data, path, cause);
}

static void report_item(Recovery *recovery, const Item *item, const char *what, Slice why)
{
    g_autofree char *path = recovery_path_text(recovery, item);
    g_autofree char *cause = g_strdup_printf("%s: %.*s", what, (int)why.size, (const char *)why.data);
    recovery_report(recovery, path, cause);
}

/* Reports damage, and passes any other error on. */
static bool bear(Recovery *recovery, const Item *item, const char *what, GError **cause, GError **error)
{
    if (error_code(*cause) != EBADMSG)
        return error_move(error, cause);
    report_item(recovery, item, what, slice_of((*cause)->message, strlen((*cause)->message)));
    return true;
}

static bool show_progress(const Recovery *recovery, GError **error)
{
    const CheckListener *listener = &recovery->listener;
    return !listener->progress || listener->progress(listener->data, recovery->totals, error);
}

/* Whether an item lies before `within`, inside it or after it. */
static int position(const Item *item, const RowPath *within)
{
    if (!within)
        return 0;
    if (item->address.space != SPACE_ENTRY || item->table != within->table)
        return item->address.space == SPACE_ENTRY && item->table < within->table ? -1 : 1;
    if (within->column == TABLE_COLUMN)
        return 0;
    if (item->address.column != within->column)
        return item->address.column < within->column ? -1 : 1;
    return key_is_within(item->address.key, within->key) ? 0 : key_compare(item->address.key, within->key);
}

static bool visit_item(Recovery *recovery, const Item *item, const ItemVisitor *visitor, GError **error)
{
    if (item->kind == ITEM_LOST || item->kind == ITEM_FLAW) {
        report_item(recovery, item,
                    item->kind == ITEM_LOST ? "it could not be read when the backup was made"
                                            : "it was damaged when the backup was made",
                    item->value);
        return true;
    }
    if (item->kind == ITEM_RECORD)
        return !visitor->record || visitor->record(visitor->data, item, error);
    g_autoptr(Entry) entry = entry_decode(item->value, item->address.key, error);
    g_autoptr(GTree) xattrs = entry ? image_decode_xattrs(item->xattrs, error) : NULL;
    return xattrs && visitor->row(visitor->data, item, entry, xattrs, error) &&
           show_progress(recovery, error);
}

static bool walk_page(Recovery *recovery, const Item *page, const RowPath *within, const ItemVisitor *visitor,
                      GError **error)
{
    g_auto(Opened) opened = {0};
    g_autoptr(GError) damage = NULL;
    g_autoptr(GArray) items = open_list(recovery, page->blob, &opened, &damage);
    if (!items)
        return bear(recovery, page, "it and some rows after it are left out", &damage, error);
    for (size_t i = 0; i < items->len; i++) {
        const Item *item = &g_array_index(items, Item, i);
        g_autoptr(GError) cause = NULL;
        if (position(item, within) == 0 && !visit_item(recovery, item, visitor, &cause) &&
            !bear(recovery, item, "left out", &cause, error))
            return false;
    }
    return true;
}

bool recovery_walk(Recovery *recovery, const RowPath *within, const ItemVisitor *visitor, GError **error)
{
    const Item *page = NULL; /* its turn comes once the next one shows where it ends */
    for (size_t i = 0; i < recovery->items->len; i++) {
        const Item *item = &g_array_index(recovery->items, Item, i);
        if (item->kind == ITEM_GAP && (!within || within->table == item->table))
            report_item(recovery, item, "the backup was incomplete", item->value);
        if (item->kind != ITEM_PAGE)
            continue;
        if (page && position(item, within) >= 0 && !walk_page(recovery, page, within, visitor, error))
            return false;
        page = position(item, within) <= 0 ? item : NULL;
    }
    return !page || walk_page(recovery, page, within, visitor, error);
}

static bool visit_block(Recovery *recovery, Block block, GBytes *content, BlockVisitor visit, void *data,
                        GError **error)
{
    g_autoptr(GArray) spans = block_decode(slice_of_bytes(content), &block.data, error);
    block.spans = spans;
    if (!spans || (spans->len && !visit(data, &block, error)))
        return false;
    recovery->totals.bytes += block.data.size;
    return show_progress(recovery, error);
}

/* A loaded cell has its bytes in its entry. */
static bool visit_content(Recovery *recovery, const Item *item, BlockVisitor visit, void *data,
                          GError **error)
{
    g_autoptr(Entry) entry = entry_decode(item->value, item->address.key, error);
    if (!entry || !entry->content)
        return entry != NULL;
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(Span));
    spans_add(spans, (Span){0, entry->size});
    recovery->totals.bytes += entry->size;
    return visit(data, &(Block){.spans = spans, .data = slice_of_bytes(entry->content)}, error);
}

bool recovery_read(Recovery *recovery, const Item *item, BlockVisitor visit, void *data, GError **error)
{
    g_auto(Opened) file = {0};
    if (item->kind != ITEM_FILE)
        return visit_content(recovery, item, visit, data, error);
    if (!open_blob(recovery, item->blob, &file, error))
        return false;
    if (!file.needs.size)
        return visit_block(recovery, (Block){.id = item->blob}, file.content, visit, data, error);
    Reader numbers = reader_of(slice_of_bytes(file.content));
    for (Reader needs = reader_of(file.needs); needs.rest.size;) {
        Block block = {.id = take_blob_id(&needs)};
        block.offset = take_at_most(&numbers, FILE_BYTES_MAX / BLOCK_BYTES) * BLOCK_BYTES;
        if (numbers.failed)
            return error_set(error, EBADMSG, "a list of blocks in the backup is malformed");
        g_auto(Opened) opened = {0};
        if (!open_blob(recovery, block.id, &opened, error) ||
            !visit_block(recovery, block, opened.content, visit, data, error))
            return false;
    }
    return true;
}
