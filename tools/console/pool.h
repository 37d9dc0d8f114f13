/* The console's connections to the daemon. They are made again after the store is mounted anew.
 * Safe from any thread. */
#pragma once

#include "tools/client.h"

enum { POOL_CONNECTIONS = 16 };

typedef struct Pool Pool;

Pool *pool_new(const char *mount);
void pool_free(Pool *pool);

/* A connection for one thread, until it is cleared. Start with {0}. */
typedef struct {
    Pool *pool;
    Client *client;
} Lease;

/* `as` is as in Client, and borrowed. Every call on the client must run to its end.
 * Errors: ENOTCONN; EAGAIN if none became free. */
bool pool_lend(Pool *pool, json_t *as, Lease *lease, GError **error);
void lease_clear(Lease *lease);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lease, lease_clear)

/* One call. It takes over `arguments`, which may be NULL. What the handler sends ahead is appended to
 * `bytes`, unless that is NULL. */
json_t *pool_call(Pool *pool, json_t *as, const char *name, json_t *arguments, GByteArray *bytes,
                  GError **error);
