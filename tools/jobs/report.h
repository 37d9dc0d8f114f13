/* Looking at jobs and cancelling them, through a mount's daemon. A user sees their own jobs, and root and the
 * daemon's user see all. The caller frees every result.
 *
 * A status is the JSON object that docs/jobs.md describes:
 *   id, uid, user, state       "running", "done", "failed", "cancelled" or "interrupted"
 *   source, target, level, on, and map, reduce or builtin
 *   started, ended             seconds since 1970; the second is null until then
 *   tasks                      {total, done, running, failed}
 *   failures                   [{task, key, node, cause, stderr}], the first hundred
 *   bytes_read, bytes_local, files, conflicts, error
 * All but `id`, `uid` and `user` come from a file of the job's owner, so trust neither their types nor text.
 *
 * Errors: those of client_call(); ENOENT for no such job; EACCES for another user's. */
#pragma once

#include "tools/client.h"

/* The numbers of the jobs, as an ascending array of unsigned. */
GArray *jobs_ids(Client *client, GError **error);

/* An array of statuses, oldest first. */
json_t *jobs_list(Client *client, GError **error);

json_t *job_status(Client *client, unsigned id, GError **error);

typedef enum { LOG_OUTPUT, LOG_ERRORS } LogKind;

/* The last `most` bytes, up to 16 MiB, of what a task has printed. Tasks count from 1. One that has not
 * started has an empty log. */
GBytes *job_log(Client *client, unsigned id, unsigned task, LogKind kind, size_t most, GError **error);

/* Asks the job to stop, which takes it about a second. One whose tasks are all done may end as done all
 * the same. Errors: also EALREADY if it has ended, or has begun to change its target. */
bool job_cancel(Client *client, unsigned id, GError **error);
