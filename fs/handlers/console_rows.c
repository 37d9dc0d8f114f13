/* Browsing and reading rows for a user who has no process on the mount. */
#include "base/limits.h"
#include "fs/handlers/console.h"
#include "fs/report.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum { LINKS_FOLLOWED_MAX = 40, LISTED_MAX = 1001 };
#define READ_BYTES_MAX (4 * MIB)

json_t *handle_tables(Call *call, GError **error)
{
    Tables *tables = call->services->tables;
    g_autoptr(Access) access = access_new(tables, call->caller);
    if (!access_check(access, &(RowPath){ROOT_TABLE, TABLE_COLUMN, ""}, R_OK | X_OK, error))
        return NULL;
    g_autoptr(GPtrArray) schemas = tables_list(tables);
    g_autoptr(json_t) list = json_array();
    for (size_t i = 0; i < schemas->len; i++) {
        const Schema *schema = schemas->pdata[i];
        if (schema->id == REGISTRY_TABLE || *schema->name == '.')
            continue;
        g_autoptr(GError) cause = NULL;
        json_t *table = report_table(tables, call->caller, schema, &cause);
        if (table) {
            json_object_set_new(table, "ref", json_url_path(schema->name));
            json_array_append_new(list, table);
        } else if (error_code(cause) != EACCES && error_code(cause) != ENOENT) {
            error_move(error, &cause);
            return NULL;
        }
    }
    return g_steal_pointer(&list);
}

/* `path` borrows from `text`. Permission comes first, so that an error tells nothing of a closed table. */
static Entry *reach(Tables *tables, Access *access, const char *text, int want, RowPath *path, GError **error)
{
    for (unsigned depth = 0; depth < MIN(key_depth(text), 2); depth++) {
        g_autofree char *above = key_ancestor(text, depth);
        RowPath directory;
        if (!row_path_parse(tables, above, &directory, error) ||
            !access_check(access, &directory, X_OK, error))
            return NULL;
    }
    if (!key_validate(text, error) || !row_path_parse(tables, text, path, error))
        return NULL;
    if (path->table == REGISTRY_TABLE) {
        error_set(error, ENOENT, "the registry is searched, not browsed");
        return NULL;
    }
    g_autoptr(GError) cause = NULL;
    Entry *entry =
        access_check(access, path, want, &cause) ? row_get(tables, &(RowRef){.path = *path}, &cause) : NULL;
    if (error_code(cause) == ENOENT)
        error_set(error, ENOENT, "there is no %s", text);
    else if (!entry)
        error_move(error, &cause);
    return entry;
}

/* A path on its way through symbolic links, which are followed as the kernel would, but only inside. */
typedef struct {
    Tables *tables;
    Access *access;
    const char *mount;
    char *reached;
    GString *rest;
    unsigned links;
} Walk;

static void arrive(Walk *walk, char *path)
{
    g_free(walk->reached);
    walk->reached = path;
}

static bool leaves_the_mount(GError **error)
{
    return error_set(error, EXDEV, "the path leads out of the mount");
}

static bool follow(Walk *walk, const char *target, GError **error)
{
    if (++walk->links > LINKS_FOLLOWED_MAX)
        return error_set(error, ELOOP, "the path leads through more than %d links", LINKS_FOLLOWED_MAX);
    if (*target == '/') {
        if (!*walk->mount || !key_is_within(target, walk->mount))
            return leaves_the_mount(error);
        target += strlen(walk->mount);
        arrive(walk, g_strdup(""));
    }
    g_string_prepend(g_string_prepend_c(walk->rest, '/'), target);
    return true;
}

static bool step(Walk *walk, const char *name, GError **error)
{
    if (!*name || g_str_equal(name, "."))
        return true;
    if (g_str_equal(name, "..")) {
        if (!*walk->reached)
            return leaves_the_mount(error);
        arrive(walk, key_parent(walk->reached));
        return true;
    }
    g_autofree char *next = key_join(walk->reached, name);
    g_autoptr(Entry) entry = reach(walk->tables, walk->access, next, F_OK, &(RowPath){0}, error);
    if (!entry)
        return false;
    if (entry->target)
        return follow(walk, entry->target, error);
    if (walk->rest->len && !S_ISDIR(entry->mode))
        return error_set(error, ENOENT, "there is nothing below %s, which is no directory", next);
    arrive(walk, g_steal_pointer(&next));
    return true;
}

static char *resolve(Tables *tables, Access *access, const char *mount, const char *path, GError **error)
{
    g_autoptr(GString) rest = g_string_new(path);
    Walk walk = {tables, access, mount, g_strdup(""), rest, 0};
    while (rest->len && walk.reached) {
        size_t length = strcspn(rest->str, "/");
        g_autofree char *name = g_strndup(rest->str, length);
        g_string_erase(rest, 0, (gssize)MIN(length + 1, rest->len));
        if (!step(&walk, name, error))
            arrive(&walk, NULL);
    }
    return walk.reached;
}

