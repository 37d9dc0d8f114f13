#include "tools/load/stop.h"

#include <glib.h>
#include <signal.h>
#include <stdatomic.h>

#define STEP_SECONDS 0.05

static atomic_bool is_wanted;

static void note_signal(G_GNUC_UNUSED int number)
{
    is_wanted = true;
}

void stop_catch_signals(void)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool stop_is_wanted(void)
{
    return is_wanted;
}

void stop_await(double seconds)
{
    for (; seconds > 0 && !is_wanted; seconds -= STEP_SECONDS)
        g_usleep((gulong)(MIN(seconds, STEP_SECONDS) * G_USEC_PER_SEC));
}
