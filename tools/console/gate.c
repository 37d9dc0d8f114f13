#include "tools/console/gate.h"

typedef struct {
    Condition turn;
    bool has_place;
} Waiter;

Pass *gate_enter(Gate *gate, GError **error)
{
    WITH_MUTEX(&gate->lock);
    if (gate->places) {
        gate->places--;
        return gate;
    }
    Waiter waiter = {0};
    g_queue_push_tail(&gate->waiting, &waiter);
    gint64 deadline = g_get_monotonic_time() + GATE_WAIT_SECONDS * G_TIME_SPAN_SECOND;
    while (!waiter.has_place && condition_wait_until(&waiter.turn, &gate->lock, deadline))
        continue;
    if (waiter.has_place)
        return gate;
    g_queue_remove(&gate->waiting, &waiter);
    error_set(error, EAGAIN, "too many %s are under way; try again later", gate->what);
    return NULL;
}

void gate_leave(Pass *pass)
{
    WITH_MUTEX(&pass->lock);
    Waiter *next = g_queue_pop_head(&pass->waiting);
    if (next) {
        next->has_place = true;
        pthread_cond_signal(&next->turn);
    } else {
        pass->places++;
    }
}
