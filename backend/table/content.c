/* A body and its entry can lie in different regions. New bytes then go first, with no intent: a crash in
 * between leaves bytes past the file's size, so whatever makes a file longer clears those first. */
#include "table/content.h"

#include "base/limits.h"
#include "table/acl.h"
#include "table/internal.h"
#include "table/xattr.h"

#define STEP_BYTES GIB /* the most data that one change cuts away */
#define CLONE_BYTES_MAX (256 * MIB)
#define RUN_BYTES_MAX (4 * MIB) /* how far a clone looks ahead for the end of a run */

Codec column_codec(Tables *tables, const RowPath *path)
{
    g_autoptr(Schema) schema = tables_schema(tables, path->table, NULL);
    const Column *column = schema ? schema_column(schema, path->column) : NULL;
    return column ? column->codec : CODEC_NONE;
}

static bool plan_body(Change *change, void *ref, GError **error)
{
    g_auto(Slot) slot = {0};
    if (!slot_require(change, ref, &slot, error))
        return false;
    GBytes *content = g_steal_pointer(&slot.entry->content);
    if (!content)
        return true;
    g_ptr_array_add(change->values, content);
    change_add(change,
               (Mutation){.kind = MUTATE_WRITE,
                          .address = home_address(SPACE_BODY, slot.entry),
                          .bytes = slice_of_bytes(content),
                          .codec = column_codec(change->tables, &slot.path)},
               false);
    change_use_reserve(change);
    slot_save(change, &slot);
    return true;
}

/* A loaded cell first gets a body, in a change of its own. */
static bool change_body(Tables *tables, const RowRef *ref, ChangePlan plan, void *data, GError **error)
{
    for (;;) {
        g_autoptr(GError) cause = NULL;
        if (change_run(tables, ref->path.table, plan, data, &cause))
            return true;
        if (error_code(cause) != ENODATA)
            return error_move(error, &cause);
        if (!change_run(tables, ref->path.table, plan_body, (void *)ref, error))
            return false;
    }
}

static bool require_file(Change *change, const RowRef *ref, Slot *slot, GError **error)
{
    return slot_require(change, ref, slot, error) &&
           (!slot->entry->content || error_set(error, ENODATA, "the file has no body yet")) &&
           (S_ISREG(slot->entry->mode) ||
            error_set(error, S_ISDIR(slot->entry->mode) ? EISDIR : EINVAL, "that is not a file")) &&
           (!ref->lock_session || locks_fence(change, slot->entry, ref->lock_session, error));
}

static bool check_end(uint64_t offset, uint64_t length, GError **error)
{
    return (offset <= FILE_BYTES_MAX && length <= FILE_BYTES_MAX - offset) ||
           error_set(error, EFBIG, "a file must be smaller than 8 PiB");
}

/* Adds to `*data` how many bytes of `range` hold data. */
static bool count_data(Change *change, const Entry *entry, Span range, uint64_t *data, GError **error)
{
    uint64_t end = MIN(range.end, entry->size);
    if (!entry->holes) {
        *data += end - MIN(range.start, end);
        return true;
    }
    Address body = home_address(SPACE_BODY, entry);
    for (; range.start < end; range.start = range.end) {
        range.end = end;
        g_autoptr(GArray) spans = route_spans(change->tables, change->table, &body, &range, error);
        if (!spans)
            return false;
        for (size_t i = 0; i < spans->len; i++)
            *data += g_array_index(spans, Span, i).end - g_array_index(spans, Span, i).start;
    }
    return true;
}

/* Rewriting a chunk may fill tiny holes unseen, so the count of holes can be a little high. */
static void set_size(Entry *entry, uint64_t size, uint64_t data_removed, uint64_t data_added)
{
    uint64_t data = entry->size - entry->holes;
    data = data - MIN(data, data_removed) + data_added;
    entry->size = size;
    entry->holes = size - MIN(size, data);
    entry->mtime = time_now();
}

static void add_punch(Change *change, const Entry *entry, Span range, bool loose)
{
    change_add(change,
               (Mutation){.kind = MUTATE_PUNCH, .address = home_address(SPACE_BODY, entry), .range = range},
               loose);
}

static void clear_past_end(Change *change, const Entry *entry)
{
    add_punch(change, entry, (Span){entry->size, FILE_BYTES_MAX}, true);
}

typedef struct {
    const RowRef *ref;
    const Write *writes;
    size_t count;
    struct timespec mtime;
    bool use_reserve;
    Write *appended; /* the one write, if its offset is to be the file's size */
} Writing;

