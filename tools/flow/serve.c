#include "base/error.h"
#include "base/service.h"
#include "tools/cluster/foreground.h"
#include "tools/command.h"
#include "tools/flow/follower.h"
#include "tools/flow/run.h"

#include <string.h>

#define TICK_SECONDS 0.2
#define RETRY_TIME (2 * G_TIME_SPAN_SECOND)
/* Rows that never stop arriving must not put a run off for ever. */
#define UNSETTLED_TIME_MAX G_TIME_SPAN_MINUTE

typedef struct {
    const char *path;
    Follower follower;
    gint64 due;
    char *complaint; /* the last, so that it is logged once */
} Alarm;

typedef struct {
    const Flow *flow;
    Alarm *alarms;
    gint64 next_interval;             /* monotonic */
    gint64 next_time_of_day;          /* in seconds since 1970 */
    gint64 first_change, last_change; /* monotonic; since the last run began, or 0 */
    bool awaits_mount;
} Server;

static bool takes_next_word(const char *word)
{
    const GOptionEntry *option = command_option_in(load_command.options, word);
    return option && option->arg != G_OPTION_ARG_NONE && !strchr(word, '=');
}

static const char *target_among(StepKind kind, char **words)
{
    for (char **word = words; *word; word++) {
        if (g_str_equal(*word, "--target") || g_str_has_prefix(*word, "--target="))
            return strchr(*word, '=') ? strchr(*word, '=') + 1 : word[1];
        if (kind == STEP_LOAD && **word != '-')
            return *word;
        word += kind == STEP_LOAD && word[1] && takes_next_word(*word);
    }
    return NULL;
}

/* As the step's shell would, for the usual starts of a path. */
static char *expand_start(const Flow *flow, const char *path)
{
    const char *home = g_get_home_dir();
    const char *const starts[][2] = {{"~/", home},
                                     {"$HOME/", home},
                                     {"${HOME}/", home},
                                     {"$REGIONFS_MOUNT/", flow->mount},
                                     {"${REGIONFS_MOUNT}/", flow->mount}};
    for (size_t i = 0; path && i < G_N_ELEMENTS(starts); i++)
        if (starts[i][1] && g_str_has_prefix(path, starts[i][0]))
            return g_build_filename(starts[i][1], path + strlen(starts[i][0]), NULL);
    return g_strdup(path);
}

/* Where a step writes, if its text says so. */
static char *target_of(const Flow *flow, const FlowStep *step)
{
    g_auto(GStrv) words = NULL;
    if ((step->kind != STEP_LOAD && step->kind != STEP_JOB) ||
        !g_shell_parse_argv(step->action, NULL, &words, NULL))
        return g_strdup(step->into ? step->into : step->output);
    return expand_start(flow, target_among(step->kind, words));
}

static bool check_schedule(const Flow *flow, GError **error)
{
    for (size_t i = 0; i < flow->steps->len; i++) {
        const FlowStep *step = flow->steps->pdata[i];
        g_autofree char *written = target_of(flow, step);
        g_autofree char *target = written ? g_canonicalize_filename(written, NULL) : NULL;
        for (char **path = flow->on; target && *path; path++) {
            g_autofree char *watched = g_canonicalize_filename(*path, NULL);
            if (follower_sees(watched, target))
                return error_set(
                    error, EINVAL,
                    "the step \"%s\" on line %u writes into %s, so each run would set off another; "
                    "name only its inputs under on",
                    step->name, step->line, *path);
        }
    }
    return flow->every || flow->at->len || *flow->on ||
           error_set(error, EINVAL, "the flow %s has no schedule; add every, at or on under [flow]",
                     flow->name);
}

