#include "tools/jobs/job.h"

#include "base/key.h"
#include "fs/jobs.h"
#include "tools/jobs/tree.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

enum { SPEC_VERSION = 1 };

typedef struct {
    const char *name;
    size_t offset;
} Field;

#define FIELD(name)                                                                                          \
    {                                                                                                        \
#name, offsetof(JobSpec, name)                                                                       \
    }
static const Field texts[] = {FIELD(source),     FIELD(target),   FIELD(level), FIELD(map),
                              FIELD(reduce),     FIELD(builtin),  FIELD(on),    FIELD(token),
                              FIELD(node_mount), FIELD(directory)};
static const Field numbers[] = {FIELD(cpus),    FIELD(memory), FIELD(seconds),
                                FIELD(retries), FIELD(slots),  FIELD(copies_inputs)};

void job_spec_clear(JobSpec *spec)
{
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(G_STRUCT_MEMBER(char *, spec, texts[i].offset));
    g_strfreev(spec->sbatch);
    *spec = (JobSpec){0};
}

bool job_save_spec(const Job *job, GError **error)
{
    const JobSpec *spec = &job->spec;
    json_t *options = json_array();
    g_autoptr(json_t) object = json_pack("{s:i,s:o}", "version", SPEC_VERSION, "sbatch", options);
    for (char **option = spec->sbatch; option && *option; option++)
        json_array_append_new(options, json_exact(*option));
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        const char *text = G_STRUCT_MEMBER(char *, spec, texts[i].offset);
        json_object_set_new(object, texts[i].name, text ? json_exact(text) : json_null());
    }
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        json_object_set_new(object, numbers[i].name,
                            json_integer(G_STRUCT_MEMBER(uint64_t, spec, numbers[i].offset)));
    g_autofree char *path = job_path(job, "spec");
    return job_put_json(path, object, 0, error);
}

/* Root acts on what any user has written here, so no path may lead out of the mount. */
static bool is_in_column(const char *path)
{
    return path && key_validate(path, NULL) && key_depth(path) >= 2;
}

static bool load_spec(Job *job, GError **error)
{
    JobSpec *spec = &job->spec;
    g_autofree char *path = job_path(job, "spec");
    g_autoptr(json_t) object = NULL;
    if (!job_get_json(path, &object, error))
        return false;
    if (!object)
        return error_set(error, ENOENT, "there is no job %u; `regionfs job list` shows them", job->id);
    if (json_number_at(object, "version") > SPEC_VERSION)
        return error_set(error, ENOTSUP, "job %u is of a newer regionfs; upgrade this one", job->id);
    const json_t *options = json_object_get(object, "sbatch");
    spec->sbatch = g_new0(char *, json_array_size(options) + 1);
    for (size_t i = 0; i < json_array_size(options) && (!i || spec->sbatch[i - 1]); i++)
        spec->sbatch[i] = json_exact_get(json_array_get(options, i));
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        G_STRUCT_MEMBER(char *, spec, texts[i].offset) =
            json_exact_get(json_object_get(object, texts[i].name));
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        G_STRUCT_MEMBER(uint64_t, spec, numbers[i].offset) = json_number_at(object, numbers[i].name);
    return (is_in_column(spec->source) && is_in_column(spec->target) && spec->level && spec->on &&
            spec->token && spec->directory && (spec->map || spec->builtin)) ||
           error_set(error, EIO, "%s is damaged", path);
}

static bool make_directories(const Job *job, GError **error)
{
    const char *const names[] = {"done", "failed", "logs"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = job_path(job, "%s", names[i]);
        if (mkdir(path, S_IRWXU) != 0)
            return error_set_errno(error, "cannot create %s", path);
    }
    return true;
}

Job *job_create(const char *mount, JobSpec *spec, GError **error)
{
    g_autoptr(Job) job = g_new(Job, 1);
    *job = (Job){client_connect_mount(mount, error), 0, *spec};
    *spec = (JobSpec){0};
    g_autoptr(json_t) request = json_pack("{s:o}", "target", json_exact(job->spec.target));
    g_autoptr(json_t) id =
        job->client ? client_call(job->client, "job-create", request, slice_of("", 0), NULL, NULL, error)
                    : NULL;
    job->id = json_integer_value(id);
    job->spec.token = g_strdup_printf("%08x", arc4random());
    if (id && job_save_spec(job, error) && make_directories(job, error))
        return g_steal_pointer(&job);
    if (id)
        job_remove(job, &(Fd){-1}, NULL);
    return NULL;
}

Job *job_open(const char *mount, unsigned id, GError **error)
{
    g_autoptr(Job) job = g_new(Job, 1);
    *job = (Job){.client = client_connect_mount(mount, error), .id = id};
    return job->client && load_spec(job, error) ? g_steal_pointer(&job) : NULL;
}

void job_free(Job *job)
{
    g_clear_pointer(&job->client, client_free);
    job_spec_clear(&job->spec);
    g_free(job);
}

