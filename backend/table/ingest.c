#include "table/ingest.h"

#include "region/sheet.h"
#include "table/acl.h"
#include "table/internal.h"
#include "table/trace.h"
#include "table/xattr.h"

#include <string.h>

enum {
    FILE_ROWS_MAX = 32,         /* in a group whose cells are looked up one by one */
    DIRECTORIES_MAX = 512,      /* in a group, over all columns */
    GROUPS_PER_REGION_MIN = 16, /* a split need not open sheets that are this small beside their region */
    TRIES_MAX = 10,
};

typedef struct {
    size_t key_size;
    const char *parent; /* equal ones are the same pointer */
    uint64_t weight;    /* that it adds to its region */
    bool is_marked;     /* its change needs a mark, so it goes into no sheet */
} RowFacts;

typedef struct {
    Tables *tables;
    const Ingestion *in;
    RowFacts *rows;
} Job;

/* The rows [first, end), which commit together. */
typedef struct {
    const Job *job;
    size_t first, end;
    bool as_files;
} Group;

/* A directory that a change puts cells or directories into. */
typedef struct {
    Slot slot;
    bool takes_files; /* and no cells in sheets */
    int new_directories;
} Parent;

static void parent_free(void *parent)
{
    slot_clear(&((Parent *)parent)->slot);
    g_free(parent);
}

/* One change's work on one column. */
typedef struct {
    Change *change;
    const Ingestion *in;
    Access *access;
    uint32_t column;
    GHashTable *parents; /* from key to Parent */
} Work;

static Work work_start(Change *change, const Group *group, Access *access, uint32_t column)
{
    return (Work){change, group->job->in, access, column,
                  g_hash_table_new_full(g_str_hash, g_str_equal, NULL, parent_free)};
}

static void work_clear(Work *work)
{
    g_hash_table_unref(work->parents);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Work, work_clear)

static void touch_parents(Work *work)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, work->parents);
    for (Parent *parent; g_hash_table_iter_next(&each, NULL, (void **)&parent);) {
        slot_touch(work->change, &parent->slot, parent->new_directories);
        mark_row(work->change, &parent->slot.path);
    }
}

static RowPath path_in(const Work *work, const char *key)
{
    return (RowPath){work->in->table, work->column, key};
}

static NewRow new_row(const Work *work, uint32_t mode)
{
    const Ingestion *in = work->in;
    return (NewRow){.mode = mode, .umask = in->umask, .uid = in->caller->uid, .gid = in->caller->gid};
}

static bool refuse_kind(const Work *work, const char *key, int code, const char *kind, GError **error)
{
    RowPath path = path_in(work, key);
    g_autofree char *text = row_path_text(work->change->tables, &path);
    return error_set(error, code, "%s is %s", text, kind);
}

static bool check_directory(const Work *work, const Slot *slot, GError **error)
{
    return S_ISDIR(slot->entry->mode) ||
           refuse_kind(work, slot->path.key, ENOTDIR, "a file, so no row can lie below it", error);
}

/* Errors: ENOENT, ENOTDIR and EACCES. */
static Parent *require_parent(Work *work, const char *key, GError **error)
{
    Parent *known = g_hash_table_lookup(work->parents, key);
    if (known)
        return known;
    Change *change = work->change;
    RowRef ref = {.path = path_in(work, g_string_chunk_insert(change->keys, key))};
    g_auto(Slot) slot = {0};
    if (!slot_require(change, &ref, &slot, error) || !check_directory(work, &slot, error) ||
        !access_check(work->access, &ref.path, W_OK | X_OK, error))
        return NULL;
    g_autoptr(GTree) xattrs = row_xattrs(change->tables, change->table, slot.entry, error);
    if (!xattrs)
        return NULL;
    /* Only a look-up tells whose cell a sticky directory protects. */
    bool takes_files =
        g_tree_lookup(xattrs, DEFAULT_ACL) || (slot.entry->mode & S_ISVTX && work->in->caller->uid);
    Parent *parent = g_new(Parent, 1);
    *parent = (Parent){{ref.path, g_steal_pointer(&slot.entry)}, takes_files, 0};
    g_hash_table_insert(work->parents, (char *)ref.path.key, parent);
    return parent;
}

