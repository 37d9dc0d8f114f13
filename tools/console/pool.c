#include "tools/console/pool.h"

#include "tools/console/gate.h"

#include <poll.h>

struct Pool {
    char *mount;
    Gate gate;
    Mutex lock;
    GQueue idle;
};

Pool *pool_new(const char *mount)
{
    return g_memdup2(&(Pool){.mount = g_strdup(mount), .gate = {POOL_CONNECTIONS, .what = "requests"}},
                     sizeof(Pool));
}

void pool_free(Pool *pool)
{
    g_queue_clear_full(&pool->idle, (GDestroyNotify)client_free);
    g_free(pool->mount);
    g_free(pool);
}

/* An idle connection becomes readable only when its daemon ends. */
static Client *take_idle(Pool *pool)
{
    WITH_MUTEX(&pool->lock);
    Client *client;
    while ((client = g_queue_pop_head(&pool->idle)) &&
           poll(&(struct pollfd){client->socket, POLLIN, 0}, 1, 0) != 0)
        client_free(client);
    return client;
}

bool pool_lend(Pool *pool, json_t *as, Lease *lease, GError **error)
{
    if (!gate_enter(&pool->gate, error))
        return false;
    *lease = (Lease){pool, take_idle(pool)};
    if (!lease->client && !(lease->client = client_connect_mount(pool->mount, NULL)))
        return error_set(error, ENOTCONN, "the store is not mounted");
    lease->client->as = as;
    return true;
}

void lease_clear(Lease *lease)
{
    if (lease->client) {
        WITH_MUTEX(&lease->pool->lock);
        g_queue_push_head(&lease->pool->idle, lease->client);
    }
    if (lease->pool)
        gate_leave(&lease->pool->gate);
    *lease = (Lease){0};
}

static bool keep_bytes(G_GNUC_UNUSED const json_t *item, Slice blob, void *bytes,
                       G_GNUC_UNUSED GError **error)
{
    put_raw(bytes, blob);
    return true;
}

json_t *pool_call(Pool *pool, json_t *as, const char *name, json_t *arguments, GByteArray *bytes,
                  GError **error)
{
    g_autoptr(json_t) owned = arguments;
    g_auto(Lease) lease = {0};
    if (!pool_lend(pool, as, &lease, error))
        return NULL;
    return client_call(lease.client, name, owned, (Slice){0}, bytes ? keep_bytes : NULL, bytes, error);
}
