#include "region/lower.h"

#include "base/error.h"
#include "region/sheets.h"

#include <string.h>

/* Changes one column's sheets, a cell at a time in key order. */
typedef struct {
    Lowered *out;
    Leafer old;
    bool is_rewriting; /* the leafer's sheet */
    unsigned slack;    /* how many times the usual size the new sheets may have */
    SheetWriter fresh;
} Editor;

static void editor_clear(Editor *editor)
{
    leafer_clear(&editor->old);
    sheet_writer_clear(&editor->fresh);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Editor, editor_clear)

static void lowered_start(Lowered *lowered)
{
    lowered->rewritten.expectations = g_array_new(false, false, sizeof(Expectation));
    lowered->rewritten.mutations = g_array_new(false, false, sizeof(Mutation));
    lowered->keys = g_string_chunk_new(KIB);
    lowered->values = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    lowered->batch = &lowered->rewritten;
}

void lowered_clear(Lowered *lowered)
{
    if (!lowered->keys)
        return;
    g_array_unref(lowered->rewritten.expectations);
    g_array_unref(lowered->rewritten.mutations);
    g_string_chunk_free(lowered->keys);
    g_ptr_array_unref(lowered->values);
}

/* Takes `record`, which is NULL to delete the sheet. */
static void emit(Editor *editor, const char *key, GBytes *record)
{
    Lowered *out = editor->out;
    Mutation mutation = {
        .kind = record ? MUTATE_PUT : MUTATE_DELETE,
        .address = {SPACE_SHEET, editor->old.column, g_string_chunk_insert(out->keys, key), 0},
        .bytes = slice_of_bytes(record)};
    g_array_append_val(out->rewritten.mutations, mutation);
    if (record)
        g_ptr_array_add(out->values, record);
}

static void end_sheet(Editor *editor)
{
    if (editor->fresh.count)
        emit(editor, editor->fresh.last->str, sheet_finish(&editor->fresh));
}

static void add_cell(Editor *editor, const SheetCell *cell)
{
    if (sheet_is_full(&editor->fresh, MAX(editor->slack, 1)))
        end_sheet(editor);
    sheet_add(&editor->fresh, cell);
}

/* Keeps the old sheet's cells before `stop`, which is open if empty. */
static bool copy_before(Editor *editor, const char *stop, GError **error)
{
    SheetReader *old = &editor->old.reader;
    while (old->cell.key && key_is_before(old->cell.key, stop)) {
        add_cell(editor, &old->cell);
        if (!sheet_next(old, error))
            return false;
    }
    return true;
}

/* A full sheet may grow by half before it is divided, or each new cell would break a crumb off it. */
static void start_rewriting(Editor *editor)
{
    const SheetReader *old = &editor->old.reader;
    bool is_overgrown =
        2 * old->count > 3 * SHEET_CELLS || 2 * g_bytes_get_size(old->bytes) > 3 * SHEET_BYTES;
    end_sheet(editor);
    editor->is_rewriting = true;
    editor->slack = is_overgrown ? 1 : 2;
}

static bool end_rewriting(Editor *editor, GError **error)
{
    if (!editor->is_rewriting)
        return true;
    if (!copy_before(editor, "", error))
        return false;
    if (!editor->fresh.count || strcmp(editor->fresh.last->str, editor->old.last) != 0)
        emit(editor, editor->old.last, NULL);
    end_sheet(editor);
    editor->is_rewriting = false;
    editor->slack = 1;
    return true;
}

/* Leaves the old sheets that end before `key`. No new sheet may reach across one that stays as it is. */
static bool advance(Editor *editor, const char *key, GError **error)
{
    Leafer *old = &editor->old;
    if (old->cursor && (!old->last || key_compare(old->last, key) >= 0))
        return true;
    if (!end_rewriting(editor, error))
        return false;
    end_sheet(editor);
    return leafer_open_sheet(old, key, error);
}

