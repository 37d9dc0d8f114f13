/* A block, a page and a root are named by their content, so what has not changed is stored once. A file is
 * named by its inode, revision and times, so it need not be read to tell. The revision alone would come
 * round again after a restore or a power cut; the change time, in nanoseconds, does not. */
#include "backup/export.h"

#include "backup/item.h"
#include "base/error.h"
#include "base/hash.h"
#include "registry/note.h"
#include "table/image.h"
#include "table/xattr.h"

#include <string.h>
#include <sys/stat.h>

#define SEND_BYTES (4 * MIB)
#define SMALL_FILE_BYTES (64 * KIB) /* up to this, a file's blob is its only block */
#define PAGE_BYTES_MAX MIB
#define FILE_DATA_MAX (2048 * GIB) /* so that the list of its blocks fits in a blob */
enum { ITEMS_PER_PAGE = 256, SEND_INTERVAL = 200 * G_TIME_SPAN_MILLISECOND };

/* A blob in the making. */
typedef struct {
    GByteArray *content, *needs;
} Draft;

typedef struct {
    const Export *export;
    Tables *view;
    const Schema *schema;
    ExportTotals totals;
    GHashTable *sent; /* a set of BlobIds */
    GByteArray *frames;
    gint64 send_by;
    GError *failure; /* ends the export, where a row's own error only leaves the row out */
    Draft root, page;
    Item page_start; /* owns its key */
} Exporter;

static Draft draft_new(void)
{
    return (Draft){g_byte_array_new(), g_byte_array_new()};
}

