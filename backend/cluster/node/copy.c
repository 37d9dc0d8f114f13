#include "cluster/node/copy.h"

#include "base/error.h"
#include "region/lower.h"
#include "region/sizes.h"
#include "store/export.h"

#include <string.h>

enum { COPY_VERSION = 1 };

struct Copies {
    Store *store;
    Atlas *atlas;
    Mutex fit_lock;  /* one thread changes the ranges at a time; taken before any copy's lock */
    Mutex tree_lock; /* taken last */
    GTree *tree;     /* of Copy, by table and start; no two overlap */
};

static Copy *copy_new(uint32_t table, const char *start, const char *stop)
{
    Copy *copy = g_atomic_rc_box_new0(Copy);
    copy->table = table;
    copy->start = g_strdup(start);
    copy->stop = g_strdup(stop);
    return copy;
}

static void copy_clear(void *data)
{
    Copy *copy = data;
    g_free(copy->start);
    g_free(copy->stop);
}

static void copy_unref(Copy *copy)
{
    g_atomic_rc_box_release_full(copy, copy_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Copy, copy_unref)

static int compare_copies(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    const Copy *x = a, *y = b;
    return x->table != y->table ? (x->table < y->table ? -1 : 1) : key_compare(x->start, y->start);
}

static GByteArray *copy_key(uint32_t table, const char *start)
{
    GByteArray *key = g_byte_array_new();
    put_u8(key, KEY_COPY);
    put_be32(key, table);
    put_string(key, start);
    return key;
}

static void stage_copy(Copies *copies, StoreBatch *batch, const Copy *copy, const CopyState *state)
{
    g_autoptr(GByteArray) key = copy_key(copy->table, copy->start);
    g_autoptr(GByteArray) record = g_byte_array_sized_new(96);
    put_u8(record, COPY_VERSION);
    put_string(record, copy->stop);
    const uint64_t numbers[] = {
        state->version.sequence, state->version.stamp, state->size.rows,  state->size.entries,
        state->size.bytes,       state->pledge,        state->is_partial, atlas_revision(copies->atlas)};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        put_varint(record, numbers[i]);
    store_put(batch, slice_of_array(key), slice_of_array(record));
}

static Copy *copy_decode(Slice key, Slice record, int64_t *revision, GError **error)
{
    Reader name = reader_of(key), in = reader_of(record);
    take_u8(&name);
    uint32_t table = take_be32(&name);
    g_autofree char *start = take_string(&name);
    if (!reader_finish(&name, "copy", error) || !take_version(&in, COPY_VERSION, "copy", error))
        return NULL;
    g_autofree char *stop = take_string(&in);
    g_autoptr(Copy) copy = copy_new(table, start, stop);
    CopyState *state = &copy->state;
    uint64_t *const numbers[] = {&state->version.sequence, &state->version.stamp, &state->size.rows,
                                 &state->size.entries,     &state->size.bytes,    &state->pledge};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        *numbers[i] = take_varint(&in);
    state->is_partial = take_at_most(&in, 1);
    *revision = (int64_t)take_at_most(&in, INT64_MAX);
    return reader_finish(&in, "copy", error) ? g_steal_pointer(&copy) : NULL;
}

bool copy_state_in(const Records *records, KeyRange range, CopyState *state)
{
    g_autoptr(GByteArray) key = copy_key(records->table, range.start);
    g_autoptr(GBytes) record = NULL;
    int64_t revision;
    g_autoptr(Copy) copy =
        store_get(records->store, records->snapshot, slice_of_array(key), &record, NULL) && record
            ? copy_decode(slice_of_array(key), slice_of_bytes(record), &revision, NULL)
            : NULL;
    if (copy)
        *state = copy->state;
    return copy && strcmp(copy->stop, range.stop) == 0;
}

static bool load_all(Copies *copies, GError **error)
{
    g_autoptr(Cursor) cursor = store_cursor_over(copies->store, NULL, KEY_COPY);
    for (; cursor_valid(cursor); cursor_next(cursor)) {
        g_autoptr(GBytes) record = cursor_value(cursor, error);
        int64_t revision = 0;
        Copy *copy =
            record ? copy_decode(cursor_key(cursor), slice_of_bytes(record), &revision, error) : NULL;
        if (!copy)
            return false;
        g_tree_insert(copies->tree, copy, copy);
        /* Trusting an older map would erase regions that it does not know. */
        if (revision > atlas_revision(copies->atlas))
            return error_set(
                error, ESTALE,
                "etcd has an older map of the cluster than this node has seen; was it restored?");
    }
    return cursor_finish(cursor, error);
}

Copies *copies_load(Store *store, Atlas *atlas, GError **error)
{
    Copies *copies = g_new0(Copies, 1);
    copies->store = store;
    copies->atlas = atlas;
    copies->tree = g_tree_new_full(compare_copies, NULL, (GDestroyNotify)copy_unref, NULL);
    if (load_all(copies, error))
        return copies;
    copies_free(copies);
    return NULL;
}

void copies_free(Copies *copies)
{
    if (copies)
        g_tree_unref(copies->tree);
    g_free(copies);
}

static GPtrArray *copy_array_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)copy_unref);
}

