#include "region/sheet_walk.h"

#include "region/sheet.h"
#include "store/walk.h"

struct SheetWalk {
    const Records *records;
    KeyRange range;
    const Audit *audit;
    GByteArray *from, *stop; /* the stored keys that are yet to be read */
    bool has_ended;

    uint32_t column; /* of the reader's sheet */
    SheetReader reader;
    char *damage; /* of the gap that comes next, or NULL */

    uint32_t shown_column;
    GString *shown; /* the key of the last cell, where a gap begins */
};

SheetWalk *sheet_walk_new(const Records *records, KeyRange range, const Audit *audit)
{
    Address first = {SPACE_SHEET, audit->column == ALL_COLUMNS ? 0 : audit->column, range.start, 0};
    SheetWalk *walk = g_new(SheetWalk, 1);
    *walk = (SheetWalk){
        .records = records,
        .range = range,
        .audit = audit,
        .from = address_bound(records->table, &first, false),
        .stop = address_bound(records->table, &(Address){SPACE_SHEET, audit->column, "", 0}, true),
        .shown = g_string_new(NULL),
    };
    return walk;
}

void sheet_walk_free(SheetWalk *walk)
{
    g_byte_array_unref(walk->from);
    g_byte_array_unref(walk->stop);
    sheet_reader_clear(&walk->reader);
    g_free(walk->damage);
    g_string_free(walk->shown, true);
    g_free(walk);
}

/* Keeps the first cause of a gap. */
static void note_damage(SheetWalk *walk, const char *cause)
{
    if (!walk->damage)
        walk->damage = g_strdup(cause);
}

/* Passes the cells up to `key`, where there must be none. */
static void pass_cells(SheetWalk *walk, const char *key, const char *fault)
{
    while (walk->reader.cell.key && key_compare(walk->reader.cell.key, key) <= 0) {
        note_damage(walk, fault);
        sheet_next(&walk->reader, NULL);
    }
}

/* Stops the store's walk at the first sheet that has a cell to show. */
static bool see_sheet(const Passed *passed, void *data, G_GNUC_UNUSED GError **error)
{
    SheetWalk *walk = data;
    g_autoptr(GError) cause = NULL;
    uint32_t table;
    Address address;
    g_autofree char *key = passed->damage ? NULL : address_decode(passed->key, &table, &address, &cause);
    if (!key || !sheet_open(&walk->reader, passed->value, &cause) ||
        !sheet_skip_to(&walk->reader, walk->range.start, &cause)) {
        note_damage(walk, cause ? cause->message : passed->damage);
        /* Any later sheet lies past the range. */
        return !key || key_is_before(key, walk->range.stop);
    }
    walk->column = address.column;
    if (walk->column == walk->shown_column)
        pass_cells(walk, walk->shown->str, "two sheets overlap");
    put_raw(g_byte_array_set_size(walk->from, 0), passed->key);
    put_u8(walk->from, 0);
    return !walk->reader.cell.key;
}

/* Leaves the reader on the next cell of the range, if there is one. */
static void find_cell(SheetWalk *walk)
{
    const SheetCell *cell = &walk->reader.cell;
    if (!cell->key && !walk->has_ended) {
        g_autoptr(GBytes) from = g_bytes_new(walk->from->data, walk->from->len);
        store_walk(walk->records->store, walk->records->snapshot, slice_of_bytes(from),
                   slice_of_array(walk->stop), see_sheet, walk, NULL);
    }
    walk->has_ended |= !cell->key || !key_is_before(cell->key, walk->range.stop);
}

static bool show_gap(SheetWalk *walk, GError **error)
{
    g_autofree char *damage = g_steal_pointer(&walk->damage);
    Sight gap = {.kind = SIGHT_GAP,
                 .table = walk->records->table,
                 .address = {SPACE_ENTRY, walk->shown_column, walk->shown->len ? walk->shown->str : NULL, 0},
                 .next = {SPACE_ENTRY, walk->column, walk->has_ended ? NULL : walk->reader.cell.key, 0},
                 .damage = damage};
    return walk->audit->visit(&gap, walk->audit->data, error);
}

static bool show_cell(SheetWalk *walk, GError **error)
{
    const SheetCell *cell = &walk->reader.cell;
    g_autoptr(GBytes) entry = sheet_cell_entry(cell);
    g_string_assign(walk->shown, cell->key);
    walk->shown_column = walk->column;
    Sight sight = {.kind = SIGHT_RECORD,
                   .table = walk->records->table,
                   .address = {SPACE_ENTRY, walk->column, walk->shown->str, 0},
                   .value = entry};
    g_autoptr(GError) cause = NULL;
    if (!sheet_next(&walk->reader, &cause))
        note_damage(walk, cause->message);
    return walk->audit->visit(&sight, walk->audit->data, error);
}

bool sheet_walk_show(SheetWalk *walk, const Address *stop, GError **error)
{
    for (;;) {
        find_cell(walk);
        if (stop && !walk->has_ended && walk->column == stop->column &&
            g_str_equal(walk->reader.cell.key, stop->key)) {
            pass_cells(walk, stop->key, "a row is both in a sheet and outside it");
            continue;
        }
        if (walk->damage && !show_gap(walk, error))
            return false;
        if (walk->has_ended ||
            (stop && (walk->column != stop->column ? walk->column > stop->column
                                                   : key_compare(walk->reader.cell.key, stop->key) >= 0)))
            return true;
        if (!show_cell(walk, error))
            return false;
    }
}
