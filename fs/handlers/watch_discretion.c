#include "fs/handlers/watch_discretion.h"

#include "base/error.h"

#include <sys/stat.h>

typedef enum { LISTABLE, CLOSED, GONE } Standing;

typedef struct Directory {
    char *key;
    Standing standing; /* the worst on the way down to it */
    uint64_t ino;
    struct Directory *nearest; /* the last listable one on that way, or else its column */
    bool is_rescanned;
} Directory;

struct Discretion {
    const Services *services;
    Access *access;
    uint32_t table;
    GHashTable *directories; /* from "COLUMN/KEY" to Directory */
};

static void directory_free(void *directory)
{
    g_free(((Directory *)directory)->key);
    g_free(directory);
}

Discretion *discretion_new(const Services *services, Access *access, uint32_t table)
{
    Discretion *discretion = g_new(Discretion, 1);
    *discretion = (Discretion){services, access, table,
                               g_hash_table_new_full(g_str_hash, g_str_equal, g_free, directory_free)};
    return discretion;
}

void discretion_free(Discretion *discretion)
{
    g_hash_table_unref(discretion->directories);
    g_free(discretion);
}

/* `*entry` is NULL if there is none. */
static bool find_row(const Discretion *discretion, const RowPath *path, Entry **entry, GError **error)
{
    g_autoptr(GError) cause = NULL;
    *entry = row_get(discretion->services->tables, &(RowRef){.path = *path}, &cause);
    return *entry || error_code(cause) == ENOENT || error_move(error, &cause);
}

static bool inspect(const Discretion *discretion, const RowPath *path, Directory *directory, GError **error)
{
    g_autoptr(Entry) entry = NULL;
    g_autoptr(GError) cause = NULL;
    if (!find_row(discretion, path, &entry, error))
        return false;
    if (!entry || !S_ISDIR(entry->mode)) {
        directory->standing = GONE;
    } else if (access_check_entry(discretion->access, path, entry, R_OK | X_OK, &cause)) {
        directory->ino = entry->ino;
        directory->nearest = directory;
    } else {
        directory->standing = CLOSED;
    }
    return !cause || error_code(cause) == EACCES || error_move(error, &cause);
}

/* The result is borrowed. */
static Directory *learn(Discretion *discretion, uint32_t column, const char *key, GError **error)
{
    g_autofree char *name = g_strdup_printf("%u/%s", column, key);
    Directory *directory = g_hash_table_lookup(discretion->directories, name);
    if (directory)
        return directory;
    g_autofree char *above = key_parent(key);
    const Directory *parent = *key ? learn(discretion, column, above, error) : NULL;
    if (*key && !parent)
        return NULL;
    directory = g_new(Directory, 1);
    *directory = (Directory){.key = g_strdup(key),
                             .standing = parent ? parent->standing : LISTABLE,
                             .nearest = parent ? parent->nearest : directory};
    g_hash_table_insert(discretion->directories, g_steal_pointer(&name), directory);
    RowPath path = {discretion->table, column, key};
    return directory->standing != LISTABLE || inspect(discretion, &path, directory, error) ? directory : NULL;
}

/* A local dataset's record is listed only for those who may read the dataset. */
static bool is_listed(const Discretion *discretion, const RowPath *path, bool *listed, GError **error)
{
    if (registry_is_local(path)) {
        *listed = registry_check_read(discretion->services->registry, discretion->access, path->key, NULL);
        return true;
    }
    g_autoptr(Entry) entry = NULL;
    bool is_read = find_row(discretion, path, &entry, error);
    *listed = entry && !S_ISDIR(entry->mode);
    return is_read;
}

bool discretion_judge(Discretion *discretion, const Event *event, Telling *telling, GError **error)
{
    RowPath path = {discretion->table, event->column, event->key};
    g_autofree char *key = key_parent(event->key);
    const Directory *directory = learn(discretion, event->column, key, error);
    *telling = (Telling){0};
    if (!directory || directory->standing == CLOSED)
        return directory != NULL;
    bool is_same_directory = directory->standing == LISTABLE && directory->ino == event->directory;
    telling->is_told = (event->was_public || is_same_directory) && !registry_is_local(&path);
    if (telling->is_told)
        return true;
    if (event->kind == EVENT_PUT)
        return directory->standing == GONE || is_listed(discretion, &path, &telling->is_told, error);
    telling->rescan = directory->nearest->is_rescanned ? NULL : directory->nearest->key;
    directory->nearest->is_rescanned = true;
    return true;
}
