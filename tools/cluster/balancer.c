#include "balancer/pass.h"
#include "base/service.h"
#include "tools/cluster/foreground.h"
#include "tools/cluster/options.h"
#include "tools/command.h"

#include <stdatomic.h>

enum {
    INTERVAL_SECONDS_DEFAULT = 10,
    INTERVAL_SECONDS_MAX = 86400,
    STANDBY_SECONDS = 1,
    PASS_SECONDS_MAX = 600
};

static char *interval_text;

typedef struct {
    Cluster *cluster;
    uint64_t session;        /* under which it was elected, or 0 */
    char *state;             /* as last logged */
    _Atomic gint64 began_at; /* the turn under way, or 0 */
} Balancer;

static bool is_elected(Balancer *balancer, GError **error)
{
    Session *session = cluster_session(balancer->cluster);
    if (balancer->session && balancer->session == session_number(session))
        return true;
    if (balancer->session)
        session_unlock(session, BALANCER_LOCK);
    return (balancer->session = session_lock(session, BALANCER_LOCK, 0, error));
}

static char *take_turn(Balancer *balancer)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *outcome =
        is_elected(balancer, &error) ? pass_run(balancer->cluster, balancer->session, &error) : NULL;
    if (outcome)
        return g_strconcat("elected: ", outcome, NULL);
    return error_code(error) == EBUSY ? g_strdup("standing by for the elected one")
                                      : g_strconcat("held up: ", error->message, NULL);
}

static bool is_not_stuck(void *data)
{
    gint64 began_at = ((Balancer *)data)->began_at;
    return !began_at || g_get_monotonic_time() - began_at < PASS_SECONDS_MAX * G_TIME_SPAN_SECOND;
}

static void serve(Balancer *balancer, double interval)
{
    service_ready();
    Watchdog *watchdog = watchdog_start(is_not_stuck, balancer);
    do {
        balancer->began_at = g_get_monotonic_time();
        g_autofree char *before = balancer->state;
        balancer->state = take_turn(balancer);
        balancer->began_at = 0;
        if (g_strcmp0(before, balancer->state) != 0)
            g_message("the balancer is %s", balancer->state);
        service_status("%s", balancer->state);
    } while (foreground_sleep(balancer->session ? interval : STANDBY_SECONDS));
    service_stopping();
    watchdog_stop(watchdog);
    g_free(balancer->state);
}

static int run(char **arguments)
{
    double interval = INTERVAL_SECONDS_DEFAULT;
    if (!option_require("--key-file FILE", option_key_file) ||
        !option_number("--interval", interval_text, 0.1, INTERVAL_SECONDS_MAX, &interval))
        return EXIT_WRONG_CALL;
    foreground_begin();
    g_autoptr(GError) error = NULL;
    g_autoptr(Cluster) cluster = cluster_join(
        &(ClusterOptions){.url = arguments[0], .key_file = option_key_file, .role = ROLE_BALANCER}, &error);
    if (!cluster)
        return command_fail(error);
    serve(&(Balancer){.cluster = cluster}, interval);
    return EXIT_DONE;
}

const Command balancer_command = {
    .name = "balancer",
    .arguments = "URL --key-file FILE",
    .summary = "Keep each node's share in step with its capacity",
    .details =
        "It follows splits, new nodes and changes of capacity. Run several: one is elected, and\n"
        "another takes over when it ends. Failover and repair need none. It stays in the foreground\n"
        "and logs to standard error. `regionfs cluster set` limits the rate of moves, or pauses them.\n\n"
        "Example:\n  regionfs balancer etcd://ash:2379/lab --key-file lab.key",
    .options =
        (const GOptionEntry[]){
            KEY_FILE_OPTION,
            {"interval", 0, 0, G_OPTION_ARG_FILENAME, &interval_text, "The time between passes (10)",
             "SECONDS"},
            G_OPTION_ENTRY_NULL,
        },
    .least = 1,
    .most = 1,
    .run = run,
};
