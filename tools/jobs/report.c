#include "tools/jobs/report.h"

#include "fs/jobs.h"
#include "tools/jobs/job.h"

#include <pwd.h>

static bool keep_bytes(G_GNUC_UNUSED const json_t *item, Slice bytes, void *data,
                       G_GNUC_UNUSED GError **error)
{
    put_raw(data, bytes);
    return true;
}

/* A missing file is empty. */
static GBytes *read_file(Client *client, unsigned id, const char *name, size_t most, uid_t *owner,
                         GError **error)
{
    g_autoptr(GByteArray) bytes = g_byte_array_sized_new(1);
    g_autoptr(json_t) request = json_pack("{s:I,s:s,s:I}", "id", (json_int_t)id, "name", name, "most",
                                          (json_int_t)MIN(most, JOB_READ_BYTES_MAX));
    g_autoptr(json_t) answer =
        client_call(client, "job-file", request, slice_of("", 0), keep_bytes, bytes, error);
    *owner = json_integer_value(answer);
    return answer ? g_byte_array_free_to_bytes(g_steal_pointer(&bytes)) : NULL;
}

static json_t *user_name(uid_t uid)
{
    struct passwd entry, *found = NULL;
    char room[4096];
    getpwuid_r(uid, &entry, room, sizeof room, &found);
    return found ? json_text(found->pw_name) : json_sprintf("%u", uid);
}

/* A job that is just being made has no status yet. */
static json_t *stored_status(Client *client, unsigned id, GError **error)
{
    uid_t owner;
    g_autoptr(GBytes) bytes = read_file(client, id, "status", JOB_READ_BYTES_MAX, &owner, error);
    if (!bytes)
        return NULL;
    Slice text = slice_of_bytes(bytes);
    g_autoptr(json_t) stored = json_loadb((const char *)text.data, text.size, 0, NULL);
    json_t *status =
        json_pack("{s:I,s:I,s:o}", "id", (json_int_t)id, "uid", (json_int_t)owner, "user", user_name(owner));
    json_object_update_missing(status, stored);
    json_object_update_missing_new(status, json_pack("{s:s}", "state", "running"));
    return status;
}

static bool is_in_state(const json_t *status, const char *state)
{
    return g_str_equal(json_text_at(status, "state"), state);
}

/* A driver writes its last status before it lets go of the lock, so the lock is looked at between two reads.
 */
json_t *job_status(Client *client, unsigned id, GError **error)
{
    g_autoptr(json_t) first = stored_status(client, id, error);
    if (!first || (is_in_state(first, "running") ? job_is_locked(client->mount, id)
                                                 : !is_in_state(first, "interrupted")))
        return g_steal_pointer(&first);
    json_t *status = stored_status(client, id, error);
    json_int_t run = json_number_at(status, "run");
    if (run != json_number_at(first, "run") || !is_in_state(status, json_text_at(first, "state")))
        return status;
    json_object_set_new(status, "state",
                        json_string(job_is_cancelled(client->mount, id, run) ? "cancelled" : "interrupted"));
    json_object_set_new(json_object_get(status, "tasks"), "running", json_integer(0));
    return status;
}

static int compare_numbers(const void *a, const void *b)
{
    unsigned x = *(const unsigned *)a, y = *(const unsigned *)b;
    return (x > y) - (x < y);
}

GArray *jobs_ids(Client *client, GError **error)
{
    g_autoptr(json_t) answer = client_call(client, "job-list", NULL, slice_of("", 0), NULL, NULL, error);
    if (!answer)
        return NULL;
    GArray *ids = g_array_new(false, false, sizeof(unsigned));
    for (size_t i = 0; i < json_array_size(answer); i++)
        g_array_append_vals(ids, &(unsigned){json_integer_value(json_array_get(answer, i))}, 1);
    g_array_sort(ids, compare_numbers);
    return ids;
}

json_t *jobs_list(Client *client, GError **error)
{
    g_autoptr(GArray) ids = jobs_ids(client, error);
    g_autoptr(json_t) all = ids ? json_array() : NULL;
    for (size_t i = 0; ids && i < ids->len; i++) {
        g_autoptr(GError) cause = NULL;
        json_t *status = job_status(client, g_array_index(ids, unsigned, i), &cause);
        if (status) {
            json_array_append_new(all, status);
        } else if (error_code(cause) != ENOENT) {
            error_move(error, &cause);
            return NULL;
        }
    }
    return g_steal_pointer(&all);
}

GBytes *job_log(Client *client, unsigned id, unsigned task, LogKind kind, size_t most, GError **error)
{
    g_autofree char *name = g_strdup_printf("logs/%u.%s", task, kind == LOG_OUTPUT ? "out" : "err");
    uid_t owner;
    return read_file(client, id, name, most, &owner, error);
}

bool job_cancel(Client *client, unsigned id, GError **error)
{
    g_autoptr(json_t) status = job_status(client, id, error);
    if (!status)
        return false;
    if (!is_in_state(status, "running") && !is_in_state(status, "interrupted"))
        return error_set(error, EALREADY, "job %u has ended already: its state is %s", id,
                         json_text_at(status, "state"));
    uid_t owner;
    g_autoptr(GBytes) moves = read_file(client, id, "moves", 1, &owner, error);
    if (!moves)
        return false;
    if (g_bytes_get_size(moves))
        return error_set(error, EALREADY,
                         "the results of job %u have begun to enter the target; `regionfs job resume` sees "
                         "that through",
                         id);
    g_autoptr(json_t) request =
        json_pack("{s:I,s:I}", "id", (json_int_t)id, "run", MAX(json_number_at(status, "run"), 1));
    g_autoptr(json_t) answer = client_call(client, "job-cancel", request, slice_of("", 0), NULL, NULL, error);
    return answer != NULL;
}
