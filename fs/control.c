/* A request is {"call": NAME, "arguments": …}. The answer is any number of {"item": …}, then {"result": …}
 * or {"error": {"code": ERRNO, "message": …}}. With "as": [UID, GID, GROUP…], an operator makes the request
 * for another user. */
#include "fs/control.h"

#include "base/error.h"
#include "base/io.h"
#include "base/lock.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { CONNECTIONS_PER_USER = 512 };

static const NamedHandler store_handlers[] = {
    {"table", handle_table},   {"regions", handle_regions},
    {"import", handle_import}, {"search", handle_search},
    {"rerank", handle_rerank}, {"scrub", handle_scrub},
    {"backup", handle_backup}, {"errand", handle_errand},
    {"watch", handle_watch},   {0},
};

static const NamedHandler *const handler_groups[] = {store_handlers, bulk_handlers, load_handlers,
                                                     sql_handlers,   jobs_handlers, console_handlers};

struct Control {
    int listener;
    char *name;
    bool allow_other;
    Call model;
    GThread *acceptor;

    Mutex lock;
    Condition changed;
    GPtrArray *connections;
    GArray *waiting; /* sockets that await the closing of the store */
};

typedef struct {
    Control *control;
    int socket;
    Caller caller;
} Connection;

bool call_send_item(Call *call, const json_t *item, Slice blob, GError **error)
{
    g_autoptr(json_t) message = json_pack("{s:O?}", "item", item);
    return channel_send(call->socket, message, blob, error);
}

static bool send_outcome(int socket, json_t *result, const GError *error)
{
    g_autoptr(json_t) message = error ? json_pack("{s:{s:i,s:o}}", "error", "code", error_code(error),
                                                  "message", json_text(error->message))
                                      : json_pack("{s:O?}", "result", result);
    g_autoptr(GError) cause = NULL;
    return channel_send(socket, message, slice_of("", 0), &cause) ||
           (!error && error_code(cause) != EPIPE && send_outcome(socket, NULL, cause));
}

static json_t *dispatch(Call *call, const char *name, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(handler_groups); i++)
        for (const NamedHandler *handler = handler_groups[i]; handler->name; handler++)
            if (g_strcmp0(handler->name, name) == 0)
                return handler->run(call, error);
    error_set(error, ENOSYS, "the mount's daemon does not know this command; mount again with this regionfs");
    return NULL;
}

static void await_close(Connection *connection, Call *call)
{
    WITH_MUTEX(&connection->control->lock);
    if (call_send_item(call, NULL, slice_of("", 0), NULL)) {
        g_array_append_val(connection->control->waiting, connection->socket);
        connection->socket = -1;
    }
}

/* `ids` holds the groups of `*user`. */
static bool act_for(const Caller *asker, const json_t *as, GArray *ids, Caller *user, GError **error)
{
    if (!caller_is_operator(asker))
        return error_set(error, EPERM,
                         "only root and the user who mounted the store may act for another user");
    for (size_t i = 0; i < json_array_size(as); i++) {
        const json_t *id = json_array_get(as, i);
        gid_t value = json_integer_value(id);
        if (json_is_integer(id) && value == json_integer_value(id))
            g_array_append_val(ids, value);
    }
    if (ids->len < 2 || ids->len != json_array_size(as))
        return error_set(error, EINVAL, "the user to act for is no list of a user's and its groups' numbers");
    const gid_t *values = (const gid_t *)ids->data;
    *user = (Caller){values[0], values[1], values + 2, ids->len - 2};
    return true;
}

static bool answer_one(Connection *connection)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) blob = NULL;
    g_autoptr(json_t) message = channel_receive(connection->socket, &blob, &error);
    if (!message) {
        send_outcome(connection->socket, NULL, error);
        return false;
    }
    Call call = connection->control->model;
    Caller caller = connection->caller;
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(gid_t));
    const json_t *as = json_object_get(message, "as");
    if (as && !act_for(&connection->caller, as, ids, &caller, &error))
        return send_outcome(connection->socket, NULL, error);
    call.caller = &caller;
    call.request = json_object_get(message, "arguments");
    call.blob = slice_of_bytes(blob);
    call.socket = connection->socket;
    const char *name = json_string_value(json_object_get(message, "call"));
    if (g_strcmp0(name, "await-close") == 0 && caller_is_operator(call.caller)) {
        await_close(connection, &call);
        return false;
    }
    g_autoptr(json_t) result = dispatch(&call, name, &error);
    return send_outcome(connection->socket, result, error);
}

