/* The socket through which commands reach a mount's daemon, as the user who runs them. */
#pragma once

#include "base/channel.h"
#include "fs/services.h"

/* One request. Everything in it is borrowed until the handler returns. */
typedef struct {
    const Services *services;
    const Caller *caller;
    const json_t *request;
    Slice blob;
    int socket;
    /* Makes the kernel forget what it has cached of the tables and columns. */
    void (*forget_schemas)(void *data);
    void *data;
} Call;

/* Returns a new JSON value, or NULL and an error. Each connection has a thread of its own. A handler
 * checks the caller's permission itself. */
typedef json_t *(*Handler)(Call *call, GError **error);

typedef struct {
    const char *name;
    Handler run;
} NamedHandler;

/* Sends a part of the answer ahead of the result. Errors: EPIPE if the command has gone or the mount is
 * ending, so long work must send something now and then, and stop when it fails. */
bool call_send_item(Call *call, const json_t *item, Slice blob, GError **error);

typedef struct Control Control;

/* Listens on a new abstract socket, which leaves no file behind after a crash. Unless `allow_other`, only
 * operators may call. */
Control *control_open(bool allow_other, GError **error);
const char *control_name(const Control *control); /* "@" and the address; borrowed */

/* Answers calls, each a copy of `model`, until control_stop(), which waits for those under way. */
void control_start(Control *control, const Call *model);
void control_stop(Control *control);

/* Tells those who called "await-close" how closing the store went, and frees `control`. */
void control_close(Control *control, const GError *failure);

/* Each list ends with an empty element. */
extern const NamedHandler bulk_handlers[], load_handlers[], sql_handlers[], jobs_handlers[],
    console_handlers[];

json_t *handle_table(Call *call, GError **error);
json_t *handle_regions(Call *call, GError **error);
json_t *handle_import(Call *call, GError **error);
json_t *handle_search(Call *call, GError **error);
json_t *handle_rerank(Call *call, GError **error);
json_t *handle_scrub(Call *call, GError **error);
json_t *handle_backup(Call *call, GError **error);
json_t *handle_errand(Call *call, GError **error);
json_t *handle_watch(Call *call, GError **error);
