/* The daemon's side of a job's state. Users write that through the mount. What they cannot do there is make
 * a directory in the table of jobs, or a column in another's table. */
#include "fs/jobs.h"
#include "base/error.h"
#include "fs/handlers/jobs_input.h"
#include "fs/notice.h"
#include "table/acl.h"
#include "table/content.h"
#include "table/define.h"
#include "table/xattr.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { JOBS_PER_SCAN = 1000 };

/* It holds the highest number given, so that none is given again after its job is removed. */
#define LAST_NUMBER_KEY ".last"

static unsigned number_in(const Call *call, const char *member)
{
    return CLAMP(json_integer_value(json_object_get(call->request, member)), 0, G_MAXUINT);
}

static NewRow daemons_row(mode_t mode)
{
    return (NewRow){.mode = mode, .uid = geteuid(), .gid = getegid()};
}

static NewRow callers_row(const Call *call, mode_t mode)
{
    return (NewRow){.mode = mode, .uid = call->caller->uid, .gid = call->caller->gid};
}

static bool check_writable(const Call *call, GError **error)
{
    return !call->services->read_only || error_set(error, EROFS, "the mount is read-only");
}

static bool find_jobs(Tables *tables, RowPath *column, GError **error)
{
    return row_path_parse(tables, JOBS_TABLE "/" JOBS_COLUMN, column, error);
}

/* Two first jobs may race, so finding either part made is no failure. */
static bool make_jobs(Tables *tables, RowPath *column, GError **error)
{
    if (find_jobs(tables, column, NULL))
        return true;
    NewRow directory = daemons_row(0755);
    g_autoptr(GError) cause = NULL;
    if (!table_create(tables, JOBS_TABLE, NULL, &directory, &cause) && error_code(cause) != EEXIST)
        return error_move(error, &cause);
    g_clear_error(&cause);
    g_autoptr(Schema) schema = tables_schema_named(tables, JOBS_TABLE, &cause);
    if (!schema ||
        (!column_create(tables, schema->id, JOBS_COLUMN, &directory, &cause) && error_code(cause) != EEXIST))
        return error_move(error, &cause);
    return find_jobs(tables, column, error);
}

static unsigned last_number(Tables *tables, const RowPath *path)
{
    char text[16] = "";
    g_autoptr(Entry) entry = row_get(tables, &(RowRef){.path = *path}, NULL);
    return entry && row_read(tables, path->table, entry, 0, text, sizeof text - 1, NULL) > 0
               ? strtoul(text, NULL, 10)
               : 0;
}

/* A table that came from another store may have a column of any name. */
static bool has_staging(Tables *tables, uint32_t table, unsigned id)
{
    g_autofree char *name = g_strdup_printf(JOB_STAGING_FORMAT, id);
    g_autoptr(Schema) schema = tables_schema(tables, table, NULL);
    return schema && schema_column_named(schema, name);
}

/* Returns the job's number, or 0. The daemon's group may pass through the directory, to test its lock. */
static unsigned make_directory(const Call *call, RowPath path, uint32_t target_table, GError **error)
{
    Tables *tables = call->services->tables;
    RowPath last = {path.table, path.column, LAST_NUMBER_KEY};
    NewRow directory = daemons_row(S_IFDIR | 0710), file = daemons_row(S_IFREG | 0644);
    directory.uid = call->caller->uid;
    for (unsigned id = last_number(tables, &last) + 1;; id++) {
        if (has_staging(tables, target_table, id))
            continue;
        g_autofree char *name = g_strdup_printf("%u", id);
        g_autoptr(GError) cause = NULL;
        path.key = name;
        g_autoptr(Entry) made = row_create(tables, &path, &directory, &cause);
        if (made)
            return row_put(tables, &last, &file, slice_of(name, strlen(name)), NULL, error) ? id : 0;
        if (error_code(cause) != EEXIST)
            return error_move(error, &cause);
    }
}

static void unmake_directory(Tables *tables, RowPath path, unsigned id)
{
    g_autofree char *name = g_strdup_printf("%u", id);
    path.key = name;
    row_remove(tables, &(RowName){.path = path}, true, false, NULL);
}