static GPtrArray *find_overlapping(Copies *copies, uint32_t table, KeyRange range)
{
    GPtrArray *found = copy_array_new();
    WITH_MUTEX(&copies->tree_lock);
    GTreeNode *after =
        g_tree_upper_bound(copies->tree, &(Copy){.table = table, .start = (char *)range.start});
    GTreeNode *before = after ? g_tree_node_previous(after) : g_tree_node_last(copies->tree);
    for (GTreeNode *node = before ? before : after; node; node = g_tree_node_next(node)) {
        Copy *copy = g_tree_node_key(node);
        if (copy->table > table || (copy->table == table && !key_is_before(copy->start, range.stop)))
            break;
        if (copy->table == table && key_is_before(range.start, copy->stop))
            g_ptr_array_add(found, g_atomic_rc_box_acquire(copy));
    }
    return found;
}

static bool fits(const Copy *copy, const Placement *placement)
{
    return strcmp(copy->start, placement->start) == 0 && strcmp(copy->stop, placement->stop) == 0;
}

/* Stores `fresh` in place of `old`, which are locked. */
static bool replace(Copies *copies, const GPtrArray *old, const GPtrArray *fresh, GError **error)
{
    g_autoptr(StoreBatch) batch = store_batch_new(copies->store, true);
    for (size_t i = 0; i < old->len; i++) {
        const Copy *copy = old->pdata[i];
        g_autoptr(GByteArray) key = copy_key(copy->table, copy->start);
        store_delete(batch, slice_of_array(key));
    }
    for (size_t i = 0; i < fresh->len; i++)
        stage_copy(copies, batch, fresh->pdata[i], &((const Copy *)fresh->pdata[i])->state);
    if (!store_commit(batch, error))
        return false;
    WITH_MUTEX(&copies->tree_lock);
    for (size_t i = 0; i < old->len; i++) {
        ((Copy *)old->pdata[i])->is_gone = true;
        g_tree_remove(copies->tree, old->pdata[i]);
    }
    for (size_t i = 0; i < fresh->len; i++)
        g_tree_insert(copies->tree, g_atomic_rc_box_acquire(fresh->pdata[i]), fresh->pdata[i]);
    return true;
}

static Copy *part_of(const Copy *whole, const char *start, const char *stop)
{
    Copy *part = copy_new(whole->table, start, stop);
    part->state = whole->state;
    part->is_confirmed = whole->is_confirmed;
    part->is_suspect = whole->is_suspect;
    return part;
}

