/* Ending a load that would go on for ever, with what it has read stored. */
#pragma once

#include <stdbool.h>

/* From now on the first SIGINT or SIGTERM is only noted. A second ends the process. */
void stop_catch_signals(void);
bool stop_is_wanted(void);

/* Sleeps, but not past such a signal. */
void stop_await(double seconds);
