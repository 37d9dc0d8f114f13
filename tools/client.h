/* A command's connection to the daemon of a mount. One thread uses it at a time. */
#pragma once

#include "base/channel.h"

typedef struct {
    int socket;
    char *mount; /* the mount point, absolute */
    char *path;  /* what the command named, below the mount point; "" for the mount point itself */
    /* Unless NULL, calls are made for this user, which only operators may do: [UID, GID, GROUP…], borrowed.
     */
    json_t *as;
} Client;

/* Connects to the mount that holds `path`, which need not exist. Errors name the path and the cause. */
Client *client_connect(const char *path, GError **error);

/* The same, for commands that take the mount point itself. */
Client *client_connect_mount(const char *mount, GError **error);

/* The same, for commands that take MNT/TABLE. `path` is then the table's name. */
Client *client_connect_table(const char *path, GError **error);

void client_free(Client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_free)

/* Takes what the handler sent with call_send_item(), borrowed. Returning false ends the call, after which
 * the client can only be freed. */
typedef bool (*ItemHandler)(const json_t *item, Slice blob, void *data, GError **error);

/* Runs the daemon's handler called `name`, and returns its result for the caller to free, or its error.
 * `request` is borrowed. It and `on_item` may be NULL. */
json_t *client_call(Client *client, const char *name, json_t *request, Slice blob, ItemHandler on_item,
                    void *data, GError **error);
