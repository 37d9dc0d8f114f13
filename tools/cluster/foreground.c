#include "tools/cluster/foreground.h"

#include <signal.h>
#include <sys/resource.h>

static sigset_t stop_signals;

void foreground_begin(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    signal(SIGPIPE, SIG_IGN); /* the reader of the log may go away */
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    struct sigaction on_hangup;
    if (sigaction(SIGHUP, NULL, &on_hangup) != 0 || on_hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaddset(&stop_signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
}

bool foreground_sleep(double seconds)
{
    static bool is_stopping;
    time_t whole = (time_t)seconds;
    struct timespec span = {whole, (long)((seconds - (double)whole) * 1e9)};
    is_stopping = is_stopping || sigtimedwait(&stop_signals, NULL, &span) > 0;
    return !is_stopping;
}
