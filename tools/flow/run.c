#include "tools/flow/run.h"

#include "base/error.h"
#include "tools/cluster/foreground.h"
#include "tools/flow/attempt.h"

enum { TENDING_MS = 25, RETRY_SECONDS_MAX = 60 };

typedef enum { WAITING, RUNNING, DONE, FAILED, SKIPPED, LEFT_OUT } State;

static const char *const state_names[] = {
    [DONE] = "done", [FAILED] = "failed", [SKIPPED] = "skipped", [LEFT_OUT] = "left out"};

typedef struct {
    const FlowStep *step;
    State state;
    Attempt *attempt;
    unsigned attempts;
    gint64 started, ended, not_before;
    GError *failure;
} Progress;

typedef struct {
    const Flow *flow;
    Progress *steps;
    unsigned running;
    bool keeps_stdout, is_stopping;
} Run;

static const Progress *dependency(const Run *run, const FlowStep *step, size_t index)
{
    return &run->steps[((const FlowStep *)step->after->pdata[index])->index];
}

static double seconds_of(const Progress *progress)
{
    return (double)(progress->ended - progress->started) / G_USEC_PER_SEC;
}

/* Takes over `failure`, which may be NULL. */
static void conclude(const Run *run, Progress *progress, GError *failure)
{
    const FlowStep *step = progress->step;
    g_clear_error(&progress->failure);
    progress->failure = failure;
    progress->ended = g_get_monotonic_time();
    bool tries_again = failure && progress->attempts <= step->retries && !run->is_stopping;
    progress->state = tries_again ? WAITING : failure ? FAILED : DONE;
    if (tries_again) {
        unsigned pause = MIN(1U << MIN(progress->attempts - 1, 16), RETRY_SECONDS_MAX);
        progress->not_before = progress->ended + pause * G_TIME_SPAN_SECOND;
        g_warning("%s failed: %s; trying again in %u s", step->name, failure->message, pause);
    } else if (failure) {
        g_warning("%s failed: %s", step->name, failure->message);
    } else {
        g_message("%s done in %.1f s", step->name, seconds_of(progress));
    }
}

static void start_if_ready(Run *run, Progress *progress)
{
    const FlowStep *step = progress->step;
    bool is_ready = run->running < run->flow->parallel && g_get_monotonic_time() >= progress->not_before;
    for (size_t i = 0; i < step->after->len; i++) {
        const Progress *before = dependency(run, step, i);
        is_ready &= before->state != WAITING && before->state != RUNNING;
        if (before->state == SKIPPED || (before->state == FAILED && !before->step->may_fail)) {
            progress->state = SKIPPED;
            g_message("%s skipped, since it comes after %s", step->name, before->step->name);
            return;
        }
    }
    if (run->is_stopping)
        progress->state = progress->attempts ? FAILED : SKIPPED;
    if (run->is_stopping || !is_ready)
        return;
    GError *failure = NULL;
    progress->started = progress->attempts++ ? progress->started : g_get_monotonic_time();
    g_message("%s started", step->name);
    if (!(progress->attempt = attempt_start(run->flow, step, run->keeps_stdout, &failure))) {
        conclude(run, progress, failure);
        return;
    }
    progress->state = RUNNING;
    run->running++;
}

static void tend(Run *run, Progress *progress)
{
    GError *failure = NULL;
    if (run->is_stopping)
        attempt_stop(progress->attempt, "the flow was stopped");
    if (!attempt_tend(progress->attempt, &failure))
        return;
    g_clear_pointer(&progress->attempt, attempt_free);
    run->running--;
    conclude(run, progress, failure);
}

/* Returns whether any step has yet to end. */
static bool take_round(Run *run)
{
    g_autoptr(GArray) descriptors = g_array_new(false, false, sizeof(struct pollfd));
    bool is_busy = false;
    run->is_stopping = !foreground_sleep(0);
    for (Progress *progress = run->steps; progress < run->steps + run->flow->steps->len; progress++) {
        if (progress->state == RUNNING)
            tend(run, progress);
        if (progress->state == WAITING)
            start_if_ready(run, progress);
        if (progress->state == RUNNING)
            attempt_list_descriptors(progress->attempt, descriptors);
        is_busy |= progress->state == WAITING || progress->state == RUNNING;
    }
    if (is_busy)
        poll((struct pollfd *)descriptors->data, descriptors->len, TENDING_MS);
    return is_busy;
}

static bool is_chosen(const Run *run, const FlowStep *step, const FlowStep *from)
{
    for (size_t i = 0; i < step->after->len; i++)
        if (dependency(run, step, i)->state != LEFT_OUT)
            return true;
    return !from || step == from;
}

static json_t *describe(const Progress *progress)
{
    return json_pack("{s:s, s:s, s:i, s:f, s:o*}", "name", progress->step->name, "state",
                     state_names[progress->state], "attempts", progress->attempts, "seconds",
                     seconds_of(progress), "error",
                     progress->failure ? json_text(progress->failure->message) : NULL);
}

bool flow_run(const Flow *flow, const FlowStep *from, json_t *report, GError **error)
{
    g_autofree Progress *steps = g_new0(Progress, flow->steps->len);
    Run run = {.flow = flow, .steps = steps, .keeps_stdout = report != NULL};
    for (size_t i = 0; i < flow->steps->len; i++)
        steps[i] = (Progress){.step = flow->steps->pdata[i],
                              .state = is_chosen(&run, flow->steps->pdata[i], from) ? WAITING : LEFT_OUT};
    while (take_round(&run))
        continue;
    g_autoptr(GString) failed = g_string_new(NULL);
    for (Progress *progress = steps; progress < steps + flow->steps->len; progress++) {
        if (report)
            json_array_append_new(report, describe(progress));
        if (progress->state == FAILED && !progress->step->may_fail)
            g_string_append_printf(failed, "%s%s", failed->len ? ", " : "", progress->step->name);
        g_clear_error(&progress->failure);
    }
    if (run.is_stopping)
        return error_set(error, ECANCELED, "the flow %s was stopped", flow->name);
    return !failed->len || error_set(error, EIO, "the flow %s failed at %s", flow->name, failed->str);
}
