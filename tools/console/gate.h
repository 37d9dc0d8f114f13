/* A bound on how many threads do something at once. Those that wait go in order. */
#pragma once

#include "base/error.h"
#include "base/lock.h"

enum { GATE_WAIT_SECONDS = 20 };

/* Start with `places` and `what`, and zeros. */
typedef struct {
    unsigned places;
    const char *what; /* such as "queries" */
    Mutex lock;
    GQueue waiting;
} Gate;

/* Returns NULL, or a pass to give up with g_autoptr(Pass). Errors: EAGAIN after GATE_WAIT_SECONDS. */
typedef Gate Pass;
Pass *gate_enter(Gate *gate, GError **error);
void gate_leave(Pass *pass);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pass, gate_leave)
