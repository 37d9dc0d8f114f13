/* One run of one step: a process group, whose lines go out under the step's name. It runs in the current
 * directory, and ends when this process does. */
#pragma once

#include "tools/flow/flow.h"

#include <poll.h>

typedef struct Attempt Attempt;

/* Borrows its arguments. With `keeps_stdout`, all lines go to standard error. */
Attempt *attempt_start(const Flow *flow, const FlowStep *step, bool keeps_stdout, GError **error);

/* Only once it has ended. */
void attempt_free(Attempt *attempt);

/* Appends the struct pollfds that say when it needs tending. */
void attempt_list_descriptors(const Attempt *attempt, GArray *descriptors);

/* Asks it to end, and kills it if it does not. `why` must be static. */
void attempt_stop(Attempt *attempt, const char *why);

/* Passes its lines on, and keeps its time limit. Returns whether it has ended, with `error` set if it failed.
 */
bool attempt_tend(Attempt *attempt, GError **error);
