#include "tools/client.h"

#include "base/error.h"
#include "base/key.h"
#include "table/tables.h"

#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define SOCKET_FILE ".regionfs/socket"

static void say_ended(const char *path, GError **error)
{
    error_set(error, ENOTCONN, "the daemon of %s has ended; run regionfs unmount on it, and mount it again",
              path);
}

/* Like realpath(), for a path whose end need not exist. */
static char *resolve(const char *path, GError **error)
{
    char *real = realpath(path, NULL);
    if (real)
        return real;
    g_autofree char *whole = g_canonicalize_filename(path, NULL);
    if (errno == ENOTCONN)
        say_ended(path, error);
    else if (errno != ENOENT || !*path)
        error_set_errno(error, "cannot reach \"%s\"", path);
    else {
        g_autofree char *directory = g_path_get_dirname(whole);
        g_autofree char *parent = resolve(directory, error);
        return parent ? g_build_filename(parent, key_name(whole), NULL) : NULL;
    }
    return NULL;
}

/* A column may hold files of any name, so the socket's file counts only in a mount's root. */
static char *read_socket_name(const char *directory)
{
    struct stat status;
    struct statfs filesystem;
    g_autofree char *file = g_build_filename(directory, SOCKET_FILE, NULL);
    char *name = NULL;
    if (stat(directory, &status) == 0 && status.st_ino == ROOT_INO && statfs(directory, &filesystem) == 0 &&
        filesystem.f_type == FUSE_SUPER_MAGIC && g_file_get_contents(file, &name, NULL, NULL))
        g_strchomp(name);
    return name;
}

static bool connect_to(Client *client, const char *name, GError **error)
{
    struct sockaddr_un address;
    socklen_t size = channel_address(name, &address);
    client->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return (client->socket >= 0 && connect(client->socket, (struct sockaddr *)&address, size) == 0) ||
           error_set_errno(error, "cannot reach the daemon of %s", client->mount);
}

Client *client_connect(const char *path, GError **error)
{
    g_autofree char *real = resolve(path, error);
    for (unsigned depth = real ? key_depth(real + 1) : 0; depth > 0; depth--) {
        g_autofree char *mount = key_ancestor(real, depth);
        g_autofree char *name = read_socket_name(mount);
        if (!name)
            continue;
        const char *below = real + strlen(mount);
        g_autoptr(Client) client = g_new(Client, 1);
        *client = (Client){-1, g_steal_pointer(&mount), g_strdup(*below ? below + 1 : ""), NULL};
        return connect_to(client, name, error) ? g_steal_pointer(&client) : NULL;
    }
    struct statfs filesystem; /* the kernel answers stat from its cache even for a dead mount */
    if (real && statfs(real, &filesystem) != 0 && errno == ENOTCONN)
        say_ended(path, error);
    else if (real)
        error_set(error, ENODEV,
                  "%s is not in a regionfs mount that you can reach; `regionfs mount STORE MNT` makes one",
                  path);
    return NULL;
}

Client *client_connect_mount(const char *mount, GError **error)
{
    g_autoptr(Client) client = client_connect(mount, error);
    if (client && *client->path) {
        error_set(error, EINVAL, "%s is inside a mount; name the mount point itself, %s", mount,
                  client->mount);
        return NULL;
    }
    return g_steal_pointer(&client);
}

Client *client_connect_table(const char *path, GError **error)
{
    g_autoptr(Client) client = client_connect(path, error);
    if (client && key_depth(client->path) != 1) {
        error_set(error, EINVAL, "%s is no table; name one as %s/TABLE", path, client->mount);
        return NULL;
    }
    return g_steal_pointer(&client);
}

void client_free(Client *client)
{
    if (client->socket >= 0)
        close(client->socket);
    g_free(client->mount);
    g_free(client->path);
    g_free(client);
}

static bool check_outcome(const json_t *message, GError **error)
{
    const json_t *failure = json_object_get(message, "error");
    const char *text = json_string_value(json_object_get(failure, "message"));
    return !failure || error_set(error, (int)json_integer_value(json_object_get(failure, "code")), "%s",
                                 text ? text : "");
}

json_t *client_call(Client *client, const char *name, json_t *request, Slice blob, ItemHandler on_item,
                    void *data, GError **error)
{
    g_autoptr(json_t) call =
        json_pack("{s:s,s:O?,s:O*}", "call", name, "arguments", request, "as", client->as);
    g_autoptr(GError) cause = NULL;
    /* A daemon that turns a caller away has said why before it hung up. */
    if (!channel_send(client->socket, call, blob, &cause) && error_code(cause) != EPIPE) {
        error_move(error, &cause);
        return NULL;
    }
    for (;;) {
        g_autoptr(GBytes) bytes = NULL;
        g_autoptr(json_t) message = channel_receive(client->socket, &bytes, error);
        if (!message || !check_outcome(message, error))
            return NULL;
        json_t *result = json_object_get(message, "result");
        if (result)
            return json_incref(result);
        if (on_item && !on_item(json_object_get(message, "item"), slice_of_bytes(bytes), data, error))
            return NULL;
    }
}
