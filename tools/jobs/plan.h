/* A job's tasks, which are fixed when it is submitted, and the file that holds them. */
#pragma once

#include "tools/jobs/job.h"

enum { TASKS_MAX = 1000000 };

/* Tasks are numbered from 1. One with `parts` reduces the outputs of that many, from `first_part` on. */
typedef struct {
    unsigned number;
    char *key;        /* its row, its subtree, or the start of its range or chunk */
    char *stop;       /* of its range, else "" */
    char *anchor;     /* the row of the source near which it should run and write */
    unsigned reducer; /* the task that takes its output, or 0 if the target does */
    unsigned first_part, parts;
    GPtrArray *rows; /* their keys, which it borrows or owns as the array says; NULL unless read */
} Task;

void task_free(Task *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Task, task_free)

/* `tasks` is an array of Task, in order. */
bool plan_save(const Job *job, const GPtrArray *tasks, GError **error);

/* The first gives all tasks without their rows, and the second one with them. The caller frees the result.
 * Errors: EIO for a damaged file; ENOTSUP for a newer one. */
GPtrArray *plan_load(const Job *job, GError **error);
Task *plan_load_task(const Job *job, unsigned number, GError **error);