/* Files that are made in it get the group and the ACL that they would get in the target. */
static bool make_staging(const Call *call, unsigned id, const RowPath *target, GError **error)
{
    Tables *tables = call->services->tables;
    g_autofree char *name = g_strdup_printf(JOB_STAGING_FORMAT, id);
    g_autoptr(Entry) model = row_get(tables, &(RowRef){.path = *target}, error);
    g_autoptr(GTree) xattrs = model ? row_xattrs(tables, target->table, model, error) : NULL;
    NewRow directory = callers_row(call, S_IRWXU);
    if (!xattrs || !column_create(tables, target->table, name, &directory, error))
        return false;
    g_autoptr(Schema) schema = tables_schema(tables, target->table, error);
    const Column *staging = schema ? schema_column_named(schema, name) : NULL;
    const Column *column = schema ? schema_column(schema, target->column) : NULL;
    if (!staging || !column)
        return schema && error_set(error, ENOENT, "the target is gone");
    RowRef root = {.path = {target->table, staging->id, ""}};
    Entry wanted = {.mode = S_IRWXU | (model->mode & S_ISGID), .gid = model->gid};
    g_autoptr(Entry) changed = row_set_attributes(tables, &root, SET_MODE | SET_GID, &wanted, error);
    g_autoptr(GError) cause = NULL;
    if (changed &&
        !row_set_xattr(tables, &root, DEFAULT_ACL, g_tree_lookup(xattrs, DEFAULT_ACL), 0, false, &cause) &&
        error_code(cause) != ENODATA)
        return error_move(error, &cause);
    return changed && (column->codec == staging->codec ||
                       column_set_codec(tables, target->table, staging->id, column->codec, error));
}

/* Takes "target", a directory that the caller may write, and answers with the job's number. */
static json_t *handle_create(Call *call, GError **error)
{
    Tables *tables = call->services->tables;
    g_autofree char *text = json_exact_get(json_object_get(call->request, "target"));
    g_autoptr(Access) access = access_new(tables, call->caller);
    RowPath target, jobs;
    if (!check_writable(call, error) || !row_path_parse(tables, text ? text : "", &target, error) ||
        !access_check(access, &target, W_OK | X_OK, error))
        return NULL;
    if (target.table < FIRST_USER_TABLE || target.column == TABLE_COLUMN) {
        error_set(error, EINVAL, "the target must be a column, and not one of the registry");
        return NULL;
    }
    if (!make_jobs(tables, &jobs, error))
        return NULL;
    if (target.table == jobs.table) {
        error_set(error, EINVAL, "the target cannot be in the table of jobs");
        return NULL;
    }
    unsigned id = make_directory(call, jobs, target.table, error);
    bool made = id && make_staging(call, id, &target, error);
    if (id && !made)
        unmake_directory(tables, jobs, id);
    call->forget_schemas(call->data);
    notice_rows_changed(call->services, &jobs);
    return made ? json_integer(id) : NULL;
}

/* The directory of the job that a request's "id" names. */
typedef struct {
    RowPath path;
    char name[16];
    uid_t owner;
} JobDirectory;

static bool may_see(const Call *call, uid_t owner)
{
    return call->caller->uid == owner || caller_is_operator(call->caller);
}

static bool find_directory(const Call *call, JobDirectory *job, GError **error)
{
    Tables *tables = call->services->tables;
    g_autoptr(GError) cause = NULL;
    g_autoptr(Entry) entry = NULL;
    g_snprintf(job->name, sizeof job->name, "%u", number_in(call, "id"));
    if (find_jobs(tables, &job->path, &cause)) {
        job->path.key = job->name;
        entry = row_get(tables, &(RowRef){.path = job->path}, &cause);
    }
    if (!entry && error_code(cause) == ENOENT)
        return error_set(error, ENOENT, "there is no job %s; `regionfs job list` shows them", job->name);
    if (!entry)
        return error_move(error, &cause);
    job->owner = entry->uid;
    return may_see(call, job->owner) || error_set(error, EACCES, "job %s is another user's", job->name);
}

/* Answers with the numbers of the jobs that the caller may see, in no order. */
static json_t *handle_list(Call *call, GError **error)
{
    g_autoptr(json_t) ids = json_array();
    RowPath jobs;
    if (!find_jobs(call->services->tables, &jobs, NULL))
        return g_steal_pointer(&ids);
    for (g_autofree char *after = g_strdup("");;) {
        g_autoptr(GPtrArray) rows = row_list(call->services->tables, &jobs, after, JOBS_PER_SCAN, error);
        if (!rows || !rows->len)
            return rows ? g_steal_pointer(&ids) : NULL;
        for (size_t i = 0; i < rows->len; i++) {
            const Row *row = rows->pdata[i];
            guint64 id;
            if (g_ascii_string_to_unsigned(row->key, 10, 1, G_MAXUINT, &id, NULL) &&
                may_see(call, row->entry->uid))
                json_array_append_new(ids, json_integer(id));
        }
        g_free(after);
        after = g_strdup(((const Row *)rows->pdata[rows->len - 1])->key);
    }
}

