/* The file is a version, the number of tasks, where each one's record starts and the last ends, and then the
 * records. So a task reads only its own. */
#include "tools/jobs/plan.h"

#include "base/error.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { PLAN_VERSION = 1, HEAD_BYTES = 5, OFFSET_BYTES = 8 };

void task_free(Task *task)
{
    g_free(task->key);
    g_free(task->stop);
    g_free(task->anchor);
    g_clear_pointer(&task->rows, g_ptr_array_unref);
    g_free(task);
}

static void put_task(GByteArray *out, const Task *task)
{
    put_string(out, task->key);
    put_string(out, task->stop);
    put_string(out, task->anchor);
    put_varint(out, task->reducer);
    put_varint(out, task->first_part);
    put_varint(out, task->parts);
    for (size_t i = 0; i < task->rows->len; i++)
        put_string(out, task->rows->pdata[i]);
}

bool plan_save(const Job *job, const GPtrArray *tasks, GError **error)
{
    g_autoptr(GByteArray) out = g_byte_array_new();
    put_u8(out, PLAN_VERSION);
    put_be32(out, tasks->len);
    g_byte_array_set_size(out, HEAD_BYTES + (tasks->len + 1) * OFFSET_BYTES);
    for (size_t i = 0; i <= tasks->len; i++) {
        be64_store(out->data + HEAD_BYTES + i * OFFSET_BYTES, out->len);
        if (i < tasks->len)
            put_task(out, tasks->pdata[i]);
    }
    g_autofree char *path = job_path(job, "plan");
    return job_put(path, slice_of_array(out), PUT_DURABLY, error);
}

typedef struct {
    char *path;
    Fd file;
    uint64_t size;
    unsigned count;
} PlanFile;

static void plan_file_clear(PlanFile *plan)
{
    g_free(plan->path);
    if (plan->file >= 0)
        close(plan->file);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PlanFile, plan_file_clear)

static bool plan_file_open(PlanFile *plan, const Job *job, GError **error)
{
    plan->path = job_path(job, "plan");
    plan->file = open(plan->path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    uint8_t head[HEAD_BYTES];
    if (plan->file < 0 || fstat(plan->file, &status) != 0)
        return error_set_errno(error, "cannot read %s", plan->path);
    Reader in = reader_of(slice_of(head, sizeof head));
    if (!io_read_at(plan->file, head, sizeof head, 0, plan->path, error) ||
        !take_version(&in, PLAN_VERSION, "plan", error))
        return false;
    plan->size = status.st_size;
    plan->count = take_be32(&in);
    return true;
}

static Task *read_task(const PlanFile *plan, unsigned number, bool with_rows, GError **error)
{
    uint8_t offsets[2 * OFFSET_BYTES] = {0};
    if (number && number <= plan->count &&
        !io_read_at(plan->file, offsets, sizeof offsets, HEAD_BYTES + (number - 1) * OFFSET_BYTES, plan->path,
                    error))
        return NULL;
    uint64_t start = be64_load(offsets), end = be64_load(offsets + OFFSET_BYTES);
    if (start >= end || end > plan->size) {
        error_set(error, EIO, "%s has no task %u", plan->path, number);
        return NULL;
    }
    g_autofree uint8_t *record = g_malloc(end - start);
    if (!io_read_at(plan->file, record, end - start, start, plan->path, error))
        return NULL;
    Reader in = reader_of(slice_of(record, end - start));
    g_autoptr(Task) task = g_new0(Task, 1);
    task->number = number;
    task->key = take_string(&in);
    task->stop = take_string(&in);
    task->anchor = take_string(&in);
    task->reducer = take_at_most(&in, plan->count);
    task->first_part = take_at_most(&in, number);
    task->parts = take_at_most(&in, task->first_part ? number - task->first_part : 0);
    if (with_rows)
        task->rows = g_ptr_array_new_with_free_func(g_free);
    else
        take_raw(&in, in.rest.size);
    while (in.rest.size && !in.failed)
        g_ptr_array_add(task->rows, take_string(&in));
    return reader_finish(&in, "plan", error) ? g_steal_pointer(&task) : NULL;
}

GPtrArray *plan_load(const Job *job, GError **error)
{
    g_auto(PlanFile) plan;
    if (!plan_file_open(&plan, job, error))
        return NULL;
    g_autoptr(GPtrArray) tasks = g_ptr_array_new_with_free_func((GDestroyNotify)task_free);
    while (tasks->len < plan.count) {
        Task *task = read_task(&plan, tasks->len + 1, false, error);
        if (!task)
            return NULL;
        g_ptr_array_add(tasks, task);
    }
    return g_steal_pointer(&tasks);
}

Task *plan_load_task(const Job *job, unsigned number, GError **error)
{
    g_auto(PlanFile) plan;
    return plan_file_open(&plan, job, error) ? read_task(&plan, number, true, error) : NULL;
}
