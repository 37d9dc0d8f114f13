/* A flow: steps with dependencies, and when to run them. docs/flows.md describes its file. Pure. */
#pragma once

#include "base/bytes.h"
#include "base/json.h"
#include "base/limits.h"

#define FLOW_BYTES_MAX MIB
enum { FLOW_STEPS_MAX = 1000 };

typedef enum { STEP_LOAD, STEP_SQL, STEP_JOB, STEP_COMMAND, STEP_KINDS } StepKind;

extern const char *const step_kind_names[STEP_KINDS];

typedef struct FlowStep {
    char *name;
    unsigned line;
    StepKind kind;
    char *action;
    char *into, *output, *format; /* of a query, or NULL */
    GPtrArray *after;             /* of FlowStep, borrowed */
    uint64_t timeout;             /* in seconds, or 0 */
    unsigned retries;
    bool may_fail;
    unsigned stage; /* the most steps that lead to it */
    unsigned index; /* in its flow */
} FlowStep;

typedef struct {
    char *name;
    char *mount; /* NULL if no step needs it */
    unsigned parallel;
    uint64_t every, settle; /* in seconds; `every` may be 0 */
    GArray *at;             /* of unsigned: seconds after local midnight */
    GStrv on;
    GPtrArray *steps; /* each after those that it depends on */
} Flow;

/* `file` is only for the flow's name and for messages. Errors: EINVAL, as "FILE:LINE: cause"; EFBIG. */
Flow *flow_parse(Slice text, const char *file, GError **error);
void flow_free(Flow *flow);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flow, flow_free)

/* Ignores letter case. Returns NULL if there is none. */
FlowStep *flow_step_named(const Flow *flow, const char *name);

/* A new object, as `regionfs flow show --json` prints it. */
json_t *flow_describe(const Flow *flow);

/* The graph for a terminal, and for Graphviz. The caller frees each. */
char *flow_draw(const Flow *flow);
char *flow_draw_dot(const Flow *flow);

/* The first of the times in `at` that comes after `now`, in seconds since 1970, or G_MAXINT64. */
gint64 flow_next_time_of_day(const Flow *flow, GDateTime *now);
