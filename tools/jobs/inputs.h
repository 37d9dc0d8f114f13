/* The files that one task reads. Their bytes come from the daemon, which says which were on this machine.
 * One thread reads at a time. The errors of reading leave naming the row to the caller. */
#pragma once

#include "fs/window.h"
#include "tools/jobs/outcome.h"
#include "tools/jobs/plan.h"
#include "tools/jobs/stream.h"

typedef struct Inputs Inputs;

/* A link to a file of the store stands for that file. Any other stays a link. */
typedef struct {
    WindowFile shown; /* a part's files are below its task's number */
    char *path;       /* TABLE/COLUMN/KEY */
    Inputs *inputs;
    uint64_t offset; /* of input_read_on() */
} InputFile;

struct Inputs {
    GPtrArray *files; /* of InputFile, in the task's order */
    ReadCount *count; /* in memory that a child of fork() shares */
    Client *client;
};

/* The task's rows, or the outputs of its parts. Borrows the job's client. */
Inputs *inputs_of_task(const Job *job, const Task *task, GError **error);
void inputs_free(Inputs *inputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inputs, inputs_free)

/* The bytes must lie inside the file. Errors: also ESTALE if it has changed since the task began. */
bool input_read(const InputFile *file, uint64_t offset, void *buffer, size_t size, GError **error);

/* Copies all files into an empty directory, and makes that tree read-only. Its errors name the row. */
bool inputs_copy(const Inputs *inputs, const char *root, GError **error);

/* Reads an InputFile once through, as a ByteSource does. */
ssize_t input_read_on(void *data, void *buffer, size_t size, GError **error);
ByteSource input_source(InputFile *file);
