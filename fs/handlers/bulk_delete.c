/* The daemon's side of `regionfs delete`. A request has "column" (TABLE/COLUMN) and may set "dry_run" and
 * "sync". Its raw bytes list names, each 1 for a directory or else 0, and a key. The files go first, then the
 * directories that are empty, in the order given. Each name that the caller may not remove gives an item with
 * a message, and the result is the number of files removed. */
#include "fs/handlers/bulk.h"

#include "base/error.h"
#include "fs/notice.h"
#include "fs/removal.h"
#include "table/names.h"

#include <sys/stat.h>

enum { NAMES_MAX = 4096 };

typedef struct {
    Call *call;
    Access *access;
    RowPath column;
    GPtrArray *files, *directories; /* of Row */
} Deletion;

static void deletion_clear(Deletion *deletion)
{
    access_free(deletion->access);
    g_ptr_array_unref(deletion->files);
    g_ptr_array_unref(deletion->directories);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Deletion, deletion_clear)

static bool refuse(const Deletion *deletion, const RowPath *path, const GError *cause, GError **error)
{
    g_autofree char *name = row_path_text(deletion->call->services->tables, path);
    g_autofree char *message = g_strdup_printf("cannot delete %s: %s", name, cause->message);
    g_autoptr(json_t) item = json_text(message);
    return call_send_item(deletion->call, item, slice_of("", 0), error);
}

static bool add_name(Deletion *deletion, const char *key, bool is_directory, GError **error)
{
    RowPath path = {deletion->column.table, deletion->column.column, key};
    g_autoptr(GError) cause = NULL;
    g_autoptr(Entry) entry = NULL;
    if (registry_is_local(&path))
        error_set(&cause, EACCES, "a local record changes with its dataset");
    else if (access_check_removal(deletion->access, &path, &cause))
        entry = row_get(deletion->call->services->tables, &(RowRef){.path = path}, &cause);
    if (entry && S_ISDIR(entry->mode) == is_directory)
        g_ptr_array_add(is_directory ? deletion->directories : deletion->files,
                        g_memdup2(&(Row){g_strdup(key), g_steal_pointer(&entry)}, sizeof(Row)));
    if (error_code(cause) == EACCES || error_code(cause) == EPERM)
        return is_directory ||
               refuse(deletion, &path, cause, error); /* a directory is no row, and may stay */
    return !cause || error_code(cause) == ENOENT || error_move(error, &cause);
}

static bool read_names(Deletion *deletion, GError **error)
{
    Reader in = reader_of(deletion->call->blob);
    for (size_t count = 1; in.rest.size; count++) {
        bool is_directory = take_u8(&in);
        g_autofree char *key = take_string(&in);
        if (in.failed || !*key || count > NAMES_MAX)
            return error_set(error, EINVAL, "a deletion takes up to %d keys", NAMES_MAX);
        if (!key_validate(key, error) || !add_name(deletion, key, is_directory, error))
            return false;
    }
    return true;
}

static bool remove_if_empty(const Deletion *deletion, const Row *directory, GError **error)
{
    const Services *services = deletion->call->services;
    g_autofree char *above = key_parent(directory->key);
    RowRef parent = {.path = {deletion->column.table, deletion->column.column, above}};
    g_autoptr(GError) cause = NULL;
    g_autoptr(Entry) entry = row_get(services->tables, &parent, &cause);
    RowName name = {.path = {parent.path.table, parent.path.column, directory->key},
                    .parent = entry ? entry->ino : 0,
                    .ino = directory->entry->ino};
    if (entry && row_remove(services->tables, &name, true, false, &cause))
        notice_name_lost(services, name.parent, key_name(directory->key), name.ino, false);
    int code = error_code(cause);
    return !code || code == ENOTEMPTY || code == ENOENT || code == ESTALE || error_move(error, &cause);
}

static bool remove_all(const Deletion *deletion, size_t *count, GError **error)
{
    const Services *services = deletion->call->services;
    if (services->read_only)
        return error_set(error, EROFS, "the mount is read-only");
    if (!remove_files(services, deletion->column.table, deletion->column.column, deletion->files, REMOVE_ALL,
                      count, error))
        return false;
    for (size_t i = 0; i < deletion->directories->len; i++)
        if (!remove_if_empty(deletion, deletion->directories->pdata[i], error))
            return false;
    return !json_is_true(json_object_get(deletion->call->request, "sync")) ||
           tables_sync(services->tables, error);
}

json_t *handle_delete(Call *call, GError **error)
{
    Tables *tables = call->services->tables;
    g_autofree char *column = json_exact_get(json_object_get(call->request, "column"));
    g_auto(Deletion) deletion = {.call = call,
                                 .access = access_new(tables, call->caller),
                                 .files = g_ptr_array_new_with_free_func((GDestroyNotify)row_free),
                                 .directories = g_ptr_array_new_with_free_func((GDestroyNotify)row_free)};
    if (!find_in_column(tables, deletion.access, column, &deletion.column, error) ||
        !read_names(&deletion, error))
        return NULL;
    bool is_dry = json_is_true(json_object_get(call->request, "dry_run"));
    size_t count = is_dry ? deletion.files->len : 0;
    return is_dry || remove_all(&deletion, &count, error) ? json_integer((json_int_t)count) : NULL;
}
