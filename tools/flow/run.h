/* Running a flow once, in the current directory. Call foreground_begin() first: a signal to stop ends the
 * steps. Progress goes to the log. */
#pragma once

#include "tools/flow/flow.h"

/* With `from`, only that step and those that depend on it run. Unless `report` is NULL, it gets an object for
 * each step, and standard output stays free for it. Errors: EIO, naming the steps that failed. */
bool flow_run(const Flow *flow, const FlowStep *from, json_t *report, GError **error);

/* Runs the flow whenever it is due, until a signal to stop. Errors: EINVAL if it never would be, or would set
 * itself off. */
bool flow_serve(const Flow *flow, GError **error);