/* The column's first cell in `row` or a later one. */
static const LoadedCell *cell_from(const LoadedColumn *column, size_t row)
{
    const LoadedCell *low = column->cells;
    for (size_t count = column->count; count > 0;) {
        size_t half = count / 2;
        bool is_before = low[half].row < row;
        low += is_before ? half + 1 : 0;
        count = is_before ? count - half - 1 : half;
    }
    return low;
}

/* Makes the shallowest missing directory on the way to `key`. `seen` has the keys that need no more.
 * It stops at a directory that the caller may not search, so that no message tells what lies below. */
static bool make_one_directory(Work *work, const char *key, GHashTable *seen, GError **error)
{
    Change *change = work->change;
    for (unsigned depth = 0, last = key_depth(key); depth <= last; depth++) {
        g_autofree char *ancestor = key_ancestor(key, depth);
        void *is_new;
        if (g_hash_table_lookup_extended(seen, ancestor, NULL, &is_new)) {
            if (is_new)
                return true;
            continue;
        }
        RowPath path = path_in(work, g_string_chunk_insert(change->keys, ancestor));
        g_auto(Slot) slot = {0};
        if (!slot_find(change, &path, &slot, error))
            return false;
        g_hash_table_insert(seen, (char *)path.key, GINT_TO_POINTER(!slot.entry));
        if (slot.entry) {
            if (!check_directory(work, &slot, error) ||
                !access_check_entry(work->access, &path, slot.entry, X_OK, error))
                return false;
            continue;
        }
        g_autofree char *above = key_parent(ancestor);
        Parent *parent = require_parent(work, above, error);
        NewRow row = new_row(work, S_IFDIR | ACCESSPERMS);
        if (!parent || !slot_create(change, &slot, &row, change->table, parent->slot.entry, error))
            return false;
        slot_save_name(change, &slot);
        parent->new_directories++;
        return true;
    }
    return true;
}

typedef struct {
    const Group *group;
    bool has_made_any;
} Making;

/* A new directory inherits from its parent as that is stored, so each change makes one level. */
static bool plan_directories(Change *change, void *data, GError **error)
{
    Making *making = data;
    const Group *group = making->group;
    const Ingestion *in = group->job->in;
    g_autoptr(Access) access = access_new(change->tables, in->caller);
    for (const LoadedColumn *column = in->columns; column < in->columns + in->column_count; column++) {
        g_auto(Work) work = work_start(change, group, access, column->id);
        g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
        const char *previous = NULL;
        const LoadedCell *end = cell_from(column, group->end);
        for (const LoadedCell *cell = cell_from(column, group->first); cell < end; cell++) {
            const char *parent = group->job->rows[cell->row].parent;
            if (parent != previous && !make_one_directory(&work, parent, seen, error))
                return false;
            previous = parent;
        }
        touch_parents(&work);
    }
    making->has_made_any = change->steps->len > 0;
    return true;
}

static bool check_replaceable(const Work *work, const Slot *slot, GHashTable *linked, GError **error)
{
    const Entry *entry = slot->entry;
    if (!S_ISREG(entry->mode))
        return refuse_kind(work, slot->path.key, EISDIR, S_ISDIR(entry->mode) ? "a directory" : "not a file",
                           error);
    if (entry->shared && !g_hash_table_add(linked, GSIZE_TO_POINTER(entry->ino)))
        return refuse_kind(work, slot->path.key, EXDEV, "a hard link to another cell of the row", error);
    return access_check(work->access, &slot->path, W_OK, error);
}

