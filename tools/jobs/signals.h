/* For a process that looks after others: it sleeps until one ends, or until it is asked to stop. */
#pragma once

#include <stdbool.h>

/* From now on, SIGINT, SIGTERM and SIGHUP are only noted. Call it before starting any thread or child. */
void signals_hold(void);

/* Undoes that in a child. It fits GSpawnChildSetupFunc. */
void signals_release(void *unused);

/* Returns when a child ends, one of those signals comes, or the time has passed: true for the signals. */
bool signals_wait(unsigned milliseconds);

/* How a child ended, such as "exited with status 1". The caller frees it. */
char *signals_describe_end(int wait_status);