static void draft_clear(Draft *draft)
{
    g_byte_array_unref(draft->content);
    g_byte_array_unref(draft->needs);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

static void send_frames(Exporter *exporter, bool at_once)
{
    if (!at_once && exporter->frames->len < SEND_BYTES && g_get_monotonic_time() < exporter->send_by)
        return;
    if (!exporter->failure)
        exporter->export->send(exporter->export->data, slice_of_array(exporter->frames), exporter->totals,
                               &exporter->failure);
    g_byte_array_set_size(exporter->frames, 0);
    exporter->send_by = g_get_monotonic_time() + SEND_INTERVAL;
}

static bool is_stored(const Exporter *exporter, const BlobId *id)
{
    const GArray *known = exporter->export->known;
    return g_hash_table_contains(exporter->sent, id) ||
           (known->len && bsearch(id, known->data, known->len, sizeof *id, blob_id_compare));
}

static void store(Exporter *exporter, BlobId id, const Draft *draft, Codec codec)
{
    if (!is_stored(exporter, &id)) {
        Blob blob = {.id = id, .needs = slice_of_array(draft->needs)};
        g_autoptr(GBytes) payload =
            sealer_wrap(exporter->export->sealer, &blob, slice_of_array(draft->content), codec);
        blob.payload = slice_of_bytes(payload);
        if (MAX(blob_frame_bytes(&blob), draft->content->len) > BLOB_BYTES_MAX && !exporter->failure)
            error_set(&exporter->failure, EFBIG, "the store has too many rows or tables for one backup");
        put_blob(exporter->frames, &blob, 0);
        g_hash_table_add(exporter->sent, g_memdup2(&id, sizeof id));
    }
    send_frames(exporter, false);
}

/* Blobs of different kinds never share a name: their contexts differ in the first byte or in size. */
static BlobId store_list(Exporter *exporter, const Draft *list)
{
    g_autoptr(GByteArray) context = g_byte_array_new();
    put_u8(context, 'l');
    put_raw(context, slice_of_array(list->needs));
    BlobId id = sealer_name(exporter->export->sealer, slice_of_array(context), slice_of_array(list->content));
    store(exporter, id, list, CODEC_ZSTD);
    return id;
}

static void end_page(Exporter *exporter)
{
    if (!exporter->page.content->len)
        return;
    exporter->page_start.blob = store_list(exporter, &exporter->page);
    put_item(exporter->root.content, exporter->root.needs, &exporter->page_start);
    g_byte_array_set_size(exporter->page.content, 0);
    g_byte_array_set_size(exporter->page.needs, 0);
}

/* Where a page ends depends on keys alone, so a change leaves the other pages as they were. */
static void add_item(Exporter *exporter, const Item *item)
{
    const char *key = item->address.key;
    if (!exporter->page.content->len) {
        g_free((char *)exporter->page_start.address.key);
        exporter->page_start = (Item){.kind = ITEM_PAGE, .table = item->table, .address = item->address};
        exporter->page_start.address.key = g_strdup(key);
    }
    put_item(exporter->page.content, exporter->page.needs, item);
    if (hash_bytes(slice_of(key, strlen(key)), item->address.number) % ITEMS_PER_PAGE == 0 ||
        exporter->page.content->len > PAGE_BYTES_MAX)
        end_page(exporter);
    send_frames(exporter, false);
}

/* One file being read. */
typedef struct {
    Exporter *exporter;
    const Entry *entry;
    Codec codec;
    Draft file;
    uint64_t block; /* the number of the block that `spans` lie in */
    GArray *spans;
} Reading;

static bool read_block(Reading *reading, GByteArray *out, GError **error)
{
    Exporter *exporter = reading->exporter;
    put_spans(out, reading->spans);
    for (size_t i = 0; i < reading->spans->len; i++) {
        Span span = g_array_index(reading->spans, Span, i);
        size_t at = out->len, size = span.end - span.start;
        g_byte_array_set_size(out, at + size);
        if (row_read(exporter->view, exporter->schema->id, reading->entry,
                     reading->block * BLOCK_BYTES + span.start, out->data + at, size, error) < 0)
            return false;
        exporter->totals.bytes_read += size;
    }
    g_array_set_size(reading->spans, 0);
    return true;
}

static bool end_block(Reading *reading, GError **error)
{
    Exporter *exporter = reading->exporter;
    if (!reading->spans->len)
        return true;
    g_auto(Draft) block = draft_new();
    if (!read_block(reading, block.content, error))
        return false;
    /* An encrypted store does not show which files are equal, so there each file has blocks of its own. */
    uint8_t context[9] = {'b'};
    be64_store(context + 1, *sealer_key_id(exporter->export->sealer) ? reading->entry->ino : 0);
    BlobId id = sealer_name(exporter->export->sealer, slice_of(context, sizeof context),
                            slice_of_array(block.content));
    store(exporter, id, &block, reading->codec);
    put_varint(reading->file.content, reading->block);
    put_raw(reading->file.needs, slice_of(&id, sizeof id));
    if (reading->file.needs->len / sizeof id > FILE_DATA_MAX / BLOCK_BYTES)
        return error_set(error, EFBIG, "a backup takes files with up to 2 TiB of data");
    return !exporter->failure || error_set(error, ECANCELED, "the backup has ended");
}

static bool add_span(Reading *reading, Span span, GError **error)
{
    while (span.start < span.end) {
        if (span.start / BLOCK_BYTES != reading->block && !end_block(reading, error))
            return false;
        reading->block = span.start / BLOCK_BYTES;
        uint64_t base = reading->block * BLOCK_BYTES;
        Span inside = {span.start - base, MIN(span.end - base, BLOCK_BYTES)};
        g_array_append_val(reading->spans, inside);
        span.start = base + inside.end;
    }
    return true;
}

static bool read_file(Reading *reading, GError **error)
{
    const Entry *entry = reading->entry;
    uint64_t data = 0;
    for (Span range = {0, 0}; range.end < entry->size;) {
        range = (Span){range.end, entry->size};
        g_autoptr(GArray) spans =
            image_spans(reading->exporter->view, reading->exporter->schema->id, entry, &range, error);
        if (!spans)
            return false;
        for (size_t i = 0; i < spans->len; i++) {
            Span span = g_array_index(spans, Span, i);
            data += span.end - span.start;
            if (!add_span(reading, span, error))
                return false;
        }
    }
    if (data < entry->size - entry->holes)
        return error_set(error, EIO, "some of its bytes are missing");
    if (entry->size > SMALL_FILE_BYTES && !end_block(reading, error))
        return false;
    return reading->file.needs->len || read_block(reading, reading->file.content, error);
}

static BlobId name_file(const Exporter *exporter, const Entry *entry)
{
    const uint64_t numbers[] = {exporter->schema->id, entry->ino,          entry->revision,
                                entry->size,          entry->ctime.tv_sec, entry->ctime.tv_nsec,
                                entry->mtime.tv_sec,  entry->mtime.tv_nsec};
    uint8_t bytes[sizeof numbers];
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        be64_store(bytes + 8 * i, numbers[i]);
    return sealer_name(exporter->export->sealer, slice_of("f", 1), slice_of(bytes, sizeof bytes));
}

static bool store_file(Exporter *exporter, const Entry *entry, Item *item, GError **error)
{
    item->kind = ITEM_FILE;
    item->blob = name_file(exporter, entry);
    if (is_stored(exporter, &item->blob))
        return true;
    const Column *column = schema_column(exporter->schema, item->address.column);
    g_auto(Draft) file = draft_new();
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(Span));
    Reading reading = {exporter, entry, column ? column->codec : CODEC_NONE, file, 0, spans};
    if (!read_file(&reading, error))
        return false;
    store(exporter, item->blob, &file, reading.codec);
    return true;
}