/* `linked` has the inode numbers of the hard-linked files that the change writes. */
static bool put_file(Work *work, const Parent *parent, const char *key, Slice value, GHashTable *linked,
                     GError **error)
{
    Change *change = work->change;
    RowPath path = path_in(work, key);
    NewRow row = new_row(work, S_IFREG | DEFFILEMODE);
    g_auto(Slot) slot = {0};
    if (!slot_find(change, &path, &slot, error))
        return false;
    bool has_body = slot.entry && !slot.entry->content;
    if (!(slot.entry ? check_replaceable(work, &slot, linked, error)
                     : slot_create(change, &slot, &row, change->table, parent->slot.entry, error)))
        return false;
    Entry *entry = slot.entry;
    Mutation mutation = {
        .kind = MUTATE_PUNCH, .address = home_address(SPACE_BODY, entry), .range = {0, FILE_BYTES_MAX}};
    if (has_body)
        change_add(change, mutation, false);
    g_clear_pointer(&entry->content, g_bytes_unref);
    /* A file keeps its body, where a reader that has just seen its entry will look. */
    if ((has_body && entry->size) || value.size > CELL_BYTES_MAX)
        change_add(
            change,
            (Mutation){MUTATE_WRITE, mutation.address, value, .codec = column_codec(change->tables, &path)},
            false);
    else
        entry->content = g_bytes_new(value.data, value.size);
    entry->size = value.size;
    entry->holes = 0;
    if (work->in->caller->uid) /* as the kernel does at a write */
        entry->mode &= ~(S_ISUID | (entry->mode & S_IXGRP ? S_ISGID : 0));
    entry->mtime = time_now();
    slot_save(change, &slot);
    return true;
}

static void add_merge(Work *work, SheetWriter *sheet)
{
    GBytes *record = sheet_finish(sheet);
    g_ptr_array_add(work->change->values, record);
    change_add(work->change, sheet_merge(sheet, work->column, record), false);
    trace_sheet(work->change, work->column, record);
}

/* Takes `*stamp`'s inode number and the ones after it. */
static bool plan_column(Work *work, const Group *group, const LoadedColumn *column, Stamp *stamp,
                        GHashTable *linked, GError **error)
{
    g_auto(SheetWriter) sheet = {0};
    const Parent *parent = NULL;
    const char *previous = NULL;
    const LoadedCell *end = cell_from(column, group->end);
    for (const LoadedCell *cell = cell_from(column, group->first); cell < end; cell++) {
        const RowFacts *row = &group->job->rows[cell->row];
        const char *key = work->in->keys[cell->row];
        if (!parent || row->parent != previous) {
            if (!(parent = require_parent(work, previous = row->parent, error)))
                return false;
            const Entry *directory = parent->slot.entry;
            stamp->gid = directory->mode & S_ISGID ? directory->gid : work->in->caller->gid;
        }
        if (group->as_files || parent->takes_files || row->is_marked || cell->value.size > CELL_BYTES_MAX) {
            if (!put_file(work, parent, key, cell->value, linked, error))
                return false;
        } else {
            sheet_add(&sheet, &(SheetCell){key, row->key_size, cell->value, *stamp});
            stamp->ino++;
            if (sheet_is_full(&sheet, 1))
                add_merge(work, &sheet);
        }
    }
    if (sheet.count)
        add_merge(work, &sheet);
    touch_parents(work);
    return true;
}

static bool plan_cells(Change *change, void *data, GError **error)
{
    const Group *group = data;
    const Ingestion *in = group->job->in;
    const LoadedColumn *end = in->columns + in->column_count;
    size_t count = 0;
    for (const LoadedColumn *column = in->columns; column < end; column++)
        count += cell_from(column, group->end) - cell_from(column, group->first);
    Stamp stamp = {
        .revision = 1, .mode = DEFFILEMODE & ~in->umask, .uid = in->caller->uid, .time = time_now()};
    if (!group->as_files && !tables_take_inodes(change->tables, count, &stamp.ino, error))
        return false;
    g_autoptr(Access) access = access_new(change->tables, in->caller);
    g_autoptr(GHashTable) linked = g_hash_table_new(NULL, NULL);
    for (const LoadedColumn *column = in->columns; column < end; column++) {
        g_auto(Work) work = work_start(change, group, access, column->id);
        if (!plan_column(&work, group, column, &stamp, linked, error))
            return false;
    }
    return true;
}

static bool try_group(Group *group, GError **error)
{
    Tables *tables = group->job->tables;
    uint32_t table = group->job->in->table;
    Making making = {group, true};
    while (making.has_made_any)
        if (!change_run(tables, table, plan_directories, &making, error))
            return false;
    return change_run(tables, table, plan_cells, group, error);
}

