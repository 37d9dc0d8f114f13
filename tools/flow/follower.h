/* Following the changes of a table or a column, as fs/handlers/watch.c gives them. */
#pragma once

#include "tools/client.h"

typedef struct {
    Client *client;
    json_t *request;  /* the caller may add to it for the next call */
    char *cursor;     /* NULL for now */
    uint64_t changes; /* that the last call found */
    double pause;     /* seconds to wait before the next */
} Follower;

/* `path` is MNT/TABLE[/COLUMN]. Start with {0}, or with a cursor that the follower then owns. */
bool follower_connect(Follower *follower, const char *path, GError **error);
void follower_clear(Follower *follower);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Follower, follower_clear)

/* Whether writing at `path` is a change to the table or column `watched`. Both start from the same place. */
bool follower_sees(const char *watched, const char *path);

/* Asks once, and advances the cursor. Errors: ERANGE or ENODATA if changes after the cursor are lost. */
bool follower_poll(Follower *follower, ItemHandler on_lines, GError **error);
