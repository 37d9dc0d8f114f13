#include "region/sizes.h"

#include "region/entry.h"
#include "region/sheet.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum { BLURS_PER_REGION_MIN = 8 };

static const char SIZED_SPACES[] = {SPACE_ENTRY, SPACE_SHARED, SPACE_SHEET, 0};

bool space_has_size(Space space)
{
    return strchr(SIZED_SPACES, (int)space) != NULL;
}

bool size_of_record(const Address *address, Slice record, RegionSize *size, GError **error)
{
    *size = (RegionSize){0};
    if (!record.size || !space_has_size(address->space))
        return true;
    if (address->space == SPACE_SHEET)
        return sheet_size(record, size, error);
    g_autoptr(Entry) entry = entry_decode(record, address->key, error);
    if (!entry)
        return false;
    /* A stub has no size, so a hard-linked file's bytes count once, at its home. */
    bool is_name = address->space == SPACE_ENTRY;
    *size = (RegionSize){is_name && !S_ISDIR(entry->mode), is_name,
                         S_ISREG(entry->mode) && entry->links ? entry->size : 0};
    return true;
}

/* One column of the range, standing on its next record, or on the next cell of a sheet. */
typedef struct {
    Cursor *cursor;
    SheetReader cells;
    char *key;
    RegionSize size;
    uint64_t heaviest_sheet;
} Strand;

typedef void (*SizeVisitor)(void *data, const char *key, RegionSize size);

/* Calls `visit` in key order for each record that has a size, in every column. */
typedef struct {
    const Records *records;
    SizeVisitor visit;
    void *data;
    bool opens_sheets; /* if not, a sheet counts as one record, at its last key */
    uint64_t blur;     /* the most weight that is then seen later than it lies */
    GSequence *strands;
} Braid;

static void strand_free(void *data)
{
    Strand *strand = data;
    cursor_free(strand->cursor);
    sheet_reader_clear(&strand->cells);
    g_free(strand->key);
    g_free(strand);
}

static int strand_compare(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    return key_compare(((const Strand *)a)->key, ((const Strand *)b)->key);
}

static bool stand_on_cell(Strand *strand)
{
    g_free(strand->key);
    strand->key = g_strdup(strand->cells.cell.key);
    strand->size = (RegionSize){1, 1, strand->cells.cell.value.size};
    return true;
}

/* Leaves `key` NULL at the end. */
static bool strand_load(Braid *braid, Strand *strand, GError **error)
{
    g_clear_pointer(&strand->key, g_free);
    if (!cursor_valid(strand->cursor))
        return cursor_finish(strand->cursor, error);
    uint32_t table;
    Address address;
    g_autoptr(GBytes) record = cursor_value(strand->cursor, error);
    if (!record || !(strand->key = address_decode(cursor_key(strand->cursor), &table, &address, error)) ||
        !size_of_record(&address, slice_of_bytes(record), &strand->size, error))
        return false;
    if (address.space != SPACE_SHEET)
        return true;
    if (braid->opens_sheets)
        return sheet_open(&strand->cells, record, error) && stand_on_cell(strand);
    uint64_t heaviest = MAX(strand->heaviest_sheet, region_size_weight(strand->size));
    braid->blur += heaviest - strand->heaviest_sheet;
    strand->heaviest_sheet = heaviest;
    return true;
}

static bool strand_next(Braid *braid, Strand *strand, GError **error)
{
    if (strand->cells.cells_left)
        return sheet_next(&strand->cells, error) && stand_on_cell(strand);
    cursor_next(strand->cursor);
    return strand_load(braid, strand, error);
}

static bool add_strand(Slice start, Slice stop, void *data, GError **error)
{
    Braid *braid = data;
    Strand *strand = g_new0(Strand, 1);
    strand->cursor = store_cursor(braid->records->store, braid->records->snapshot, start, stop);
    bool loaded = strand_load(braid, strand, error);
    if (loaded && strand->key)
        g_sequence_insert_sorted(braid->strands, strand, strand_compare, NULL);
    else
        strand_free(strand);
    return loaded;
}

static bool braid_walk(Braid *braid, KeyRange range, GError **error)
{
    g_autoptr(GSequence) strands = braid->strands = g_sequence_new(strand_free);
    if (!records_each_stretch(braid->records, SIZED_SPACES, range, add_strand, braid, error))
        return false;
    while (!g_sequence_is_empty(strands)) {
        GSequenceIter *least = g_sequence_get_begin_iter(strands);
        Strand *strand = g_sequence_get(least);
        braid->visit(braid->data, strand->key, strand->size);
        if (!strand_next(braid, strand, error))
            return false;
        if (strand->key)
            g_sequence_sort_changed(least, strand_compare, NULL);
        else
            g_sequence_remove(least);
    }
    return true;
}

static void add_to_sum(void *sum, G_GNUC_UNUSED const char *key, RegionSize size)
{
    region_size_add(sum, size);
}

bool sizes_sum(const Records *records, KeyRange range, RegionSize *sum, GError **error)
{
    *sum = (RegionSize){0};
    return braid_walk(&(Braid){records, add_to_sum, .data = sum}, range, error);
}

static void feed_cutter(void *cutter, const char *key, RegionSize size)
{
    cutter_feed(cutter, key, size);
}

/* Whole sheets are enough to find a fair cut, unless they are large beside the region. */
bool sizes_feed(const Records *records, KeyRange range, Cutter *cutter, GError **error)
{
    Braid braid = {records, feed_cutter, .data = cutter};
    if (!braid_walk(&braid, range, error))
        return false;
    if (braid.blur <= cutter->total / BLURS_PER_REGION_MIN)
        return true;
    Cutter again = cutter_start(cutter->rule, cutter->seen);
    cutter_clear(cutter);
    *cutter = again;
    braid.opens_sheets = true;
    return braid_walk(&braid, range, error) &&
           (!cutter->cut || sizes_sum(records, (KeyRange){range.start, cutter->cut}, &cutter->left, error));
}

char *sizes_compare(const Records *records, KeyRange range, RegionSize recorded, RegionSize *counted)
{
    /* Entries that cannot be read are reported by the walk over them. */
    if (!sizes_sum(records, range, counted, NULL) || memcmp(counted, &recorded, sizeof recorded) == 0)
        return NULL;
    return g_strdup_printf("the region that starts at \"%s\" has %" PRIu64 " entries, %" PRIu64
                           " rows and %" PRIu64 " bytes, but is recorded with %" PRIu64 ", %" PRIu64
                           " and %" PRIu64,
                           range.start, counted->entries, counted->rows, counted->bytes, recorded.entries,
                           recorded.rows, recorded.bytes);
}
