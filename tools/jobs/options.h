/* The options of `regionfs job`, and what they mean. Errors are EINVAL, for a wrong call. */
#pragma once

#include "tools/jobs/planner.h"

/* As typed; NULL if not given. */
typedef struct {
    struct {
        char *source, *target, *level, *ranges, *group_depth, *chunk_size, *map, *reduce, *builtin;
        SelectionOptions selection;
    } work;
    struct {
        char *on, *cpus, *memory, *time, *retries, *slots, *node_mount;
        char **sbatch;
        gboolean copies_inputs;
    } means;
    gboolean detach, as_json, with_tasks;
} JobOptions;

extern JobOptions job_options;
extern const GOptionEntry job_option_entries[];

/* The name of the first option given of those that only `run` takes, or that only it and `resume` take. */
const char *given_work_option(void);
const char *given_means_option(void);

/* Fills in all of both but the paths, the slots and the memory for each. */
bool options_read_work(JobSpec *spec, PlanRequest *request, GError **error);

/* Changes only what was given. */
bool options_read_means(JobSpec *spec, GError **error);