/* Puts `cell` at `key`, or with NULL leaves nothing there. */
static bool edit(Editor *editor, const char *key, const SheetCell *cell, GError **error)
{
    Leafer *old = &editor->old;
    if (!advance(editor, key, error))
        return false;
    const SheetCell *next = &old->reader.cell;
    if (!editor->is_rewriting && next->key && key_compare(next->key, key) <= 0)
        start_rewriting(editor);
    if (editor->is_rewriting && !copy_before(editor, key, error))
        return false;
    bool replaces = editor->is_rewriting && g_strcmp0(next->key, key) == 0;
    if (cell && replaces && next->stamp.uid == cell->stamp.uid) {
        /* As if its owner had written to it, so that it stays the file that readers have open. */
        SheetCell same = {cell->key, cell->key_size, cell->value, next->stamp};
        same.stamp.revision++;
        same.stamp.time = cell->stamp.time;
        add_cell(editor, &same);
    } else if (cell) {
        add_cell(editor, cell);
    }
    return !replaces || sheet_next(&old->reader, error);
}

/* Walks the keys of a column's own entries, beside its merges. */
typedef struct {
    const Records *records;
    uint32_t column;
    const char *last; /* the last key that matters */
    Cursor *cursor;
    char *key; /* NULL at the end */
} Obstacles;

static void obstacles_clear(Obstacles *obstacles)
{
    g_clear_pointer(&obstacles->cursor, cursor_free);
    g_free(obstacles->key);
}

/* Stands on the first that is not before `key`. */
static bool obstacles_seek(Obstacles *obstacles, const char *key, GError **error)
{
    if (obstacles->cursor && (!obstacles->key || key_compare(obstacles->key, key) >= 0))
        return true;
    uint32_t table = obstacles->records->table;
    Address address = {SPACE_ENTRY, obstacles->column, key, 0};
    g_autoptr(GByteArray) start = address_encode(table, &address);
    if (obstacles->cursor) {
        cursor_seek(obstacles->cursor, slice_of_array(start));
    } else {
        g_autoptr(GByteArray) stop =
            address_encode(table, &(Address){SPACE_ENTRY, address.column, obstacles->last, 1});
        obstacles->cursor =
            store_cursor(obstacles->records->store, NULL, slice_of_array(start), slice_of_array(stop));
    }
    g_clear_pointer(&obstacles->key, g_free);
    if (!cursor_valid(obstacles->cursor))
        return cursor_finish(obstacles->cursor, error);
    obstacles->key = address_decode(cursor_key(obstacles->cursor), &table, &address, error);
    return obstacles->key != NULL;
}

/* What a batch does to one column. */
typedef struct {
    uint32_t column;
    bool has_sheets;
    GPtrArray *merges; /* of Mutation, in order; NULL if there is none */
    GPtrArray *named;  /* of Mutation: its puts and deletes of entries, if it has sheets */
} ColumnChange;

static void column_change_clear(void *data)
{
    ColumnChange *change = data;
    g_clear_pointer(&change->merges, g_ptr_array_unref);
    g_clear_pointer(&change->named, g_ptr_array_unref);
}

static int compare_keys(const void *a, const void *b)
{
    return key_compare((*(const Mutation *const *)a)->address.key,
                       (*(const Mutation *const *)b)->address.key);
}

/* Passes `named` on, but for deletes that would only leave tombstones. Returns the keys that are in sheets,
 * in order. */
static GPtrArray *lower_named(const Records *records, const ColumnChange *change, Lowered *out,
                              GError **error)
{
    g_autoptr(GPtrArray) displaced = g_ptr_array_new();
    g_auto(Leafer) leafer = {records, change->column, .cursor = NULL};
    if (change->named)
        g_ptr_array_sort(change->named, compare_keys);
    for (size_t i = 0; change->named && i < change->named->len; i++) {
        const Mutation *mutation = change->named->pdata[i];
        const char *key = mutation->address.key;
        g_autoptr(GByteArray) stored = address_encode(records->table, &mutation->address);
        g_autoptr(GBytes) own = NULL;
        if (!store_get(records->store, NULL, slice_of_array(stored), &own, error) ||
            (!own && !leafer_seek(&leafer, key, error)))
            return NULL;
        if (!own && g_strcmp0(leafer.reader.cell.key, key) == 0)
            g_ptr_array_add(displaced, (char *)key);
        if (own || mutation->kind != MUTATE_DELETE)
            g_array_append_val(out->rewritten.mutations, *mutation);
    }
    return g_steal_pointer(&displaced);
}

