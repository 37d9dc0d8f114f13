/* Jobs in words, on standard output. A status is as in report.h. */
#pragma once

#include "tools/jobs/job.h"

#include <stdio.h>

void show_list(const json_t *statuses);
void show_status(const json_t *status);

/* Why tasks or the job failed, and which keys had differing files. */
void show_troubles(const json_t *status, FILE *to);

/* [{"task", "key", "step", "state", "node", "seconds"}, ...], for the caller to free. */
json_t *list_tasks(const Job *job, GError **error);
void show_tasks(const json_t *tasks);

/* `task` is a number or a key, or NULL for all. */
bool show_logs(const Job *job, const char *task, GError **error);