/* Tells both the backup and the user. */
static void record_loss(Exporter *exporter, Item item, const char *cause)
{
    item.value = slice_of(cause, strlen(cause));
    if (item.kind == ITEM_GAP)
        put_item(exporter->root.content, exporter->root.needs, &item);
    else
        add_item(exporter, &item);
    g_autofree char *path =
        row_path_text(exporter->view, &(RowPath){item.table, item.address.column, item.address.key});
    exporter->totals.unreadable++;
    if (!exporter->failure)
        exporter->export->report(exporter->export->data, path, cause, &exporter->failure);
}

static void leave_out(Exporter *exporter, const Sight *sight, const char *cause)
{
    bool is_row = sight->kind == SIGHT_RECORD && sight->address.space == SPACE_ENTRY;
    Item item = {.kind = is_row ? ITEM_LOST : ITEM_GAP,
                 .table = sight->table,
                 .address = is_row ? sight->address : (Address){.key = ""}};
    record_loss(exporter, item, cause);
}

/* Returns NULL, or what the row lacks. A lost ACL may have kept others out, so then the mode does. */
static char *read_xattrs(Exporter *exporter, Entry *entry, GBytes **xattrs)
{
    g_autoptr(GError) cause = NULL;
    if (image_get_xattrs(exporter->view, exporter->schema->id, entry, xattrs, &cause) &&
        (*xattrs || !entry->has_xattrs))
        return NULL;
    g_clear_pointer(xattrs, g_bytes_unref);
    entry->has_xattrs = false;
    if (!S_ISLNK(entry->mode))
        entry->mode &= ~(S_IRWXG | S_IRWXO);
    return g_strconcat("kept without its extended attributes, and for its owner alone: ",
                       cause ? cause->message : "they are gone", NULL);
}

static bool export_row(Exporter *exporter, const Sight *sight, GError **error)
{
    RowRef ref = {.path = {sight->table, sight->address.column, sight->address.key}};
    g_autoptr(Entry) seen =
        sight->value ? entry_decode(slice_of_bytes(sight->value), ref.path.key, NULL) : NULL;
    g_autoptr(Entry) entry =
        seen && !seen->shared ? g_steal_pointer(&seen) : row_get(exporter->view, &ref, error);
    if (!entry)
        return false;
    g_autoptr(GBytes) xattrs = NULL;
    g_autofree char *flaw = read_xattrs(exporter, entry, &xattrs);
    g_autoptr(GBytes) record = entry_encode(entry, ref.path.key);
    Item item = {.kind = ITEM_ROW,
                 .table = sight->table,
                 .address = sight->address,
                 .value = slice_of_bytes(record),
                 .xattrs = slice_of_bytes(xattrs)};
    if (S_ISREG(entry->mode) && entry->size && !entry->content && !store_file(exporter, entry, &item, error))
        return false;
    exporter->totals.entries++;
    exporter->totals.bytes += S_ISREG(entry->mode) ? entry->size : 0;
    add_item(exporter, &item);
    if (flaw)
        record_loss(exporter, (Item){.kind = ITEM_FLAW, .table = sight->table, .address = sight->address},
                    flaw);
    return true;
}

