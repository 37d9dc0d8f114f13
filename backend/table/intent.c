/* Intents: a change to several regions, written down so that it can be rolled forward. Every step is safe
 * to take twice, and the regions take no other change until the intent is gone. */
#include "table/internal.h"
#include "table/trace.h"

#include <string.h>

enum { INTENT_VERSION = 1, ROWS_PER_BATCH = 1000 };

static void put_mutation(GByteArray *out, const Mutation *mutation)
{
    put_varint(out, mutation->kind);
    put_u8(out, mutation->address.space);
    put_varint(out, mutation->address.column);
    put_string(out, mutation->address.key);
    put_varint(out, mutation->address.number);
    put_sized(out, mutation->bytes);
    put_varint(out, mutation->offset);
    put_varint(out, mutation->range.start);
    put_varint(out, mutation->range.end);
    put_varint(out, mutation->codec);
}

static void take_mutation(Reader *in, Change *change)
{
    Mutation mutation = {.kind = take_at_most(in, MUTATE_DROP)}; /* a clone is always loose */
    mutation.address.space = take_u8(in);
    mutation.address.column = take_at_most(in, UINT32_MAX);
    g_autofree char *key = take_string(in);
    mutation.address.key = key;
    mutation.address.number = take_varint(in);
    mutation.bytes = take_sized(in);
    mutation.offset = take_at_most(in, INT64_MAX);
    mutation.range.start = take_at_most(in, INT64_MAX);
    mutation.range.end = take_at_most(in, INT64_MAX);
    mutation.codec = take_at_most(in, CODEC_LAST);
    change_add(change, mutation, false);
}

GBytes *intent_encode(const Change *change)
{
    GByteArray *out = g_byte_array_new();
    put_u8(out, INTENT_VERSION);
    put_varint(out, change->moves->len);
    for (size_t i = 0; i < change->moves->len; i++) {
        const Move *move = &g_array_index(change->moves, Move, i);
        put_varint(out, move->from_column);
        put_varint(out, move->to_column);
        put_string(out, move->from);
        put_string(out, move->to);
    }
    for (size_t i = 0; i < change->steps->len; i++)
        if (!g_array_index(change->steps, Step, i).loose)
            put_mutation(out, &g_array_index(change->steps, Step, i).mutation);
    return g_byte_array_free_to_bytes(out);
}

bool intent_decode(Change *change, GBytes *record, GError **error)
{
    Reader in = reader_of(slice_of_bytes(record));
    if (!take_version(&in, INTENT_VERSION, "intent", error))
        return false;
    g_ptr_array_add(change->values, g_bytes_ref(record));
    for (size_t count = take_varint(&in); count > 0 && !in.failed; count--) {
        uint32_t from_column = take_at_most(&in, UINT32_MAX);
        uint32_t to_column = take_at_most(&in, UINT32_MAX);
        g_autofree char *from = take_string(&in);
        g_autofree char *to = take_string(&in);
        in.failed |= !*from || !*to;
        change_add_move(change, &(RowPath){change->table, from_column, from},
                        &(RowPath){change->table, to_column, to});
    }
    while (in.rest.size && !in.failed)
        take_mutation(&in, change);
    return reader_finish(&in, "intent", error);
}

static bool plan_row_move(const Move *move, const Found *row, Change *arrive, Change *leave, MoveTrace *trace,
                          GError **error)
{
    g_autoptr(Entry) entry = entry_decode(slice_of_bytes(row->value), row->key, error);
    if (!entry)
        return false;
    g_autofree char *key = g_strconcat(move->to, row->key + strlen(move->from), NULL);
    g_autoptr(GBytes) value = entry_encode(entry, key);
    RowPath from = {leave->table, move->from_column, row->key}, to = {arrive->table, move->to_column, key};
    Address old = entry_address(&from), new = entry_address(&to);
    change_put(arrive, &new, value);
    change_delete(leave, &old);
    trace_departure(leave, trace, &from, entry);
    trace_put(arrive, &to, entry);
    if (mark_is_wanted(&to))
        mark_write(arrive, &new);
    if (mark_is_wanted(&from))
        mark_write(leave, &old);
    return true;
}