typedef struct {
    Editor editor;
    Obstacles obstacles;
    const char *const *displaced; /* those that are yet to be removed, ending with NULL */
} Lowering;

/* `stop` is open if empty. */
static bool remove_before(Lowering *lowering, const char *stop, GError **error)
{
    for (; *lowering->displaced && key_is_before(*lowering->displaced, stop); lowering->displaced++)
        if (!edit(&lowering->editor, *lowering->displaced, NULL, error))
            return false;
    return true;
}

static bool merge_cells(Lowering *lowering, GBytes *sheet, const char *last, GError **error)
{
    g_auto(SheetReader) cells = {0};
    bool is_read = sheet_open(&cells, sheet, error);
    for (const char *key; is_read && (key = cells.cell.key); is_read = sheet_next(&cells, error)) {
        if (!obstacles_seek(&lowering->obstacles, key, error))
            return false;
        if (g_strcmp0(lowering->obstacles.key, key) == 0)
            return error_set(error, EEXIST, "%s has an entry of its own", key);
        if (!cells.cells_left && strcmp(key, last) != 0)
            return error_set(error, EINVAL, "a merge has other keys than it names");
        if (!remove_before(lowering, key, error) || !edit(&lowering->editor, key, &cells.cell, error))
            return false;
    }
    return is_read;
}

static bool is_past(const char *key, const char *last)
{
    return !key || key_compare(key, last) > 0;
}

/* A sheet that lands where nothing is, as most of a load's do, is stored as it came. */
static bool lower_merge(Lowering *lowering, const Mutation *merge, GError **error)
{
    Editor *editor = &lowering->editor;
    const char *first = merge->address.key, *last = merge->source.key;
    if (!remove_before(lowering, first, error) || !advance(editor, first, error) ||
        !obstacles_seek(&lowering->obstacles, first, error))
        return false;
    g_autoptr(GBytes) sheet = g_bytes_new_static(merge->bytes.data, merge->bytes.size);
    if (editor->is_rewriting || !is_past(editor->old.reader.cell.key, last) ||
        !is_past(lowering->obstacles.key, last))
        return merge_cells(lowering, sheet, last, error);
    end_sheet(editor);
    emit(editor, last, g_steal_pointer(&sheet));
    return true;
}

static bool lower_column(const Records *records, const ColumnChange *change, Lowered *out, GError **error)
{
    g_autoptr(GPtrArray) displaced = lower_named(records, change, out, error);
    if (!displaced)
        return false;
    g_ptr_array_add(displaced, NULL);
    size_t count = change->merges ? change->merges->len : 0;
    const Mutation *const *merges = count ? (const Mutation *const *)change->merges->pdata : NULL;
    Lowering lowering = {{.out = out, .old = {.records = records, .column = change->column}},
                         {records, change->column, .last = count ? merges[count - 1]->source.key : NULL},
                         (const char *const *)displaced->pdata};
    bool is_lowered = true;
    for (size_t i = 0; is_lowered && i < count; i++)
        is_lowered = lower_merge(&lowering, merges[i], error);
    is_lowered = is_lowered && remove_before(&lowering, "", error) && end_rewriting(&lowering.editor, error);
    end_sheet(&lowering.editor);
    editor_clear(&lowering.editor);
    obstacles_clear(&lowering.obstacles);
    return is_lowered;
}

static bool add_merge(ColumnChange *change, const Mutation *merge, GError **error)
{
    const Mutation *before = change->merges ? change->merges->pdata[change->merges->len - 1] : NULL;
    if (before && key_compare(before->source.key, merge->address.key) >= 0)
        return error_set(error, EINVAL, "a batch's merges are out of order");
    if (!change->merges)
        change->merges = g_ptr_array_new();
    g_ptr_array_add(change->merges, (Mutation *)merge);
    return true;
}