static bool plan_write(Change *change, void *data, GError **error)
{
    const Writing *writing = data;
    g_auto(Slot) slot = {0};
    if (!require_file(change, writing->ref, &slot, error))
        return false;
    Entry *entry = slot.entry;
    if (writing->appended)
        writing->appended->offset = entry->size;
    uint64_t size = entry->size, replaced = 0, added = 0, appended = 0;
    for (const Write *write = writing->writes; write < writing->writes + writing->count; write++) {
        Span range = {write->offset, write->offset + write->bytes.size};
        if (!check_end(write->offset, write->bytes.size, error) ||
            !count_data(change, entry, range, &replaced, error))
            return false;
        size = MAX(size, range.end);
        added += write->bytes.size;
        appended += MAX(range.end, entry->size) - MAX(range.start, entry->size);
    }
    if (appended < size - entry->size)
        clear_past_end(change, entry);
    Mutation mutation = {.kind = MUTATE_WRITE,
                         .address = home_address(SPACE_BODY, entry),
                         .codec = column_codec(change->tables, &slot.path)};
    for (size_t i = 0; i < writing->count; i++) {
        mutation.offset = writing->writes[i].offset;
        mutation.bytes = writing->writes[i].bytes;
        change_add(change, mutation, true);
    }
    set_size(entry, size, replaced, added);
    entry->mtime = writing->mtime;
    change->use_reserve = writing->use_reserve;
    slot_save(change, &slot);
    return true;
}

bool row_write(Tables *tables, const RowRef *ref, const Write *writes, size_t count, struct timespec mtime,
               bool use_reserve, GError **error)
{
    Writing writing = {ref, writes, count, mtime, use_reserve, NULL};
    return change_body(tables, ref, plan_write, &writing, error);
}

bool row_append(Tables *tables, const RowRef *ref, Slice bytes, GError **error)
{
    Write write = {.bytes = bytes};
    return change_body(tables, ref, plan_write, &(Writing){ref, &write, 1, time_now(), false, &write}, error);
}

/* Cuts `range` away from its end, a step at a time. `cut_from` is where the last step began. */
typedef struct {
    const RowRef *ref;
    Span range;
    bool sets_size;
    uint64_t cut_from;
} Cutting;

static bool plan_cut(Change *change, void *data, GError **error)
{
    Cutting *cutting = data;
    g_auto(Slot) slot = {0};
    if (!require_file(change, cutting->ref, &slot, error))
        return false;
    Entry *entry = slot.entry;
    Span step = {cutting->range.start, MIN(cutting->range.end, entry->size)};
    if (entry->size - entry->holes > STEP_BYTES && step.end > step.start + STEP_BYTES)
        step.start = step.end - STEP_BYTES;
    uint64_t removed = 0;
    if (!count_data(change, entry, step, &removed, error))
        return false;
    if (step.start < step.end)
        add_punch(change, entry, step, false);
    else if (cutting->sets_size && step.start > entry->size)
        clear_past_end(change, entry);
    change_use_reserve(change);
    set_size(entry, cutting->sets_size ? step.start : entry->size, removed, 0);
    slot_save(change, &slot);
    cutting->cut_from = step.start;
    return true;
}

static bool cut(Tables *tables, Cutting cutting, GError **error)
{
    do {
        if (!change_body(tables, cutting.ref, plan_cut, &cutting, error))
            return false;
        cutting.range.end = cutting.cut_from;
    } while (cutting.range.start < cutting.range.end);
    return true;
}

bool row_truncate(Tables *tables, const RowRef *ref, uint64_t size, GError **error)
{
    return check_end(size, 0, error) &&
           cut(tables, (Cutting){.ref = ref, .range = {size, FILE_BYTES_MAX}, .sets_size = true}, error);
}

bool row_punch(Tables *tables, const RowRef *ref, uint64_t offset, uint64_t length, GError **error)
{
    return check_end(offset, length, error) &&
           cut(tables, (Cutting){.ref = ref, .range = {offset, offset + length}}, error);
}

/* One step copies `copied` bytes, and leaves `rest` for the next. */
typedef struct {
    const RowRef *from, *to;
    uint64_t from_offset, to_offset;
    size_t wanted, copied, rest;
} Cloning;

/* Shortens `range` to its first run of data, or of hole. */
static bool take_run(Change *change, const Entry *entry, Span *range, bool *is_hole, GError **error)
{
    Address body = home_address(SPACE_BODY, entry);
    range->end = MIN(range->end, range->start + RUN_BYTES_MAX);
    g_autoptr(GArray) spans = route_spans(change->tables, change->table, &body, range, error);
    if (!spans)
        return false;
    Span data = spans->len ? g_array_index(spans, Span, 0) : (Span){range->end, range->end};
    *is_hole = data.start > range->start;
    range->end = *is_hole ? data.start : data.end;
    return true;
}

/* A loose step must not take data away: after a crash, the entry would count bytes that are gone. So holes
 * that may land on data are punched, a run at a time. A range that overlaps itself cannot be divided. */
static bool needs_runs(const Entry *source, const Entry *target, Span from, uint64_t to_offset)
{
    bool overlaps = source->ino == target->ino && to_offset < from.end &&
                    from.start < to_offset + (from.end - from.start);
    return source->holes && target->holes < target->size && to_offset < target->size && !overlaps;
}

