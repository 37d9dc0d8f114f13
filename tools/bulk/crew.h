/* Threads that copy files side by side, and count what came of it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { CREW_THREADS_DEFAULT = 4, CREW_THREADS_MAX = 64 };

#define CREW_OPTION_ENTRY(threads)                                                                           \
    {                                                                                                        \
        "jobs", 'j', 0, G_OPTION_ARG_INT, &(threads), "Copy this many files at once (4)", "N"                \
    }

typedef struct {
    uint64_t copied, unchanged, skipped, failed; /* each file is one of these */
    uint64_t duplicates;                         /* of those copied */
    uint64_t bytes;                              /* that were written */
} CopyCounts;

/* Deals with one task, and frees it if need be. `counts` starts at 0. The crew counts and prints an error. */
typedef bool (*CopyTask)(void *task, void *data, CopyCounts *counts, GError **error);

typedef struct Crew Crew;

/* Errors: EINVAL, which is a wrong call. */
bool crew_check_threads(int threads, GError **error);

/* `total` is for showing progress, and may be 0. */
Crew *crew_start(int threads, uint64_t total, CopyTask run, void *data);

/* Takes the task, and waits while many are waiting. Returns false once a task has met what the rest would
 * too, such as a full disk. */
bool crew_add(Crew *crew, void *task);

/* Waits for the tasks, and frees the crew. */
CopyCounts crew_finish(Crew *crew);
