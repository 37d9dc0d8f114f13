#include "tools/jobs/inputs.h"

#include "base/key.h"
#include "fs/jobs.h"
#include "tools/jobs/tree.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { READ_ONLY_MODE = 0555 };

static void input_free(void *data)
{
    InputFile *file = data;
    g_free((char *)file->shown.key);
    g_free((char *)file->shown.link);
    g_free(file->path);
    g_free(file);
}

static bool follow_link(InputFile *file, const char *mount, const char *path, GError **error)
{
    g_autofree char *real = realpath(path, NULL);
    struct stat status;
    if (real && key_is_within(real, mount) && stat(real, &status) == 0 && S_ISREG(status.st_mode)) {
        g_free(file->path);
        file->path = g_strdup(real + strlen(mount) + 1);
        file->shown.status = status;
        return true;
    }
    return (file->shown.link = g_file_read_link(path, error)) != NULL;
}

static bool add_file(Inputs *inputs, const char *key, const char *directory, const char *name, GError **error)
{
    InputFile *file = g_new(InputFile, 1);
    *file = (InputFile){.shown.key = g_strdup(key), .path = key_join(directory, name), .inputs = inputs};
    g_ptr_array_add(inputs->files, file);
    g_autofree char *path = key_join(inputs->client->mount, file->path);
    if (lstat(path, &file->shown.status) != 0)
        return error_set_errno(error, "cannot reach %s", file->path);
    if (S_ISLNK(file->shown.status.st_mode))
        return follow_link(file, inputs->client->mount, path, error);
    return S_ISREG(file->shown.status.st_mode) ||
           error_set(error, EINVAL, "%s is no longer a file", file->path);
}

typedef struct {
    Inputs *inputs;
    unsigned number;
    const char *directory;
} Part;

static bool add_part_file(const char *name, const struct stat *status, void *data, GError **error)
{
    const Part *part = data;
    g_autofree char *key = g_strdup_printf("%07u/%s", part->number, name);
    return S_ISDIR(status->st_mode) || add_file(part->inputs, key, part->directory, name, error);
}

static bool add_part(Inputs *inputs, const Job *job, unsigned number, GError **error)
{
    g_autoptr(Success) part = NULL;
    if (!success_load(job, number, &part, error))
        return false;
    if (!part)
        return error_set(error, ENOENT, "task %u has left no output", number);
    g_autofree char *column = job_staging_column(job);
    g_autofree char *directory = key_join(column, part->output);
    return success_walk(job, part, add_part_file, &(Part){inputs, number, directory}, error);
}

Inputs *inputs_of_task(const Job *job, const Task *task, GError **error)
{
    void *count = mmap(NULL, sizeof(ReadCount), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (count == MAP_FAILED) {
        error_set_errno(error, "cannot map memory");
        return NULL;
    }
    g_autoptr(Inputs) inputs = g_new(Inputs, 1);
    *inputs = (Inputs){g_ptr_array_new_with_free_func(input_free), count, job->client};
    for (size_t i = 0; i < task->rows->len; i++)
        if (!add_file(inputs, task->rows->pdata[i], job->spec.source, task->rows->pdata[i], error))
            return NULL;
    for (unsigned i = 0; i < task->parts; i++)
        if (!add_part(inputs, job, task->first_part + i, error))
            return NULL;
    return g_steal_pointer(&inputs);
}

void inputs_free(Inputs *inputs)
{
    g_ptr_array_unref(inputs->files);
    munmap(inputs->count, sizeof *inputs->count);
    g_free(inputs);
}

typedef struct {
    void *buffer;
    size_t size;
    bool is_filled;
} Landing;

static bool take_bytes(G_GNUC_UNUSED const json_t *item, Slice bytes, void *data,
                       G_GNUC_UNUSED GError **error)
{
    Landing *landing = data;
    if ((landing->is_filled = bytes.size == landing->size) && bytes.size)
        memcpy(landing->buffer, bytes.data, bytes.size);
    return true;
}

static bool is_unchanged(const struct stat *status, const json_t *answer)
{
    const json_t *mtime = json_object_get(answer, "mtime");
    return json_number_at(answer, "size") == status->st_size &&
           json_integer_value(json_array_get(mtime, 0)) == status->st_mtim.tv_sec &&
           json_integer_value(json_array_get(mtime, 1)) == status->st_mtim.tv_nsec;
}

bool input_read(const InputFile *file, uint64_t offset, void *buffer, size_t size, GError **error)
{
    if (file->shown.link)
        return error_set(error, EINVAL, "it is a link to %s, which is no file of this store",
                         file->shown.link);
    g_autoptr(json_t) request = json_pack("{s:o,s:I,s:I}", "path", json_exact(file->path), "offset",
                                          (json_int_t)offset, "size", (json_int_t)size);
    Landing landing = {buffer, size, false};
    g_autoptr(json_t) answer =
        client_call(file->inputs->client, "job-read", request, slice_of("", 0), take_bytes, &landing, error);
    if (!answer)
        return false;
    file->inputs->count->bytes += size;
    file->inputs->count->local_bytes += json_number_at(answer, "local");
    return (landing.is_filled && is_unchanged(&file->shown.status, answer)) ||
           error_set(error, ESTALE, "it changed while the task ran");
}

ssize_t input_read_on(void *data, void *buffer, size_t size, GError **error)
{
    InputFile *file = data;
    size = MIN(MIN(size, JOB_READ_BYTES_MAX), file->shown.status.st_size - file->offset);
    if (size && !input_read(file, file->offset, buffer, size, error))
        return -1;
    file->offset += size;
    return size;
}

ByteSource input_source(InputFile *file)
{
    return (ByteSource){input_read_on, file};
}

static bool copy_input(InputFile *file, const char *path, GError **error)
{
    const struct stat *status = &file->shown.status;
    g_autofree char *parent = g_path_get_dirname(path);
    if (g_mkdir_with_parents(parent, ACCESSPERMS) != 0)
        return error_set_errno(error, "cannot create %s", parent);
    if (file->shown.link)
        return symlink(file->shown.link, path) == 0 || error_set_errno(error, "cannot create %s", path);
    struct stat wanted = *status;
    wanted.st_mode = (status->st_mode & READ_ONLY_MODE) | S_IRUSR;
    return tree_create_file(path, input_source(file), &wanted, error);
}

static bool seal_directory(const char *key, const struct stat *status, void *root, GError **error)
{
    g_autofree char *path = g_build_filename(root, key, NULL);
    return (status && !S_ISDIR(status->st_mode)) || chmod(path, READ_ONLY_MODE) == 0 ||
           error_set_errno(error, "cannot protect %s", path);
}

bool inputs_copy(const Inputs *inputs, const char *root, GError **error)
{
    for (size_t i = 0; i < inputs->files->len; i++) {
        InputFile *file = inputs->files->pdata[i];
        g_autofree char *path = key_join(root, file->shown.key);
        if (!copy_input(file, path, error)) {
            g_prefix_error(error, "cannot copy %s: ", file->shown.key);
            return false;
        }
    }
    return tree_walk(root, seal_directory, (char *)root, error) &&
           seal_directory("", NULL, (char *)root, error);
}