/* Makes `key` a bound, if it lies inside a copy. */
static bool cut_at(Copies *copies, uint32_t table, const char *key, GError **error)
{
    g_autofree char *next = key_after(key);
    g_autoptr(GPtrArray) old = find_overlapping(copies, table, (KeyRange){key, next});
    Copy *whole = old->len ? old->pdata[0] : NULL;
    if (!whole || key_compare(whole->start, key) >= 0)
        return true;
    g_ptr_array_set_size(old, 1);
    WITH_MUTEX(&whole->lock);
    Copy *left = part_of(whole, whole->start, key), *right = part_of(whole, key, whole->stop);
    g_autoptr(GPtrArray) fresh = copy_array_new();
    g_ptr_array_add(fresh, left);
    g_ptr_array_add(fresh, right);
    Records records = {copies->store, NULL, table};
    RegionSize moved;
    g_autoptr(GError) cause = NULL;
    /* A partial copy is of no more use, and its sheets may overlap, so that one would stay across the bound.
     */
    bool is_cut = whole->state.is_partial ? records_each_stretch(&records, (const char[]){SPACE_SHEET, 0},
                                                                 (KeyRange){whole->start, whole->stop},
                                                                 records_erase_stretch, copies->store, &cause)
                                          : records_cut_sheets(&records, key, &moved, &cause);
    if (!is_cut && error_code(cause) != EIO)
        return error_move(error, &cause);
    if (cause || (!whole->state.is_partial &&
                  !sizes_sum(&records, (KeyRange){whole->start, key}, &left->state.size, NULL)))
        left->is_suspect = right->is_suspect = true;
    region_size_subtract(&right->state.size, left->state.size);
    return replace(copies, old, fresh, error);
}

/* `parts` lie in the region. They make a whole copy only if they cover it with one version. */
static Copy *join_parts(const Placement *placement, const GPtrArray *parts)
{
    Copy *whole = copy_new(placement->table, placement->start, placement->stop);
    const char *reached = placement->start;
    whole->is_confirmed = parts->len > 0;
    for (size_t i = 0; i < parts->len; i++) {
        const Copy *part = parts->pdata[i];
        bool differs = i > 0 && !version_equal(whole->state.version, part->state.version);
        whole->state.is_partial |= part->state.is_partial || differs || strcmp(part->start, reached) != 0;
        whole->state.version = part->state.version;
        whole->state.pledge = MAX(whole->state.pledge, part->state.pledge);
        region_size_add(&whole->state.size, part->state.size);
        whole->is_confirmed &= part->is_confirmed;
        whole->is_suspect |= part->is_suspect;
        reached = part->stop;
    }
    whole->state.is_partial |= parts->len && strcmp(reached, placement->stop) != 0;
    return whole;
}

/* The placement is read under the lock, so no thread fits the ranges to an older one than another did. */
static bool fit(Copies *copies, uint64_t region, GError **error)
{
    WITH_MUTEX(&copies->fit_lock);
    g_autoptr(Placement) placement = atlas_region(copies->atlas, region);
    if (!placement)
        return true;
    if (!cut_at(copies, placement->table, placement->start, error) ||
        !cut_at(copies, placement->table, placement->stop, error))
        return false;
    g_autoptr(GPtrArray) parts = find_overlapping(copies, placement->table, range_of(placement));
    if (parts->len == 1 && fits(parts->pdata[0], placement))
        return true;
    for (size_t i = 0; i < parts->len; i++)
        pthread_mutex_lock(&((Copy *)parts->pdata[i])->lock);
    g_autoptr(GPtrArray) fresh = copy_array_new();
    g_ptr_array_add(fresh, join_parts(placement, parts));
    bool replaced = replace(copies, parts, fresh, error);
    for (size_t i = 0; i < parts->len; i++)
        pthread_mutex_unlock(&((Copy *)parts->pdata[i])->lock);
    return replaced;
}

static void grip_lock(Grip *grip, Copies *copies, Copy *copy)
{
    pthread_mutex_lock(&copy->lock);
    *grip = (Grip){copies, g_atomic_rc_box_acquire(copy), NULL, {copies->store, NULL, copy->table}};
}

bool grip_take(Grip *grip, Copies *copies, uint64_t region, GError **error)
{
    for (;;) {
        g_autoptr(Placement) placement = atlas_region(copies->atlas, region);
        if (!placement)
            return error_set(error, EREMCHG, "the region has changed");
        g_autoptr(GPtrArray) found = find_overlapping(copies, placement->table, range_of(placement));
        if (found->len == 1 && fits(found->pdata[0], placement)) {
            grip_lock(grip, copies, found->pdata[0]);
            grip->placement = atlas_region(copies->atlas, region);
            if (!grip->copy->is_gone && grip->placement && fits(grip->copy, grip->placement))
                return true;
            grip_release(grip);
        }
        if (!fit(copies, region, error))
            return false;
    }
}