static bool move_rows(const Holds *holds, const Move *move, GError **error)
{
    g_autofree char *start = key_after(move->from);
    g_autofree char *stop = key_after_subtree(move->from);
    g_auto(MoveTrace) trace = {.is_public = move->is_public};
    for (;;) {
        Scan scan = {
            .from = {SPACE_ENTRY, move->from_column, start, 0}, .stop = stop, .limit = ROWS_PER_BATCH};
        g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)found_free);
        g_autoptr(Change) arrive = change_new(holds->tables, holds->table);
        g_autoptr(Change) leave = change_new(holds->tables, holds->table);
        if (!route_scan(holds->tables, holds->table, holds->map, holds->holder, &scan, rows, error))
            return false;
        trace_begin(arrive);
        trace_begin(leave);
        for (size_t i = 0; i < rows->len; i++)
            if (!plan_row_move(move, rows->pdata[i], arrive, leave, &trace, error))
                return false;
        if (!holds_apply(holds, arrive, error) || !holds_apply(holds, leave, error))
            return false;
        if (rows->len < ROWS_PER_BATCH)
            return true;
        g_free(start);
        start = key_after(((const Found *)rows->pdata[rows->len - 1])->key);
    }
}

/* Leaves in the intent only the moves from `first` on, and deletes it if there are none. A finished move
 * must not run again: in an exchange, the next one fills the place that it emptied. */
static bool record_progress(const Holds *holds, const Address *address, const GArray *moves, size_t first,
                            GError **error)
{
    g_autoptr(Change) update = change_new(holds->tables, holds->table);
    if (first < moves->len) {
        g_autoptr(Change) rest = change_new(holds->tables, holds->table);
        g_array_append_vals(rest->moves, &g_array_index(moves, Move, first), moves->len - first);
        g_autoptr(GBytes) record = intent_encode(rest);
        change_put(update, address, record);
    } else {
        change_delete(update, address);
    }
    return holds_apply(holds, update, error);
}

bool intent_complete(const Holds *holds, const Address *address, const Change *change, GError **error)
{
    size_t done = 0;
    do {
        if (done < change->moves->len && !move_rows(holds, &g_array_index(change->moves, Move, done), error))
            return false;
        if (!record_progress(holds, address, change->moves, ++done, error))
            return false;
    } while (done < change->moves->len);
    return true;
}

static bool finish_held(Holds *holds, GError **error)
{
    holds->unfinished = true;
    holds_add(holds, "", "");
    Scan scan = {.from = {.space = SPACE_INTENT, .key = ""}, .stop = "", .limit = SIZE_MAX};
    g_autoptr(GPtrArray) intents = g_ptr_array_new_with_free_func((GDestroyNotify)found_free);
    if (!holds_take(holds, true, error) ||
        !route_scan(holds->tables, holds->table, holds->map, holds->holder, &scan, intents, error))
        return false;
    for (size_t i = 0; i < intents->len; i++) {
        const Found *intent = intents->pdata[i];
        g_autoptr(Change) change = change_new(holds->tables, holds->table);
        if (!intent_decode(change, intent->value, error) || !holds_apply(holds, change, error) ||
            !intent_complete(holds, &(Address){SPACE_INTENT, 0, intent->key, intent->number}, change, error))
            return false;
    }
    holds->unfinished = false;
    return true;
}

bool intents_finish(Tables *tables, uint32_t table, GError **error)
{
    WITH_MUTEX(&tables->finish_lock);
    WITH_SHARED(&tables->spanning);
    for (;;) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(RegionMap) map = route_map(tables, table, error);
        if (!map)
            return false;
        g_auto(Holds) holds = holds_start(tables, table, map);
        if (finish_held(&holds, &cause))
            return true;
        if (error_code(cause) != EAGAIN && !route_is_stale(tables, table, map, &cause))
            return error_move(error, &cause);
    }
}
