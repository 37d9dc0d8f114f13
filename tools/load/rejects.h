/* The records that were not loaded. Each goes to a file of JSON Lines, and the first few to standard error.
 */
#pragma once

#include "tools/load/sink.h"

#include <stdio.h>

/* Starts with `path`, or NULL for a new file in the working directory. Unless it is opened before, the
 * first reject makes the file. */
typedef struct {
    char *path;
    bool appends;
    uint64_t count;
    FILE *file;
    GError *failure;
} Rejects;

bool rejects_open(Rejects *rejects, GError **error);

void rejects_add_text(Rejects *rejects, Origin origin, const char *cause, Slice text);
void rejects_add_row(Rejects *rejects, const Sink *sink, const Refusal *refusal);

/* Makes the file durable. Errors: those of any write to it so far. */
bool rejects_sync(Rejects *rejects, GError **error);

void rejects_clear(Rejects *rejects);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rejects, rejects_clear)

/* Prints "NAME:LINE: message" to standard error, without the line if that is 0. */
void origin_print(Origin origin, const char *format, ...) G_GNUC_PRINTF(2, 3);