/* After any break, changes may have been missed. So a new start counts as one. */
static bool rings(Alarm *alarm)
{
    Follower *follower = &alarm->follower;
    g_autoptr(GError) error = NULL;
    bool is_new = !follower->client;
    if (is_new && follower_connect(follower, alarm->path, &error))
        json_object_set_new(follower->request, "is_alarm", json_true());
    if (!error && follower_poll(follower, NULL, &error)) {
        g_clear_pointer(&alarm->complaint, g_free);
        alarm->due = g_get_monotonic_time() + (gint64)(follower->pause * G_USEC_PER_SEC);
        return is_new || follower->changes;
    }
    if (g_strcmp0(alarm->complaint, error->message) != 0)
        g_warning("cannot watch %s yet: %s", alarm->path, error->message);
    g_free(alarm->complaint);
    alarm->complaint = g_strdup(error->message);
    follower_clear(follower);
    alarm->due = g_get_monotonic_time() + RETRY_TIME;
    return false;
}

static void listen_for_changes(Server *server)
{
    for (Alarm *alarm = server->alarms; alarm->path; alarm++)
        if (g_get_monotonic_time() >= alarm->due && rings(alarm)) {
            server->last_change = g_get_monotonic_time();
            server->first_change = server->first_change ? server->first_change : server->last_change;
        }
}

static void set_time_of_day(Server *server)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    server->next_time_of_day = flow_next_time_of_day(server->flow, now);
}

/* Returns why the flow is due, or NULL. */
static const char *find_cause(const Server *server)
{
    gint64 now = g_get_monotonic_time(), settle = (gint64)server->flow->settle * G_TIME_SPAN_SECOND;
    if (server->flow->every && now >= server->next_interval)
        return "its interval is up";
    if (g_get_real_time() / G_USEC_PER_SEC >= server->next_time_of_day)
        return "it is its time of day";
    if (server->first_change && (now >= server->last_change + settle ||
                                 now >= server->first_change + MAX(settle, UNSETTLED_TIME_MAX)))
        return "rows may have changed";
    return NULL;
}

/* Without its mount, as early in a boot, a run would fail or write beneath the mount point. */
static bool has_mount(Server *server)
{
    const char *mount = server->flow->mount;
    g_autoptr(GError) error = NULL;
    g_autoptr(Client) client = mount ? client_connect_mount(mount, &error) : NULL;
    bool is_there = client || !mount;
    if (error && !server->awaits_mount) {
        g_warning("the run waits for its mount: %s", error->message);
        service_status("Waiting for %s", mount);
    }
    server->awaits_mount = !is_there;
    return is_there;
}

/* Whatever falls due during a run leads to one more. */
static void run_once(Server *server, const char *cause)
{
    const Flow *flow = server->flow;
    server->first_change = 0;
    server->next_interval = g_get_monotonic_time() + (gint64)flow->every * G_TIME_SPAN_SECOND;
    set_time_of_day(server);
    g_message("running %s: %s", flow->name, cause);
    service_status("Running");
    g_autoptr(GError) error = NULL;
    if (flow_run(flow, NULL, NULL, &error))
        g_message("the flow %s is done", flow->name);
    else
        g_warning("%s", error->message);
    service_status("Waiting; the last run %s", error ? "failed" : "succeeded");
}

bool flow_serve(const Flow *flow, GError **error)
{
    if (!check_schedule(flow, error))
        return false;
    g_autofree Alarm *alarms = g_new0(Alarm, g_strv_length(flow->on) + 1);
    for (size_t i = 0; flow->on[i]; i++)
        alarms[i].path = flow->on[i];
    Server server = {.flow = flow, .alarms = alarms};
    set_time_of_day(&server);
    g_message("serving the flow %s", flow->name);
    service_ready();
    do {
        listen_for_changes(&server);
        const char *cause = find_cause(&server);
        if (cause && has_mount(&server))
            run_once(&server, cause);
    } while (foreground_sleep(TICK_SECONDS));
    service_stopping();
    for (Alarm *alarm = alarms; alarm->path; alarm++) {
        follower_clear(&alarm->follower);
        g_free(alarm->complaint);
    }
    return true;
}