bool job_check_owner(const Job *job, GError **error)
{
    g_autofree char *directory = job_directory(job->client->mount, job->id);
    struct stat status;
    if (stat(directory, &status) != 0)
        return error_set_errno(error, "cannot reach %s", directory);
    return status.st_uid == geteuid() ||
           error_set(error, EACCES, "job %u is another user's, and only that user can run its tasks",
                     job->id);
}

char *job_directory(const char *mount, unsigned id)
{
    return g_strdup_printf("%s/" JOBS_TABLE "/" JOBS_COLUMN "/%u", mount, id);
}

char *job_path(const Job *job, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *name = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *directory = job_directory(job->client->mount, job->id);
    return key_join(directory, name);
}

char *job_staging_column(const Job *job)
{
    g_autofree char *table = key_ancestor(job->spec.target, 1);
    return g_strdup_printf("%s/" JOB_STAGING_FORMAT, table, job->id);
}

char *job_staging_path(const Job *job, const char *key)
{
    g_autofree char *column = job_staging_column(job);
    return g_build_filename(job->client->mount, column, key, NULL);
}

bool job_put(const char *path, Slice bytes, unsigned flags, GError **error)
{
    g_autofree char *draft = g_strdup_printf("%s.%08x~", path, arc4random());
    int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return error_set_errno(error, "cannot create %s", path);
    bool written =
        io_write_at(file, bytes, 0, path, error) &&
        (!(flags & PUT_DURABLY) || fsync(file) == 0 || error_set_errno(error, "cannot sync %s", path));
    if (close(file) != 0 && written)
        written = error_set_errno(error, "cannot write %s", path);
    if (written && renameat2(AT_FDCWD, draft, AT_FDCWD, path, flags & PUT_ONCE ? RENAME_NOREPLACE : 0) != 0)
        written = error_set_errno(error, "cannot create %s", path);
    if (!written)
        unlink(draft);
    return written;
}

bool job_put_json(const char *path, const json_t *value, unsigned flags, GError **error)
{
    g_autofree char *text = json_pretty(value);
    return job_put(path, slice_of(text, strlen(text)), flags, error);
}

bool job_sync(const Job *job, GError **error)
{
    g_autofree char *directory = job_directory(job->client->mount, job->id);
    return io_sync_directory(directory, error);
}

bool job_get_json(const char *path, json_t **value, GError **error)
{
    *value = NULL;
    g_auto(Fd) file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0)
        return errno == ENOENT || error_set_errno(error, "cannot read %s", path);
    g_autofree char *text = g_malloc(status.st_size + 1);
    return io_read_at(file, text, status.st_size, 0, path, error) &&
           ((*value = json_loadb(text, status.st_size, JSON_ALLOW_NUL, NULL)) ||
            error_set(error, EIO, "%s is damaged", path));
}

Fd job_lock(const Job *job, GError **error)
{
    g_autofree char *path = job_path(job, "lock");
    g_auto(Fd) file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);
    if (file >= 0 && fchmod(file, 0644) == 0 &&
        fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
        return g_steal_fd(&file);
    if (errno == EAGAIN)
        error_set(error, EBUSY, "job %u is running; `regionfs job cancel` stops it", job->id);
    else
        error_set_errno(error, "cannot lock %s", path);
    return -1;
}

/* On a cluster, a close alone ends the lock only a moment after it has returned. */
void job_unlock(Fd *lock)
{
    g_auto(Fd) file = g_steal_fd(lock);
    if (file >= 0)
        fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
}

bool job_is_locked(const char *mount, unsigned id)
{
    g_autofree char *directory = job_directory(mount, id);
    g_autofree char *path = key_join(directory, "lock");
    g_auto(Fd) file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct flock test = {.l_type = F_RDLCK};
    if (file < 0 || fcntl(file, F_OFD_GETLK, &test) != 0)
        return errno != ENOENT;
    return test.l_type != F_UNLCK;
}

bool job_is_cancelled(const char *mount, unsigned id, unsigned run)
{
    g_autofree char *directory = job_directory(mount, id);
    g_autofree char *path = g_strdup_printf("%s/" JOB_CANCEL_FORMAT, directory, run);
    return access(path, F_OK) == 0;
}

static bool tidy(const Job *job, bool all, GError **error)
{
    g_autofree char *table = key_ancestor(job->spec.target, 1);
    g_autoptr(json_t) request =
        json_pack("{s:I,s:o,s:b}", "id", (json_int_t)job->id, "table", json_exact(table), "all", all);
    g_autoptr(json_t) result =
        client_call(job->client, "job-tidy", request, slice_of("", 0), NULL, NULL, error);
    return result != NULL;
}

bool job_drop_staging(const Job *job, GError **error)
{
    g_autofree char *staging = job_staging_path(job, "");
    return tree_empty(staging, error) && tidy(job, false, error);
}

bool job_remove(const Job *job, Fd *lock, GError **error)
{
    g_autofree char *directory = job_directory(job->client->mount, job->id);
    bool emptied = job_drop_staging(job, error) && tree_empty(directory, error);
    job_unlock(lock);
    return emptied && tidy(job, true, error);
}
