#include "tools/jobs/outcome.h"

#include "base/key.h"

const char *this_node(void)
{
    const char *name = g_getenv("SLURMD_NODENAME");
    return name ? name : g_get_host_name();
}

void success_free(Success *success)
{
    g_free(success->output);
    g_free(success);
}

typedef struct {
    TreeVisitor visit;
    void *data;
    uint64_t entries;
} Tally;

static bool count_entry(const char *key, const struct stat *status, void *data, GError **error)
{
    Tally *tally = data;
    tally->entries++;
    return !tally->visit || tally->visit(key, status, tally->data, error);
}

static bool tally_output(const Job *job, const char *output, Tally *tally, GError **error)
{
    g_autofree char *root = job_staging_path(job, output);
    return tree_walk(root, count_entry, tally, error);
}

bool success_record(const Job *job, unsigned task, const char *output, ReadCount read, double seconds,
                    GError **error)
{
    Tally tally = {0};
    if (!tally_output(job, output, &tally, error))
        return false;
    g_autoptr(json_t) record =
        json_pack("{s:o,s:I,s:o,s:f,s:I,s:I}", "output", json_exact(output), "entries",
                  (json_int_t)tally.entries, "node", json_text(this_node()), "seconds", seconds, "bytes_read",
                  (json_int_t)read.bytes, "bytes_local", (json_int_t)read.local_bytes);
    g_autofree char *path = job_path(job, "done/%u", task);
    return job_put_json(path, record, PUT_DURABLY | PUT_ONCE, error);
}

bool success_exists(const Job *job, unsigned task)
{
    g_autofree char *path = job_path(job, "done/%u", task);
    return access(path, F_OK) == 0;
}

bool success_load(const Job *job, unsigned task, Success **success, GError **error)
{
    g_autofree char *path = job_path(job, "done/%u", task);
    g_autoptr(json_t) record = NULL;
    *success = NULL;
    if (!job_get_json(path, &record, error))
        return false;
    if (!record)
        return true;
    g_autofree char *output = json_exact_get(json_object_get(record, "output"));
    if (!output || !*output || !key_validate(output, NULL))
        return error_set(error, EIO, "%s is damaged", path);
    *success = g_new(Success, 1);
    **success = (Success){task,
                          g_steal_pointer(&output),
                          json_number_at(record, "entries"),
                          {json_number_at(record, "bytes_read"), json_number_at(record, "bytes_local")}};
    return true;
}

bool success_walk(const Job *job, const Success *success, TreeVisitor visit, void *data, GError **error)
{
    Tally tally = {visit, data, 0};
    g_autoptr(GError) cause = NULL;
    if (!tally_output(job, success->output, &tally, &cause) && error_code(cause) != ENOENT)
        return error_move(error, &cause);
    return (!cause && tally.entries == success->entries) ||
           error_set(error, ESTALE, "the output of task %u was moved or deleted while it waited",
                     success->task);
}

bool success_forget(const Job *job, unsigned task, GError **error)
{
    g_autofree char *path = job_path(job, "done/%u", task);
    return unlink(path) == 0 || error_set_errno(error, "cannot remove %s", path);
}

bool failure_record(const Job *job, Attempt attempt, const GError *cause, const char *tail, GError **error)
{
    g_autoptr(json_t) record =
        json_pack("{s:i,s:i,s:o,s:o,s:o,s:b}", "run", attempt.run, "attempt", attempt.number, "node",
                  json_text(this_node()), "cause", json_text(cause->message), "stderr", json_text(tail),
                  "is_final", error_code(cause) == EBADMSG);
    g_autofree char *path = job_path(job, "failed/%u", attempt.task);
    return job_put_json(path, record, 0, error);
}

bool failure_load(const Job *job, Attempt attempt, json_t **failure, GError **error)
{
    g_autofree char *path = job_path(job, "failed/%u", attempt.task);
    if (!job_get_json(path, failure, error))
        return false;
    if (json_number_at(*failure, "run") != attempt.run ||
        json_number_at(*failure, "attempt") != attempt.number)
        json_decref(g_steal_pointer(failure));
    return true;
}