/* Sends the last "most" bytes of the job's file "name", or nothing if that is missing. Answers with the job's
 * owner. */
static json_t *handle_file(Call *call, GError **error)
{
    Tables *tables = call->services->tables;
    const char *name = json_string_value(json_object_get(call->request, "name"));
    JobDirectory job;
    if (!find_directory(call, &job, error))
        return NULL;
    g_autofree char *key = key_join(job.name, name ? name : "");
    job.path.key = key;
    if (!key_validate(key, error))
        return NULL;
    /* A file that is replaced between the look-up and the read loses its bytes, and reads as zeros. */
    for (;;) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(Entry) entry = row_get(tables, &(RowRef){.path = job.path}, &cause);
        if (!entry && error_code(cause) != ENOENT) {
            error_move(error, &cause);
            return NULL;
        }
        if (!entry || !S_ISREG(entry->mode) || entry->uid != job.owner)
            return json_integer(job.owner);
        size_t size = MIN(entry->size, MIN(number_in(call, "most"), JOB_READ_BYTES_MAX));
        g_autofree char *bytes = g_malloc(size + 1);
        if (row_read(tables, job.path.table, entry, entry->size - size, bytes, size, error) < 0)
            return NULL;
        g_autoptr(Entry) still = row_get(tables, &(RowRef){.path = job.path, .ino = entry->ino}, NULL);
        if (still)
            return call_send_item(call, NULL, slice_of(bytes, size), error) ? json_integer(job.owner) : NULL;
    }
}

/* Takes "run". */
static json_t *handle_cancel(Call *call, GError **error)
{
    JobDirectory job;
    if (!check_writable(call, error) || !find_directory(call, &job, error))
        return NULL;
    g_autofree char *key = g_strdup_printf("%s/" JOB_CANCEL_FORMAT, job.name, number_in(call, "run"));
    RowPath path = {job.path.table, job.path.column, key};
    NewRow file = callers_row(call, S_IFREG | 0600);
    g_autoptr(GError) cause = NULL;
    g_autoptr(Entry) made = row_create(call->services->tables, &path, &file, &cause);
    notice_rows_changed(call->services, &path);
    if (made || error_code(cause) == EEXIST)
        return json_null();
    error_move(error, &cause);
    return NULL;
}

static bool drop_staging(const Call *call, const JobDirectory *job, GError **error)
{
    Tables *tables = call->services->tables;
    g_autofree char *table = json_exact_get(json_object_get(call->request, "table"));
    g_autofree char *text =
        g_strdup_printf("%s/" JOB_STAGING_FORMAT, table ? table : "", number_in(call, "id"));
    RowPath path;
    if (!row_path_parse(tables, text, &path, NULL) || *path.key)
        return true;
    g_autoptr(Entry) root = row_get(tables, &(RowRef){.path = path}, error);
    if (!root || root->uid != job->owner)
        return root != NULL;
    bool dropped = column_drop(tables, path.table, path.column, error);
    call->forget_schemas(call->data);
    notice_rows_changed(call->services, &(RowPath){path.table, TABLE_COLUMN, ""});
    return dropped;
}

/* Drops the job's staging column from "table" and, with "all", its directory. Both must be empty. */
static json_t *handle_tidy(Call *call, GError **error)
{
    JobDirectory job;
    if (!check_writable(call, error) || !find_directory(call, &job, error) ||
        !drop_staging(call, &job, error))
        return NULL;
    if (!json_is_true(json_object_get(call->request, "all")))
        return json_null();
    bool removed = row_remove(call->services->tables, &(RowName){.path = job.path}, true, false, error);
    notice_rows_changed(call->services, &job.path);
    return removed ? json_null() : NULL;
}

const NamedHandler jobs_handlers[] = {
    {"job-create", handle_create},     {"job-list", handle_list},
    {"job-file", handle_file},         {"job-cancel", handle_cancel},
    {"job-tidy", handle_tidy},         {"job-read", handle_job_read},
    {"job-locate", handle_job_locate}, {0},
};