/* Someone may move or remove a directory between its making and its filling. */
static bool commit_group(Group *group, GError **error)
{
    for (int tries = 1;; tries++) {
        g_autoptr(GError) cause = NULL;
        if (try_group(group, &cause))
            return true;
        if (error_code(cause) != ENOENT || tries == TRIES_MAX)
            return error_move(error, &cause);
    }
}

/* What only some rows are to blame for is narrowed down by halving. */
static bool store_group(Group group, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (commit_group(&group, &cause))
        return true;
    int code = error_code(cause);
    bool needs_files = !group.as_files && (code == EEXIST || code == EXDEV);
    if (!needs_files && code != EXDEV && code != EACCES && code != ENOTDIR && code != EISDIR)
        return error_move(error, &cause);
    size_t count = group.end - group.first, middle = group.first + count / 2;
    if (needs_files && count <= (code == EEXIST ? FILE_ROWS_MAX : 1))
        return store_group((Group){group.job, group.first, group.end, true}, error);
    if (count == 1) {
        group.job->in->refused(group.job->in->data, group.first, cause->message);
        return true;
    }
    return store_group((Group){group.job, group.first, middle, group.as_files}, error) &&
           store_group((Group){group.job, middle, group.end, group.as_files}, error);
}

/* A row below the one before starts a group, so that it finds that one's cells in its way. */
static bool choose_group(Group *group, GError **error)
{
    const Job *job = group->job;
    const Ingestion *in = job->in;
    g_autoptr(Schema) schema = tables_schema(job->tables, in->table, error);
    g_autoptr(RegionMap) map = schema ? route_map(job->tables, in->table, error) : NULL;
    if (!map)
        return false;
    const char *stop = map->regions[region_map_find(map, in->keys[group->first])].stop;
    uint64_t weight = 0, directories = 0;
    size_t row = group->first;
    do {
        weight += job->rows[row].weight;
        directories += row > group->first && job->rows[row].parent != job->rows[row - 1].parent;
        row++;
    } while (row < in->key_count && weight < schema->split.region_bytes / GROUPS_PER_REGION_MIN &&
             directories * in->column_count < DIRECTORIES_MAX && key_is_before(in->keys[row], stop) &&
             !key_is_within(in->keys[row], in->keys[row - 1]));
    group->end = row;
    return true;
}

static RowFacts *learn_rows(const Ingestion *in, GStringChunk *parents)
{
    RowFacts *rows = g_new0(RowFacts, in->key_count);
    g_autoptr(GString) parent = g_string_new(NULL);
    for (size_t i = 0; i < in->key_count; i++) {
        const char *key = in->keys[i], *name = key_name(key);
        size_t size = name > key ? name - key - 1 : 0;
        bool is_same = i > 0 && size == parent->len && memcmp(key, parent->str, size) == 0;
        if (!is_same)
            g_string_append_len(g_string_truncate(parent, 0), key, (gssize)size);
        rows[i].parent = is_same ? rows[i - 1].parent : g_string_chunk_insert_const(parents, parent->str);
        rows[i].key_size = strlen(key);
        rows[i].is_marked = in->column_count && mark_is_wanted(&(RowPath){in->table, in->columns[0].id, key});
    }
    for (const LoadedColumn *column = in->columns; column < in->columns + in->column_count; column++)
        for (size_t i = 0; i < column->count; i++) {
            const LoadedCell *cell = &column->cells[i];
            rows[cell->row].weight += ENTRY_OVERHEAD_BYTES + cell->value.size;
        }
    return rows;
}

bool rows_ingest(Tables *tables, const Ingestion *ingestion, GError **error)
{
    g_autoptr(GStringChunk) parents = g_string_chunk_new(KIB);
    g_autofree RowFacts *rows = learn_rows(ingestion, parents);
    Job job = {tables, ingestion, rows};
    for (Group group = {.job = &job}; group.first < ingestion->key_count; group.first = group.end)
        if (!choose_group(&group, error) || !store_group(group, error))
            return false;
    return true;
}
