/* One job, and its files in the store, as its owner reaches them through a mount.
 * Errors name the file. The caller frees every result. */
#pragma once

#include "base/error.h"
#include "base/io.h"
#include "tools/client.h"

/* What the user asked for. It owns its strings, of which those not asked for are NULL. */
typedef struct {
    char *source; /* TABLE/COLUMN */
    char *target; /* the same, or a directory in it */
    char *level, *map, *reduce, *builtin;
    char *directory; /* where programs run */
    char *token;     /* tells its tasks from those of another store's job with the same number */

    /* `resume` may change the rest. */
    char *on, *node_mount;
    GStrv sbatch;
    uint64_t cpus, memory, seconds; /* of one task; 0 if not given */
    uint64_t retries;
    uint64_t slots;         /* the most tasks at once, or 0 */
    uint64_t copies_inputs; /* 1 to give programs a copy in place of a mount */
} JobSpec;

void job_spec_clear(JobSpec *spec);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JobSpec, job_spec_clear)

typedef struct {
    Client *client; /* of the mount point */
    unsigned id;
    JobSpec spec;
} Job;

/* Takes over `*spec`, and gives it a number and a place for its outputs. */
Job *job_create(const char *mount, JobSpec *spec, GError **error);

/* Errors: ENOENT, EACCES; ENOTSUP for a job of a newer regionfs. */
Job *job_open(const char *mount, unsigned id, GError **error);

void job_free(Job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

/* Not even root may run another's tasks, which would give that user's commands its rights. Errors: EACCES. */
bool job_check_owner(const Job *job, GError **error);

bool job_save_spec(const Job *job, GError **error);

/* The absolute path of one of its files. */
char *job_path(const Job *job, const char *format, ...) G_GNUC_PRINTF(2, 3);
char *job_directory(const char *mount, unsigned id);

/* The column in which its outputs wait, as TABLE/COLUMN, and the absolute path of a key there. */
char *job_staging_column(const Job *job);
char *job_staging_path(const Job *job, const char *key);

enum {
    PUT_DURABLY = 1, /* after all that was closed before it, it survives a power cut */
    PUT_ONCE = 2,    /* Errors: EEXIST if the file is there */
};

/* Each replaces a file atomically. */
bool job_put(const char *path, Slice bytes, unsigned flags, GError **error);
bool job_put_json(const char *path, const json_t *value, unsigned flags, GError **error);

/* Makes all that has been closed on the mount survive a power cut. */
bool job_sync(const Job *job, GError **error);

/* `*value` is NULL if the file is missing. */
bool job_get_json(const char *path, json_t **value, GError **error);

/* Whoever drives the job holds its lock, until job_unlock() or the end of every process that has the
 * descriptor. Returns -1 on failure. Errors: EBUSY if another has it. */
Fd job_lock(const Job *job, GError **error);
void job_unlock(Fd *lock);
bool job_is_locked(const char *mount, unsigned id); /* the daemon's user may ask too */

bool job_is_cancelled(const char *mount, unsigned id, unsigned run);

/* Deletes the outputs that have not entered the target. */
bool job_drop_staging(const Job *job, GError **error);

/* Deletes those and the job, and lets go of `*lock` unless that is -1. */
bool job_remove(const Job *job, Fd *lock, GError **error);

/* A member of an object, or 0. */
static inline json_int_t json_number_at(const json_t *object, const char *member)
{
    return json_integer_value(json_object_get(object, member));
}

/* A member of an object, or "". Borrowed. */
static inline const char *json_text_at(const json_t *object, const char *member)
{
    const char *text = json_string_value(json_object_get(object, member));
    return text ? text : "";
}
