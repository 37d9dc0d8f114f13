/* Slurm's commands, and what they print. The caller frees every result.
 * Errors: ENOENT if a command is not installed; else EIO with what it said. */
#pragma once

#include "base/error.h"

/* Runs a command that ends with NULL, and returns its standard output. */
char *slurm_call(const char *const *words, GError **error);

/* From the name of each node that takes work to its CPUs, as a GUINT_TO_POINTER(). */
GHashTable *slurm_usable_nodes(GError **error);

typedef struct {
    char *id, *state, *node;
    char *name; /* without the prefix */
} SlurmJob;

/* From the id to the SlurmJob, for this user's jobs whose names start with `prefix`. Slurm remembers those
 * that have ended for some minutes. */
GHashTable *slurm_queue(const char *prefix, GError **error);

bool slurm_job_has_ended(const SlurmJob *job);
bool slurm_job_was_let_down(const SlurmJob *job); /* by its node or by the scheduler */