/* The nodes would refuse it too, but only once both regions were held. */
static bool check_same_region(Change *change, const Entry *source, const Entry *target, GError **error)
{
    if (!change->tables->cluster)
        return true;
    g_autoptr(RegionMap) map = route_map(change->tables, change->table, error);
    return map && (region_map_find(map, source->home) == region_map_find(map, target->home) ||
                   error_set(error, EXDEV, "the regions of a cluster share no extents"));
}

static bool plan_clone(Change *change, void *data, GError **error)
{
    Cloning *cloning = data;
    g_auto(Slot) source = {0}, target = {0};
    g_autoptr(GError) cause = NULL;
    if (!require_file(change, cloning->from, &source, &cause))
        return error_code(cause) == ENODATA ? error_set(error, EXDEV, "a loaded cell has no extent to share")
                                            : error_move(error, &cause);
    if (!require_file(change, cloning->to, &target, error) ||
        !check_same_region(change, source.entry, target.entry, error))
        return false;
    uint64_t length =
        MIN(cloning->wanted, source.entry->size - MIN(cloning->from_offset, source.entry->size));
    cloning->copied = cloning->rest = 0;
    if (!length)
        return true;
    Span from = {cloning->from_offset, cloning->from_offset + length};
    bool is_hole = false;
    if (!check_end(cloning->to_offset, length, error) ||
        (needs_runs(source.entry, target.entry, from, cloning->to_offset) &&
         !take_run(change, source.entry, &from, &is_hole, error)))
        return false;
    cloning->copied = from.end - from.start;
    cloning->rest = length - cloning->copied;
    Span to = {cloning->to_offset, cloning->to_offset + cloning->copied};
    uint64_t added = 0, replaced = 0;
    if (!count_data(change, source.entry, from, &added, error) ||
        !count_data(change, target.entry, to, &replaced, error))
        return false;
    if (to.start > target.entry->size)
        clear_past_end(change, target.entry);
    if (is_hole)
        add_punch(change, target.entry, to, !replaced);
    else
        change_add(change,
                   (Mutation){.kind = MUTATE_CLONE,
                              .address = home_address(SPACE_BODY, target.entry),
                              .offset = to.start,
                              .source = home_address(SPACE_BODY, source.entry),
                              .range = from},
                   true);
    set_size(target.entry, MAX(target.entry->size, to.end), replaced, added);
    slot_save(change, &target);
    return true;
}

ssize_t row_clone(Tables *tables, const RowRef *from, uint64_t from_offset, const RowRef *to,
                  uint64_t to_offset, size_t length, GError **error)
{
    if (from->path.table != to->path.table) {
        error_set(error, EXDEV, "tables share no extents");
        return -1;
    }
    Cloning cloning = {from, to, from_offset, to_offset, .wanted = MIN(length, CLONE_BYTES_MAX)};
    do {
        if (!change_body(tables, to, plan_clone, &cloning, error))
            return -1;
        cloning.from_offset += cloning.copied;
        cloning.to_offset += cloning.copied;
        cloning.wanted = cloning.rest;
    } while (cloning.wanted);
    return (ssize_t)(cloning.to_offset - to_offset);
}

void entry_set_attributes(Entry *entry, unsigned fields, const Entry *values)
{
    if (fields & SET_MODE)
        entry->mode = (entry->mode & S_IFMT) | (values->mode & ALLPERMS);
    if (fields & SET_UID)
        entry->uid = values->uid;
    if (fields & SET_GID)
        entry->gid = values->gid;
    if (fields & SET_ATIME)
        entry->atime = values->atime;
    if (fields & SET_MTIME)
        entry->mtime = values->mtime;
}

static bool match_acl_to_mode(Change *change, Entry *entry, GError **error)
{
    g_autoptr(GTree) xattrs = row_xattrs(change->tables, change->table, entry, error);
    GBytes *acl = xattrs ? g_tree_lookup(xattrs, ACCESS_ACL) : NULL;
    if (!acl)
        return xattrs != NULL;
    g_tree_insert(xattrs, g_strdup(ACCESS_ACL), acl_with_mode(slice_of_bytes(acl), entry->mode));
    return xattrs_save(change, entry, xattrs, error);
}

typedef struct {
    const RowRef *ref;
    unsigned fields;
    const Entry *values;
    Slot result;
} Setting;

static bool plan_attributes(Change *change, void *data, GError **error)
{
    Setting *setting = data;
    slot_clear(&setting->result);
    if (!slot_require(change, setting->ref, &setting->result, error))
        return false;
    entry_set_attributes(setting->result.entry, setting->fields, setting->values);
    if (setting->fields & SET_MODE && !match_acl_to_mode(change, setting->result.entry, error))
        return false;
    change_use_reserve(change);
    slot_save(change, &setting->result);
    return true;
}

Entry *row_set_attributes(Tables *tables, const RowRef *ref, unsigned fields, const Entry *values,
                          GError **error)
{
    Setting setting = {.ref = ref, .fields = fields, .values = values};
    if (!change_run(tables, ref->path.table, plan_attributes, &setting, error))
        slot_clear(&setting.result);
    return setting.result.entry;
}