/* It changes whenever the bytes may have. */
static char *version_of(const Entry *entry)
{
    return g_strdup_printf("%" PRIx64 "-%" PRIx64, entry->ino, entry->revision);
}

static json_t *describe(const char *path, const Entry *entry)
{
    return json_pack("{s:o, s:i, s:I, s:I}", "path", json_exact(path), "mode", (int)entry->mode, "size",
                     (json_int_t)entry->size, "mtime", (json_int_t)entry->mtime.tv_sec);
}

json_t *handle_locate(Call *call, GError **error)
{
    Tables *tables = call->services->tables;
    g_autoptr(Access) access = access_new(tables, call->caller);
    g_autofree char *given = argument_text(call, "path"), *mount = argument_text(call, "mount");
    g_autofree char *path = key_validate(given, error) ? resolve(tables, access, mount, given, error) : NULL;
    g_autoptr(Entry) entry = path ? reach(tables, access, path, R_OK, &(RowPath){0}, error) : NULL;
    if (!entry)
        return NULL;
    g_autofree char *version = version_of(entry);
    json_t *found = describe(path, entry);
    json_object_set_new(found, "version", json_string(version));
    return found;
}

static int compare_rows(const void *a, const void *b)
{
    return strcmp((*(Row *const *)a)->key, (*(Row *const *)b)->key);
}

/* As row_list() would give them. */
static GPtrArray *list_columns(Tables *tables, uint32_t table, const char *after, size_t limit,
                               GError **error)
{
    g_autoptr(Schema) schema = tables_schema(tables, table, error);
    if (!schema)
        return NULL;
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)row_free);
    for (size_t i = 0; i < schema->columns->len; i++) {
        const Column *column = &g_array_index(schema->columns, Column, i);
        if (strcmp(column->name, after) <= 0)
            continue;
        Row row = {.entry = row_get(tables, &(RowRef){.path = {table, column->id, ""}}, error)};
        if (!row.entry)
            return NULL;
        row.key = g_strdup(column->name);
        g_ptr_array_add(rows, g_memdup2(&row, sizeof row));
    }
    g_ptr_array_sort(rows, compare_rows);
    g_ptr_array_set_size(rows, (int)MIN(rows->len, limit));
    return g_steal_pointer(&rows);
}

json_t *handle_directory(Call *call, GError **error)
{
    Tables *tables = call->services->tables;
    g_autoptr(Access) access = access_new(tables, call->caller);
    g_autofree char *text = argument_text(call, "path"), *after = argument_text(call, "after");
    size_t limit = MAX(argument_count(call, "limit", LISTED_MAX), 1);
    RowPath path;
    g_autoptr(Entry) entry = reach(tables, access, text, R_OK, &path, error);
    if (!entry || (*after && !key_validate(after, error)))
        return NULL;
    if (!S_ISDIR(entry->mode) || path.table == ROOT_TABLE) {
        error_set(error, ENOTDIR, "\"%s\" is no table, column or directory", text);
        return NULL;
    }
    if (!access_check(access, &path, X_OK, error))
        return NULL;
    g_autoptr(GPtrArray) rows = path.column == TABLE_COLUMN
                                    ? list_columns(tables, path.table, after, limit, error)
                                    : row_list(tables, &path, after, limit, error);
    json_t *list = rows ? json_array() : NULL;
    for (size_t i = 0; rows && i < rows->len; i++) {
        const Row *row = rows->pdata[i];
        json_array_append_new(list, describe(key_name(row->key), row->entry));
    }
    return list;
}

json_t *handle_read(Call *call, GError **error)
{
    Tables *tables = call->services->tables;
    g_autoptr(Access) access = access_new(tables, call->caller);
    g_autofree char *text = argument_text(call, "path"), *expected = argument_text(call, "version");
    RowPath path;
    g_autoptr(Entry) entry = reach(tables, access, text, R_OK, &path, error);
    if (!entry)
        return NULL;
    size_t size = S_ISREG(entry->mode) ? argument_count(call, "size", READ_BYTES_MAX) : 0;
    g_autofree uint8_t *bytes = g_malloc(size + 1);
    ssize_t count = row_read(tables, path.table, entry, argument_count(call, "offset", FILE_BYTES_MAX), bytes,
                             size, error);
    /* Looking afterwards also notices a write during the read. */
    g_autoptr(Entry) now = count < 0 ? NULL : row_get(tables, &(RowRef){.path = path}, error);
    if (!now)
        return NULL;
    g_autofree char *version = version_of(now);
    if (!g_str_equal(version, expected)) {
        error_set(error, ESTALE, "%s changed while it was being read", text);
        return NULL;
    }
    return call_send_item(call, NULL, slice_of(bytes, count), error) ? json_null() : NULL;
}
