/* The analyses that need no program. Each is a map step and a reduce step whose result does not depend on how
 * the rows were cut into chunks. */
#pragma once

#include "tools/jobs/inputs.h"

#include <stdio.h>

typedef struct {
    const GPtrArray *files; /* of InputFile, at least one, in key order */
    bool is_reduce;         /* they are what earlier steps wrote */
    bool is_final;          /* no later step reads what this one writes */
    bool is_cell;           /* it writes to the key of its only row */
    const char *path;       /* the file to create */
    uint64_t memory;        /* that it may take where more helps */
} Step;

typedef struct {
    const char *name;
    const char *result; /* the name of its file */
    bool makes_cells;   /* it runs at the image level too */
    /* Errors name the row. EBADMSG is for bad input, which no retry mends. */
    bool (*run)(const Step *step, GError **error);
} Builtin;

#define BUILTIN_NAMES "nifti-mean|nifti-std|checksum|sort"

const Builtin *builtin_named(const char *name); /* or NULL */

/* The rest is for the built-ins themselves. */

bool builtin_nifti_mean(const Step *step, GError **error);
bool builtin_nifti_std(const Step *step, GError **error);
bool builtin_checksum(const Step *step, GError **error);
bool builtin_sort(const Step *step, GError **error);

/* Creates the step's file, and has `fill` write it. Every failed write is reported here. */
bool step_write(const Step *step, bool (*fill)(const Step *, FILE *, void *data, GError **), void *data,
                GError **error);

/* Puts the row's name before the error, and returns false. */
bool step_blame(const InputFile *file, GError **error);
