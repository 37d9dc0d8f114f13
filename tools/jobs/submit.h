/* `regionfs job run`, `resume` and `wait`, which read job_options. Each returns the exit status. */
#pragma once

int submit_run(void);
int submit_resume(const char *mount, unsigned id);
int submit_wait(const char *mount, unsigned id);