void grip_release(Grip *grip)
{
    if (grip->copy)
        pthread_mutex_unlock(&grip->copy->lock);
    g_clear_pointer(&grip->copy, copy_unref);
    g_clear_pointer(&grip->placement, placement_unref);
}

bool grip_commit(Grip *grip, const Batch *batch, CopyState *state, bool measure, GError **error)
{
    g_autoptr(StoreBatch) staged = store_batch_new(grip->copies->store, !batch || batch->use_reserve);
    size_t count = batch && measure ? batch->mutations->len : 0;
    g_autofree RegionSize *changes = g_new0(RegionSize, count);
    if (batch && !records_stage(&grip->records, batch, staged, changes, error))
        return false;
    for (size_t i = 0; i < count; i++)
        region_size_add(&state->size, changes[i]);
    stage_copy(grip->copies, staged, grip->copy, state);
    if (!store_commit(staged, error))
        return false;
    grip->copy->state = *state;
    return true;
}

bool grip_erase(Grip *grip, GError **error)
{
    Copy *copy = grip->copy;
    Store *store = grip->copies->store;
    copy->is_confirmed = false;
    copy->ticket = 0;
    g_autoptr(GByteArray) first =
        address_bound(copy->table, &(Address){SPACE_BODY, 0, copy->start, 0}, false);
    g_autoptr(GByteArray) last = address_bound(copy->table, &(Address){SPACE_BODY, 0, copy->stop, 0}, true);
    return grip_commit(grip, NULL, &(CopyState){.is_partial = true}, false, error) &&
           records_each_stretch(&grip->records, ALL_SPACES, (KeyRange){copy->start, copy->stop},
                                records_erase_stretch, store, error) &&
           bodies_finish_drops(store, slice_of_array(first), slice_of_array(last), error);
}

static bool is_needed(const Placement *placement, const char *node)
{
    return placement && (node_list_has(&placement->copies, node) || node_list_has(&placement->wanted, node));
}

/* Leaves a partial copy with nothing in it. `*is_empty` stays false if the copy is needed. */
static bool empty_if_unneeded(Copies *copies, Copy *copy, const char *node, bool *is_empty, GError **error)
{
    g_autoptr(Placement) placement = atlas_region_at(copies->atlas, copy->table, copy->start);
    if (placement && !fits(copy, placement))
        return fit(copies, placement->id, error);
    if (is_needed(placement, node))
        return true;
    g_auto(Grip) grip = {0};
    grip_lock(&grip, copies, copy);
    grip.placement = atlas_region_at(copies->atlas, copy->table, copy->start);
    if (copy->is_gone || is_needed(grip.placement, node) || (grip.placement && !fits(copy, grip.placement)))
        return true;
    return (*is_empty = grip_erase(&grip, error));
}

static bool forget_if_empty(Copies *copies, Copy *copy, GError **error)
{
    WITH_MUTEX(&copies->fit_lock);
    WITH_MUTEX(&copy->lock);
    if (copy->is_gone || copy->ticket || !copy->state.is_partial) /* a join has begun meanwhile */
        return true;
    g_autoptr(GPtrArray) old = g_ptr_array_new(), none = g_ptr_array_new();
    g_ptr_array_add(old, copy);
    return replace(copies, old, none, error);
}

static GPtrArray *list_all(Copies *copies)
{
    GPtrArray *all = copy_array_new();
    WITH_MUTEX(&copies->tree_lock);
    for (GTreeNode *node = g_tree_node_first(copies->tree); node; node = g_tree_node_next(node))
        g_ptr_array_add(all, g_atomic_rc_box_acquire(g_tree_node_key(node)));
    return all;
}

bool copies_collect(Copies *copies, const char *node, const _Atomic bool *stop, GError **error)
{
    g_autoptr(GPtrArray) all = list_all(copies);
    g_autoptr(GError) first = NULL;
    for (size_t i = 0; i < all->len && !*stop; i++) {
        bool is_empty = false;
        if (empty_if_unneeded(copies, all->pdata[i], node, &is_empty, first ? NULL : &first) && is_empty)
            forget_if_empty(copies, all->pdata[i], first ? NULL : &first);
    }
    return !first || error_move(error, &first);
}
