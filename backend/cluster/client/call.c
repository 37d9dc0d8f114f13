#include "cluster/client/internal.h"

#include "base/patience.h"

enum { TRY_SECONDS = 15, FIRST_PAUSE_MS = 2, LONGEST_PAUSE_MS = 100 };

Retry retry_start(Cluster *cluster, unsigned seconds)
{
    return (Retry){cluster, seconds, g_get_monotonic_time() + seconds * G_TIME_SPAN_SECOND, FIRST_PAUSE_MS};
}

static bool give_up(const Retry *retry, bool is_late, const GError *cause, GError **error)
{
    patience_give_up();
    if (is_late)
        return error_set(error, EIO, "the cluster has not answered for %u s: %s", retry->seconds,
                         cause->message);
    return error_set(error, EINTR, "the wait for the cluster was interrupted: %s", cause->message);
}

static void pause_once(Retry *retry)
{
    Atlas *atlas = retry->cluster->atlas;
    atlas_await(atlas, atlas_revision(atlas) + 1, retry->pause_ms);
    retry->pause_ms = MIN(2 * retry->pause_ms, LONGEST_PAUSE_MS);
}

bool retry_pause(Retry *retry, GError **cause, GError **error)
{
    g_autoptr(GError) last = g_steal_pointer(cause);
    bool is_late = g_get_monotonic_time() >= retry->deadline;
    if (is_late || patience_is_out())
        return give_up(retry, is_late, last, error);
    pause_once(retry);
    return true;
}

Call call_new(Cluster *cluster, Wire__Kind kind, const RegionRef *ref)
{
    Call call = {.cluster = cluster, .request = request_new(kind), .seconds = cluster->wait_seconds};
    call.request.table = ref->table;
    call.request.region = ref->region;
    call.request.shape = ref->epoch;
    call.request.holder = ref->holder;
    call.request.snapshot = ref->snapshot;
    return call;
}

Call call_at_key(Cluster *cluster, Wire__Kind kind, uint32_t table, const char *key)
{
    Call call = call_new(cluster, kind, &(RegionRef){.table = table});
    call.key = key;
    call.request.address = wire_address(&call.draft, &(Address){SPACE_RECEIPT, 0, key, 0});
    return call;
}

void call_clear(Call *call)
{
    exchange_clear(&call->exchange);
    draft_clear(&call->draft);
    g_clear_pointer(&call->placement, placement_unref);
}

typedef enum { OUTCOME_DONE, OUTCOME_FAILED, OUTCOME_FINAL } Outcome;

static Outcome ask(Call *call, const char *node, const Retry *retry, GError **cause)
{
    gint64 seconds_left = (retry->deadline - g_get_monotonic_time()) / G_TIME_SPAN_SECOND + 1;
    exchange_clear(&call->exchange);
    call->exchange = exchange_new(call->cluster->network, node,
                                  call->is_slow ? NO_TIME_LIMIT : CLAMP(seconds_left, 2, TRY_SECONDS));
    if (call->is_change)
        call->exchange.steady_until += (TRY_SECONDS - 1) * G_TIME_SPAN_SECOND;
    call->exchange.room = call->room;
    call->exchange.room_size = call->room_size;
    call->frames = 0;
    if (!exchange_send(&call->exchange, &call->request, &call->draft, cause))
        return OUTCOME_FAILED;
    do {
        if (!exchange_receive(&call->exchange, cause))
            return call->is_once && call->frames ? OUTCOME_FINAL : OUTCOME_FAILED;
        if (call->take && !call->take(call, cause))
            return OUTCOME_FINAL;
        call->frames++;
    } while (call->exchange.reply->more);
    return OUTCOME_DONE;
}

static bool fail_finally(Call *call, GError **cause, GError **error)
{
    if (error_code(*cause) == EHOSTUNREACH) {
        patience_give_up();
        (*cause)->code = EIO;
    }
    exchange_clear(&call->exchange);
    return error_move(error, cause);
}

/* Any copy will do, since all were equal when the snapshot was taken. */
static bool run_on_snapshot(Call *call, GError **error)
{
    const Moment *moment = moment_find(call->cluster, call->request.snapshot, error);
    if (!moment)
        return false;
    const Placement *placement = g_hash_table_lookup(moment->by_id, &call->request.region);
    for (Retry retry = retry_start(call->cluster, call->seconds);;) {
        g_autoptr(GError) cause = NULL;
        bool may_return = false;
        for (unsigned i = 0; i < placement->copies.count; i++) {
            g_clear_error(&cause);
            Outcome outcome = ask(call, placement->copies.names[i], &retry, &cause);
            if (outcome != OUTCOME_FAILED)
                return outcome == OUTCOME_DONE || fail_finally(call, &cause, error);
            may_return |= error_code(cause) == EHOSTUNREACH;
        }
        if (!may_return)
            return error_set(error, EIO, "%s", cause ? cause->message : "no node has the snapshot");
        if (!retry_pause(&retry, &cause, error))
            return false;
    }
}

static bool find_region(Call *call, GError **error)
{
    Atlas *atlas = call->cluster->atlas;
    Wire__Request *request = &call->request;
    g_autoptr(Placement) placement =
        call->key ? atlas_region_at(atlas, request->table, call->key) : atlas_region(atlas, request->region);
    if (call->key && !placement)
        return error_set(error, ENOENT, "the table is gone");
    if (!placement || (!call->key && placement->shape != request->shape))
        return error_set(error, EREMCHG, "the region has changed");
    request->region = placement->id;
    request->revision = MAX(request->revision, placement->revision);
    g_clear_pointer(&call->placement, placement_unref);
    call->placement = g_steal_pointer(&placement);
    return true;
}

static Outcome ask_primary(Call *call, const Retry *retry, GError **cause)
{
    const char *leader = choose_leader(call->cluster->atlas, call->placement);
    if (!leader) {
        error_set(cause, EREMOTE, "no node that has a copy of the region is up");
        return OUTCOME_FAILED;
    }
    Outcome outcome = ask(call, leader, retry, cause);
    int code = error_code(*cause);
    call->is_in_doubt |= code == EREMOTEIO || (code == EHOSTUNREACH && call->exchange.was_sent);
    bool is_passing =
        code == EHOSTUNREACH || code == EREMOTE || code == EREMOTEIO || code == EREMCHG || code == EBUSY;
    return outcome == OUTCOME_FAILED && !is_passing ? OUTCOME_FINAL : outcome;
}

bool call_run(Call *call, GError **error)
{
    if (call->request.snapshot)
        return run_on_snapshot(call, error);
    Retry retry = retry_start(call->cluster, call->seconds);
    gint64 steady_until = g_get_monotonic_time() + TRY_SECONDS * G_TIME_SPAN_SECOND;
    while (find_region(call, error)) {
        g_autoptr(GError) cause = NULL;
        Outcome outcome = ask_primary(call, &retry, &cause);
        if (outcome != OUTCOME_FAILED)
            return outcome == OUTCOME_DONE || fail_finally(call, &cause, error);
        if (error_code(cause) == EBUSY) /* a live holder is at work, as in a long rename */
            retry = retry_start(call->cluster, call->seconds);
        if (error_code(cause) == EREMCHG)
            atlas_await(call->cluster->atlas, call->exchange.reply->revision, LONGEST_PAUSE_MS);
        /* To stop now would leave the caller not knowing, so a failover is waited out. */
        if (call->is_change && call->is_in_doubt &&
            g_get_monotonic_time() < MIN(steady_until, retry.deadline))
            pause_once(&retry);
        else if (!retry_pause(&retry, &cause, error))
            return false;
    }
    return false;
}
