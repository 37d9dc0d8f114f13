#include "table/internal.h"
#include "table/peers.h"
#include "table/trace.h"

Change *change_new(Tables *tables, uint32_t table)
{
    Change *change = g_new(Change, 1);
    *change = (Change){
        .tables = tables,
        .table = table,
        .expectations = g_array_new(false, false, sizeof(Expectation)),
        .steps = g_array_new(false, false, sizeof(Step)),
        .moves = g_array_new(false, false, sizeof(Move)),
        .changed = g_array_new(false, false, sizeof(ChangedRow)),
        .keys = g_string_chunk_new(512),
        .values = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
    };
    return change;
}

void change_free(Change *change)
{
    trace_end(change);
    g_array_unref(change->expectations);
    g_array_unref(change->steps);
    g_array_unref(change->moves);
    g_array_unref(change->changed);
    g_string_chunk_free(change->keys);
    g_ptr_array_unref(change->values);
    g_free(change);
}

void change_expect(Change *change, const Address *address, GBytes *value)
{
    Expectation expectation = {*address, value};
    expectation.address.key = g_string_chunk_insert(change->keys, address->key);
    g_array_append_val(change->expectations, expectation);
    if (value)
        g_ptr_array_add(change->values, g_bytes_ref(value));
}

bool change_get(Change *change, const Address *address, GBytes **value, GError **error)
{
    if (change->may_guess && recent_find(change->tables->recent, change->table, address, ANY_AGE, value)) {
        change->has_guessed = true;
    } else if (!tables_get(change->tables, change->table, address, value, error)) {
        change->has_guessed = false; /* no guess is to blame */
        return false;
    }
    change_expect(change, address, *value);
    return true;
}

void change_add(Change *change, Mutation mutation, bool loose)
{
    mutation.address.key = g_string_chunk_insert(change->keys, mutation.address.key);
    if (mutation.source.key)
        mutation.source.key = g_string_chunk_insert(change->keys, mutation.source.key);
    Step step = {mutation, loose};
    g_array_append_val(change->steps, step);
}

void change_add_put(Change *change, const Address *address, GBytes *value, bool loose)
{
    g_ptr_array_add(change->values, g_bytes_ref(value));
    change_add(change, (Mutation){.kind = MUTATE_PUT, .address = *address, .bytes = slice_of_bytes(value)},
               loose);
}

void change_put(Change *change, const Address *address, GBytes *value)
{
    change_add_put(change, address, value, false);
}

void change_delete(Change *change, const Address *address)
{
    change_add(change, (Mutation){.kind = MUTATE_DELETE, .address = *address}, false);
}

void change_add_move(Change *change, const RowPath *from, const RowPath *to)
{
    Move move = {from->column, to->column, g_string_chunk_insert(change->keys, from->key),
                 g_string_chunk_insert(change->keys, to->key), trace_is_public(change, from)};
    g_array_append_val(change->moves, move);
}

void change_use_reserve(Change *change)
{
    change->use_reserve = true;
}

static bool commit_where_it_belongs(Change *change, GError **error)
{
    for (;;) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(RegionMap) map = route_map(change->tables, change->table, error);
        if (!map)
            return false;
        if (change_commit(change, map, &cause))
            return true;
        if (change->is_decided) {
            if (!intents_finish(change->tables, change->table, NULL))
                g_warning("a change is half made, and the next write will finish it: %s", cause->message);
            return true;
        }
        if (error_code(cause) == EINPROGRESS)
            return intents_finish(change->tables, change->table, error) &&
                   error_set(error, EAGAIN, "an earlier change had to be finished first");
        if (error_code(cause) == ERESTART)
            return peers_catch_up(change->tables, error) && error_set(error, EAGAIN, "%s", cause->message);
        if (!route_is_stale(change->tables, change->table, map, &cause))
            return error_move(error, &cause);
    }
}

bool change_run(Tables *tables, uint32_t table, ChangePlan plan, void *data, GError **error)
{
    for (bool may_guess = true;; may_guess = false) {
        g_autoptr(Change) change = change_new(tables, table);
        g_autoptr(GError) cause = NULL;
        change->may_guess = may_guess;
        trace_begin(change);
        bool planned = plan(change, data, &cause);
        if (change->has_guessed && !(planned && change->steps->len)) /* only a commit checks a guess */
            continue;
        if (!planned)
            return error_move(error, &cause);
        if (!change->steps->len) {
            observer_tell_rows(change);
            return true;
        }
        if (peers_await_welcome(tables, &cause) && commit_where_it_belongs(change, &cause)) {
            observer_tell_rows(change);
            return peers_await_welcome(tables, error);
        }
        if (error_code(cause) != EAGAIN)
            return error_move(error, &cause);
    }
}