static bool see_entry(Sight *sight, void *data, GError **error)
{
    Exporter *exporter = data;
    g_autoptr(GError) cause = NULL;
    g_autofree char *gap = sight->kind == SIGHT_GAP ? image_describe_gap(exporter->view, sight) : NULL;
    if (gap || !export_row(exporter, sight, &cause))
        leave_out(exporter, sight, gap ? gap : cause->message);
    return !exporter->failure || error_move(error, &exporter->failure);
}

static bool see_record(Sight *sight, void *data, GError **error)
{
    Exporter *exporter = data;
    Item item = {.kind = ITEM_RECORD,
                 .table = sight->table,
                 .address = sight->address,
                 .value = slice_of_bytes(sight->value)};
    if (sight->damage)
        leave_out(exporter, sight, sight->damage);
    else
        add_item(exporter, &item);
    return !exporter->failure || error_move(error, &exporter->failure);
}

static bool export_table(Exporter *exporter, const Schema *schema, GError **error)
{
    Draft *root = &exporter->root;
    g_autoptr(GBytes) record = schema_encode(schema);
    g_autoptr(RegionMap) map = tables_regions(exporter->view, schema->id, error);
    if (!map)
        return false;
    put_item(root->content, root->needs,
             &(Item){.kind = ITEM_SCHEMA, .table = schema->id, .value = slice_of_bytes(record)});
    for (size_t i = 0; i < map->count; i++)
        if (map->regions[i].pinned)
            put_item(root->content, root->needs,
                     &(Item){.kind = ITEM_CUT, .table = schema->id, .address.key = map->regions[i].start});
    exporter->schema = schema;
    return image_walk(exporter->view, schema->id, SPACE_ENTRY, ALL_COLUMNS, see_entry, exporter, error);
}

static int compare_ids(const void *a, const void *b)
{
    uint32_t x = (*(Schema *const *)a)->id, y = (*(Schema *const *)b)->id;
    return (x > y) - (x < y);
}

/* The index is left out: a mount builds it from the records. So is the store's identity: with it, a restored
 * copy would pass for the original, and could delete its generations. */
static bool export_all(Exporter *exporter, GError **error)
{
    Tables *view = exporter->view;
    g_autoptr(GPtrArray) schemas = tables_list(view);
    Schema *root = tables_schema(view, ROOT_TABLE, error);
    if (!root)
        return false;
    g_ptr_array_add(schemas, root);
    g_ptr_array_sort(schemas, compare_ids);
    for (size_t i = 0; i < schemas->len; i++)
        if (!export_table(exporter, schemas->pdata[i], error))
            return false;
    end_page(exporter);
    for (size_t i = 0; i < schemas->len; i++)
        if (!image_walk(view, ((const Schema *)schemas->pdata[i])->id, SPACE_MARK, ALL_COLUMNS, see_record,
                        exporter, error))
            return false;
    return image_walk(view, REGISTRY_TABLE, SPACE_NOTE, NOTE_WEIGHTS, see_record, exporter, error) &&
           image_walk(view, REGISTRY_TABLE, SPACE_NOTE, NOTE_DATASET, see_record, exporter, error);
}

bool export_tables(Tables *tables, const Export *export, BlobId *root, ExportTotals *totals, GError **error)
{
    g_autoptr(GHashTable) sent = g_hash_table_new_full(blob_id_hash, blob_id_equal, g_free, NULL);
    g_autoptr(GByteArray) frames = g_byte_array_new();
    g_auto(Draft) list = draft_new(), page = draft_new();
    Exporter exporter = {.export = export, .sent = sent, .frames = frames, .root = list, .page = page};
    if (!(exporter.view = tables_snapshot(tables, error)))
        return false;
    /* A store that takes no more changes cannot tell its bound. A restore then goes by the rows. */
    Item inodes = {.kind = ITEM_INODES};
    if (image_inode_bound(tables, &inodes.address.number, NULL))
        put_item(list.content, list.needs, &inodes);
    bool exported = export_all(&exporter, error);
    tables_close(exporter.view, NULL);
    if (exported) {
        end_page(&exporter);
        *root = store_list(&exporter, &list);
        send_frames(&exporter, true);
    }
    g_free((char *)exporter.page_start.address.key);
    *totals = exporter.totals;
    return exported && (!exporter.failure || error_move(error, &exporter.failure));
}