static void connection_free(Connection *connection)
{
    if (connection->socket >= 0)
        close(connection->socket);
    g_free((gid_t *)connection->caller.groups);
    g_free(connection);
}

static void *connection_main(void *data)
{
    Connection *connection = data;
    Control *control = connection->control;
    while (answer_one(connection))
        continue;
    WITH_MUTEX(&control->lock);
    g_ptr_array_remove_fast(control->connections, connection);
    connection_free(connection);
    pthread_cond_signal(&control->changed);
    return NULL;
}

static bool identify(Connection *connection, GError **error)
{
    struct ucred credentials;
    socklen_t size = sizeof credentials, groups_size = 0;
    if (getsockopt(connection->socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0)
        return error_set_errno(error, "cannot tell who is calling");
    getsockopt(connection->socket, SOL_SOCKET, SO_PEERGROUPS, NULL,
               &groups_size); /* fails, giving the size */
    gid_t *groups = g_malloc(groups_size);
    connection->caller = (Caller){credentials.uid, credentials.gid, groups, groups_size / sizeof *groups};
    return getsockopt(connection->socket, SOL_SOCKET, SO_PEERGROUPS, groups, &groups_size) == 0 ||
           error_set_errno(error, "cannot tell the caller's groups");
}

static bool admit(Control *control, Connection *connection, GError **error)
{
    if (!control->allow_other && !caller_is_operator(&connection->caller))
        return error_set(error, EACCES, "this mount is another user's, and was not made with -o allow_other");
    WITH_MUTEX(&control->lock);
    size_t count = 0;
    for (size_t i = 0; i < control->connections->len; i++)
        count += ((const Connection *)control->connections->pdata[i])->caller.uid == connection->caller.uid;
    if (count >= CONNECTIONS_PER_USER)
        return error_set(error, EAGAIN, "a user may run %d commands on a mount at once",
                         CONNECTIONS_PER_USER);
    GThread *thread = g_thread_try_new("command", connection_main, connection, error);
    if (!thread)
        return false;
    g_ptr_array_add(control->connections, connection);
    g_thread_unref(thread);
    return true;
}

static void *accept_connections(void *data)
{
    Control *control = data;
    for (;;) {
        int socket = accept4(control->listener, NULL, NULL, SOCK_CLOEXEC);
        if (socket < 0 && errno == EINVAL) /* control_stop() has shut it */
            return NULL;
        if (socket < 0) {
            g_usleep(100 * G_TIME_SPAN_MILLISECOND);
            continue;
        }
        Connection *connection = g_new(Connection, 1);
        *connection = (Connection){.control = control, .socket = socket};
        g_autoptr(GError) error = NULL;
        if (!identify(connection, &error) || !admit(control, connection, &error)) {
            send_outcome(socket, NULL, error);
            connection_free(connection);
        }
    }
}

Control *control_open(bool allow_other, GError **error)
{
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *name = g_strconcat("@regionfs-", id, NULL);
    struct sockaddr_un address;
    socklen_t size = channel_address(name, &address);
    g_auto(Fd) listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, SOMAXCONN) != 0) {
        error_set_errno(error, "cannot open the commands' socket");
        return NULL;
    }
    Control *control = g_new(Control, 1);
    *control = (Control){.listener = g_steal_fd(&listener),
                         .name = g_steal_pointer(&name),
                         .allow_other = allow_other,
                         .connections = g_ptr_array_new(),
                         .waiting = g_array_new(false, false, sizeof(int))};
    return control;
}

const char *control_name(const Control *control)
{
    return control->name;
}

void control_start(Control *control, const Call *model)
{
    control->model = *model;
    control->acceptor = g_thread_new("accept", accept_connections, control);
}

void control_stop(Control *control)
{
    shutdown(control->listener, SHUT_RDWR);
    g_thread_join(control->acceptor);
    WITH_MUTEX(&control->lock);
    for (size_t i = 0; i < control->connections->len; i++)
        shutdown(((const Connection *)control->connections->pdata[i])->socket, SHUT_RDWR);
    while (control->connections->len)
        pthread_cond_wait(&control->changed, &control->lock);
}

void control_close(Control *control, const GError *failure)
{
    for (size_t i = 0; i < control->waiting->len; i++) {
        g_auto(Fd) socket = g_array_index(control->waiting, int, i);
        send_outcome(socket, NULL, failure);
    }
    close(control->listener);
    g_array_unref(control->waiting);
    g_ptr_array_unref(control->connections);
    g_free(control->name);
    g_free(control);
}
