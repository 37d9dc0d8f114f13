/* Bringing the outputs of tasks from the staging column into the target.
 *
 * Identical files of one key are kept once. Of differing ones, that of the lowest task keeps the key, and the
 * others get "task-N" into their names. So the result does not depend on the order in which tasks ended. */
#pragma once

#include "tools/jobs/outcome.h"

/* For a job whose tasks are all done; `outputs` is an array of Success. It replaces rows of the same keys,
 * and drops the staging column. It first writes down every move, so after an interruption a second call
 * finishes the first.
 *
 * Returns {"files": how many, "conflicts": [{"key", "kept": [KEY, ...]}, ...]}, for the caller to free.
 * Errors: a key that is a file on one side and a directory on the other, a row that may not be replaced, or
 *         an output that is lost, is found before anything moves. */
json_t *publish_all(const Job *job, const GPtrArray *outputs, GError **error);

bool publish_has_begun(const Job *job); /* its moves are written down */

/* For a job that has failed: adds only what the target lacks and no tasks disagree on. A later publish_all()
 * gives the same result as it would have without this. */
json_t *publish_new(const Job *job, const GPtrArray *outputs, GError **error);
