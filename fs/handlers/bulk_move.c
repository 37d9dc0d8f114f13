/* The daemon's side of `regionfs move`. A request has "table", "from", "to" and "umask", and the result
 * lists the names of the columns in which the key was renamed. */
#include "fs/handlers/bulk.h"

#include "base/error.h"
#include "fs/move.h"
#include "fs/notice.h"
#include "table/names.h"
#include "table/peers.h"

#include <string.h>
#include <sys/stat.h>

typedef struct {
    const Services *services;
    Access *access;
    const Schema *schema;
    const char *from, *to;
    NewRow directory;
} Request;

/* `*mode` is 0 if there is no such row. A column that the caller cannot look into might hold a part of the
 * row, so it stops the move. */
static bool find(const Request *request, const RowPath *path, mode_t *mode, GError **error)
{
    *mode = S_IFDIR;
    for (unsigned depth = 0, last = key_depth(path->key); depth <= last; depth++) {
        g_autofree char *key = key_ancestor(path->key, depth);
        RowRef ref = {.path = {path->table, path->column, key}};
        g_autoptr(GError) cause = NULL;
        g_autoptr(Entry) entry = row_get(request->services->tables, &ref, &cause);
        *mode = entry && (depth == last || S_ISDIR(entry->mode)) ? entry->mode : 0;
        if (!*mode)
            return !cause || error_code(cause) == ENOENT || error_move(error, &cause);
        if (depth < last && !access_check(request->access, &ref.path, X_OK, error))
            return false;
    }
    return true;
}

/* The nearest ancestor that exists must take a new name. */
static bool check_may_create(const Request *request, const RowPath *path, GError **error)
{
    g_autofree char *key = key_parent(path->key);
    RowPath parent = {path->table, path->column, key};
    mode_t mode;
    if (!find(request, &parent, &mode, error))
        return false;
    if (!mode && *key)
        return check_may_create(request, &parent, error);
    return S_ISDIR(mode) ? access_check(request->access, &parent, W_OK | X_OK, error)
                         : error_set(error, ENOTDIR, "%s is not a directory", key);
}

static bool changes_parent(const Request *request)
{
    unsigned depth = key_depth(request->from);
    return depth != key_depth(request->to) || key_common_depth(request->from, request->to) + 1 != depth;
}

/* It takes the rights that mv would. */
static bool check_column(const Request *request, const Column *column, bool *has_row, GError **error)
{
    RowPath from = {request->schema->id, column->id, request->from};
    RowPath to = {request->schema->id, column->id, request->to};
    mode_t source, target;
    if (!find(request, &from, &source, error) || !find(request, &to, &target, error))
        return false;
    *has_row = source != 0;
    if (target) /* even where the source has no cell, two subjects would become one */
        return error_set(error, EEXIST, "%s exists; delete it first, or choose another key", request->to);
    return !source || (access_check_removal(request->access, &from, error) &&
                       (!S_ISDIR(source) || !changes_parent(request) ||
                        access_check(request->access, &from, W_OK, error)) &&
                       check_may_create(request, &to, error));
}

/* Another user's job keeps its output in such a column, and must not stop moves for as long as it runs. */
static bool is_closed_staging(const Request *request, const Column *column)
{
    return *column->name == '.' &&
           !access_check(request->access, &(RowPath){request->schema->id, column->id, ""}, X_OK, NULL);
}

static bool choose_columns(const Request *request, GArray *ids, json_t *names, GError **error)
{
    const GArray *columns = request->schema->columns;
    for (size_t i = 0; i < columns->len; i++) {
        const Column *column = &g_array_index(columns, Column, i);
        bool has_row = false;
        if (!is_closed_staging(request, column) && !check_column(request, column, &has_row, error)) {
            g_prefix_error(error, "nothing was moved: column %s: ", column->name);
            return false;
        }
        if (has_row) {
            g_array_append_val(ids, column->id);
            json_array_append_new(names, json_text(column->name));
        }
    }
    return ids->len ||
           error_set(error, ENOENT, "no column of %s has the key %s", request->schema->name, request->from);
}

static bool make_parents(const Request *request, const GArray *ids, GError **error)
{
    g_autofree char *parent = key_parent(request->to);
    for (size_t i = 0; i < ids->len; i++)
        if (!row_make_directories(request->services->tables,
                                  &(RowPath){request->schema->id, g_array_index(ids, uint32_t, i), parent},
                                  &request->directory, error))
            return false;
    return true;
}

static bool check_request(const Request *request, GError **error)
{
    if (request->services->read_only)
        return error_set(error, EROFS, "the mount is read-only");
    if (request->schema->id == REGISTRY_TABLE)
        return error_set(error, EPERM, "the registry's records are renamed with mv");
    if (!request->from || !request->to || !*request->from || !*request->to)
        return error_set(error, EINVAL, "a move takes two keys");
    return key_validate(request->from, error) && key_validate(request->to, error) &&
           (!key_is_within(request->to, request->from) ||
            error_set(error, EINVAL, "%s cannot move to or below itself", request->from));
}

json_t *handle_move(Call *call, GError **error)
{
    Tables *tables = call->services->tables;
    g_autofree char *table = json_exact_get(json_object_get(call->request, "table"));
    g_autofree char *from = json_exact_get(json_object_get(call->request, "from"));
    g_autofree char *to = json_exact_get(json_object_get(call->request, "to"));
    g_autoptr(Access) access = access_new(tables, call->caller);
    g_autoptr(Schema) schema = access_check(access, &(RowPath){ROOT_TABLE, TABLE_COLUMN, ""}, X_OK, error) &&
                                       peers_catch_up(tables, error)
                                   ? tables_schema_named(tables, table ? table : "", error)
                                   : NULL;
    NewRow directory = {.mode = ACCESSPERMS,
                        .uid = call->caller->uid,
                        .gid = call->caller->gid,
                        .umask = json_integer_value(json_object_get(call->request, "umask")) & ACCESSPERMS};
    Request request = {call->services, access, schema, from, to, directory};
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(json_t) names = json_array();
    if (!schema || !check_request(&request, error) || !choose_columns(&request, ids, names, error))
        return NULL;
    bool moved =
        make_parents(&request, ids, error) && move_rows(call->services, schema->id, ids, from, to, error);
    notice_rows_changed(call->services, &(RowPath){schema->id, TABLE_COLUMN, to});
    return moved && tables_sync(tables, error) ? g_steal_pointer(&names) : NULL;
}