static ColumnChange *change_of(const Records *records, GArray *changes, uint32_t column, GError **error)
{
    for (size_t i = changes->len; i > 0; i--)
        if (g_array_index(changes, ColumnChange, i - 1).column == column)
            return &g_array_index(changes, ColumnChange, i - 1);
    ColumnChange change = {.column = column};
    if (!sheets_are_used(records, column, &change.has_sheets, error))
        return NULL;
    change.named = change.has_sheets ? g_ptr_array_new() : NULL;
    g_array_append_val(changes, change);
    return &g_array_index(changes, ColumnChange, changes->len - 1);
}

/* Fills `changes`, and `others` with the Mutations that can concern no sheet. */
static bool sort_by_column(const Records *records, const Batch *batch, GArray *changes, GPtrArray *others,
                           GError **error)
{
    for (size_t i = 0; i < batch->mutations->len; i++) {
        const Mutation *mutation = &g_array_index(batch->mutations, Mutation, i);
        bool merges = mutation->kind == MUTATE_MERGE;
        if (!merges && mutation->address.space != SPACE_ENTRY) {
            g_ptr_array_add(others, (Mutation *)mutation);
            continue;
        }
        ColumnChange *change = change_of(records, changes, mutation->address.column, error);
        if (!change)
            return false;
        if (merges && !add_merge(change, mutation, error))
            return false;
        if (!merges)
            g_ptr_array_add(change->has_sheets ? change->named : others, (Mutation *)mutation);
    }
    return true;
}

bool batch_lower(const Records *records, const Batch *batch, Lowered *lowered, GError **error)
{
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(ColumnChange));
    g_array_set_clear_func(changes, column_change_clear);
    g_autoptr(GPtrArray) others = g_ptr_array_sized_new(batch->mutations->len);
    lowered->batch = batch;
    if (!sort_by_column(records, batch, changes, others, error))
        return false;
    if (others->len == batch->mutations->len)
        return true;
    if (!records_check(records, batch->expectations, NULL, error))
        return false;
    lowered->rewritten = *batch;
    lowered_start(lowered);
    for (size_t i = 0; i < others->len; i++)
        g_array_append_vals(lowered->rewritten.mutations, others->pdata[i], 1);
    for (size_t i = 0; i < changes->len; i++)
        if (!lower_column(records, &g_array_index(changes, ColumnChange, i), lowered, error))
            return false;
    return true;
}

/* Each copy of a region does this for itself, and one that was down takes several cuts in any order. So the
 * halves are divided no further, and owe nothing to the version of a compressor. */
static bool cut_column(Editor *editor, const char *key, GError **error)
{
    const SheetCell *first = &editor->old.reader.cell;
    if (!leafer_open_sheet(&editor->old, key, error))
        return false;
    if (!first->key || key_compare(first->key, key) >= 0)
        return true;
    editor->is_rewriting = editor->fresh.is_uncompressed = true;
    editor->slack = UINT16_MAX;
    if (!copy_before(editor, key, error))
        return false;
    end_sheet(editor);
    return end_rewriting(editor, error);
}

bool records_cut_sheets(const Records *records, const char *key, RegionSize *moved, GError **error)
{
    g_auto(Lowered) cuts = {0};
    lowered_start(&cuts);
    *moved = (RegionSize){0};
    for (uint32_t column = 0;; column++) {
        if (!records_find_column(records, SPACE_SHEET, &column, error))
            return false;
        if (column == ALL_COLUMNS)
            break;
        g_auto(Editor) editor = {.out = &cuts, .old = {.records = records, .column = column}};
        if (!cut_column(&editor, key, error))
            return false;
    }
    const GArray *mutations = cuts.batch->mutations;
    g_autofree RegionSize *changes = g_new0(RegionSize, mutations->len);
    g_autoptr(StoreBatch) staged = store_batch_new(records->store, true);
    if (!records_stage(records, cuts.batch, staged, changes, error))
        return false;
    for (size_t i = 0; i < mutations->len; i++)
        if (key_compare(g_array_index(mutations, Mutation, i).address.key, key) < 0)
            region_size_add(moved, changes[i]);
    return !mutations->len || store_commit(staged, error);
}
