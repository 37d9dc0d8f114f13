#include "tools/console/vault.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* What root creates goes to the daemon's user, as whom the console usually runs. */
static bool hand_over(const Vault *vault, int directory, const char *name)
{
    return geteuid() == vault->operator_uid ||
           fchownat(directory, name, vault->operator_uid, vault->operator_gid, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool make_directory(const Vault *vault, int parent, const char *name, GError **error)
{
    return (mkdirat(parent, name, S_IRWXU) == 0 ? hand_over(vault, parent, name) : errno == EEXIST) ||
           error_set_errno(error, "cannot create %s", name);
}

/* Anyone who may create tables could have made one of this name, with an admin of their own in it. */
static bool check_private(const Vault *vault, const char *path, GError **error)
{
    struct stat status;
    if (fstat(vault->directory, &status) != 0)
        return error_set_errno(error, "cannot read %s", path);
    if (status.st_uid != 0 && status.st_uid != vault->operator_uid)
        return error_set(error, EACCES,
                         "%s is not the table of the user who mounted the store; check what it holds, then "
                         "remove it or give it to that user with chown -R",
                         path);
    return !(status.st_mode & (S_IRWXG | S_IRWXO)) ||
           error_set(error, EACCES, "other users can enter %s; run chmod 700 on it", path);
}

bool vault_open(Vault *vault, const char *mount, bool create, GError **error)
{
    g_autofree char *status_files = g_build_filename(mount, ".regionfs", NULL);
    g_autofree char *path = g_build_filename(mount, VAULT_NAME, NULL);
    struct stat daemon;
    if (lstat(status_files, &daemon) != 0)
        return error_set(error, ENOTCONN, "the store is not mounted");
    if (geteuid() != 0 && geteuid() != daemon.st_uid)
        return error_set(error, EACCES, "only root and the user who mounted the store may do that");
    *vault = (Vault){-1, daemon.st_uid, daemon.st_gid};
    if (create && !make_directory(vault, AT_FDCWD, path, error))
        return false;
    vault->directory = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (vault->directory < 0)
        return error_set_errno(error, "cannot open %s", path);
    return check_private(vault, path, error) &&
           (!create || (make_directory(vault, vault->directory, "users", error) &&
                        make_directory(vault, vault->directory, "audit", error)));
}

void vault_close(Vault *vault)
{
    if (vault->directory >= 0)
        close(g_steal_fd(&vault->directory));
}

Fd vault_open_file(const Vault *vault, const char *path, int flags, GError **error)
{
    g_auto(Fd) file = openat(vault->directory, path, flags | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file >= 0 && (!(flags & O_CREAT) || hand_over(vault, vault->directory, path)))
        return g_steal_fd(&file);
    error_set_errno(error, "cannot open " VAULT_NAME "/%s", path);
    return -1;
}

static bool sync_column_of(const Vault *vault, const char *path, GError **error)
{
    g_autofree char *column = g_path_get_dirname(path);
    g_auto(Fd) directory = vault_open_file(vault, column, O_RDONLY, error);
    return directory >= 0 &&
           (fsync(directory) == 0 || error_set_errno(error, "cannot sync " VAULT_NAME "/%s", column));
}

bool vault_replace_file(const Vault *vault, const char *path, Slice content, GError **error)
{
    g_autofree char *column = g_path_get_dirname(path), *draft = g_build_filename(column, ".draft", NULL);
    g_auto(Fd) file = vault_open_file(vault, draft, O_WRONLY | O_CREAT | O_TRUNC, error);
    if (file < 0 || !io_write_at(file, content, 0, path, error))
        return false;
    if (fsync(file) != 0 || renameat(vault->directory, draft, vault->directory, path) != 0)
        return error_set_errno(error, "cannot write " VAULT_NAME "/%s", path);
    return sync_column_of(vault, path, error);
}

bool vault_remove_file(const Vault *vault, const char *path, GError **error)
{
    if (unlinkat(vault->directory, path, 0) != 0)
        return error_set_errno(error, "cannot remove " VAULT_NAME "/%s", path);
    return sync_column_of(vault, path, error);
}

static int is_shown(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

GPtrArray *vault_list(const Vault *vault, const char *column, GError **error)
{
    g_autofree struct dirent **entries = NULL;
    int count = scandirat(vault->directory, column, &entries, is_shown, alphasort);
    if (count < 0) {
        error_set_errno(error, "cannot list " VAULT_NAME "/%s", column);
        return NULL;
    }
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < count; i++) {
        g_ptr_array_add(names, g_strdup(entries[i]->d_name));
        free(entries[i]);
    }
    return names;
}
