/* The range of keys that conditions on `key` leave. It may hold more than they admit, never less. Pure. */
#pragma once

#include "base/key.h"

typedef enum {
    BOUND_EQUAL,
    BOUND_AT_LEAST,
    BOUND_ABOVE,
    BOUND_AT_MOST,
    BOUND_BELOW,
    BOUND_GLOB,
    BOUND_LIKE,
} BoundKind;

/* Start with {0}. A bound that is NULL is open. */
typedef struct {
    char *start, *stop;
} Bounds;

/* `text` is any text, not only a key. */
void bounds_narrow(Bounds *bounds, BoundKind kind, const char *text);

KeyRange bounds_range(const Bounds *bounds); /* borrowed */
bool bounds_equal(const Bounds *a, const Bounds *b);
void bounds_copy(Bounds *to, const Bounds *from);
void bounds_clear(Bounds *bounds);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bounds, bounds_clear)
