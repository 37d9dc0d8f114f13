#include "tools/jobs/signals.h"

#include <glib.h>
#include <signal.h>
#include <sys/wait.h>

static sigset_t held;

void signals_hold(void)
{
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&held);
    sigaddset(&held, SIGCHLD);
    sigaddset(&held, SIGTERM);
    const int optional[] = {SIGINT, SIGHUP}; /* nohup and a shell's & have these ignored */
    for (size_t i = 0; i < G_N_ELEMENTS(optional); i++) {
        struct sigaction action;
        if (sigaction(optional[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&held, optional[i]);
    }
    sigprocmask(SIG_BLOCK, &held, NULL);
}

void signals_release(G_GNUC_UNUSED void *unused)
{
    sigprocmask(SIG_UNBLOCK, &held, NULL);
}

bool signals_wait(unsigned milliseconds)
{
    int taken =
        sigtimedwait(&held, NULL, &(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000});
    return taken > 0 && taken != SIGCHLD;
}

char *signals_describe_end(int wait_status)
{
    if (WIFEXITED(wait_status))
        return g_strdup_printf("exited with status %d", WEXITSTATUS(wait_status));
    return g_strdup_printf("died of signal %d (%s)", WTERMSIG(wait_status),
                           g_strsignal(WTERMSIG(wait_status)));
}
