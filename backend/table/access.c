#include "table/access.h"

#include "table/acl.h"
#include "table/internal.h"
#include "table/xattr.h"

struct Access {
    Tables *tables;
    const Caller *caller;
    GHashTable *reachable; /* from a directory's name to whether the caller may search it and all above it */
};

bool caller_is_in_group(const Caller *caller, gid_t group)
{
    for (size_t i = 0; i < caller->group_count; i++)
        if (caller->groups[i] == group)
            return true;
    return caller->gid == group;
}

bool caller_is_operator(const Caller *caller)
{
    return caller->uid == 0 || caller->uid == geteuid();
}

Access *access_new(Tables *tables, const Caller *caller)
{
    Access *access = g_new(Access, 1);
    *access = (Access){tables, caller, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return access;
}

void access_free(Access *access)
{
    g_hash_table_unref(access->reachable);
    g_free(access);
}

static bool deny(const Access *access, const RowPath *path, int code, GError **error)
{
    g_autofree char *text = error ? row_path_text(access->tables, path) : NULL;
    return error && error_set(error, code, "%s: %s", *text ? text : "the mount's root", g_strerror(code));
}

bool access_check_entry(const Access *access, const RowPath *path, const Entry *entry, int want,
                        GError **error)
{
    const Caller *caller = access->caller;
    if (caller->uid == 0)
        return true;
    g_autoptr(GTree) xattrs = NULL;
    if (entry->has_xattrs && !(xattrs = row_xattrs(access->tables, path->table, entry, error)))
        return false;
    /* As in the kernel, an ACL counts only for others than the owner, and only with a mask that is not 0. */
    GBytes *acl = xattrs && entry->uid != caller->uid && entry->mode & S_IRWXG
                      ? g_tree_lookup(xattrs, ACCESS_ACL)
                      : NULL;
    unsigned shift = entry->uid == caller->uid ? 6 : caller_is_in_group(caller, entry->gid) ? 3 : 0;
    bool allowed =
        acl ? acl_allows(slice_of_bytes(acl), entry->gid, caller, want) : !(want & ~(entry->mode >> shift));
    return allowed || deny(access, path, EACCES, error);
}

static bool check_entry(const Access *access, const RowPath *path, int want, GError **error)
{
    g_autoptr(Entry) entry = row_get(access->tables, &(RowRef){.path = *path}, error);
    return entry && access_check_entry(access, path, entry, want, error);
}

/* The caller frees the key of `parent`. */
static char *parent_of(const RowPath *path, RowPath *parent)
{
    char *key = key_parent(path->key);
    *parent = (RowPath){*path->key || path->column != TABLE_COLUMN ? path->table : ROOT_TABLE,
                        *path->key ? path->column : TABLE_COLUMN, key};
    return key;
}

static bool check_ancestors(Access *access, const RowPath *path, GError **error)
{
    if (path->table == ROOT_TABLE)
        return true;
    RowPath parent;
    g_autofree char *key = parent_of(path, &parent);
    g_autofree char *name = g_strdup_printf("%u/%u/%s", parent.table, parent.column, key);
    void *known;
    if (g_hash_table_lookup_extended(access->reachable, name, NULL, &known))
        return known || deny(access, path, EACCES, error);
    g_autoptr(GError) cause = NULL;
    bool reachable = check_ancestors(access, &parent, &cause) && check_entry(access, &parent, X_OK, &cause);
    if (reachable || error_code(cause) == EACCES)
        g_hash_table_insert(access->reachable, g_steal_pointer(&name), GINT_TO_POINTER(reachable));
    return reachable || error_move(error, &cause);
}

bool access_check(Access *access, const RowPath *path, int want, GError **error)
{
    return access->caller->uid == 0 ||
           (check_ancestors(access, path, error) && check_entry(access, path, want, error));
}

bool access_check_owner(Access *access, const RowPath *path, GError **error)
{
    if (access->caller->uid == 0)
        return true;
    g_autoptr(Entry) entry = check_ancestors(access, path, error)
                                 ? row_get(access->tables, &(RowRef){.path = *path}, error)
                                 : NULL;
    return entry && (entry->uid == access->caller->uid || deny(access, path, EPERM, error));
}

bool access_check_removal(Access *access, const RowPath *path, GError **error)
{
    RowPath parent;
    G_GNUC_UNUSED g_autofree char *key = parent_of(path, &parent);
    g_autoptr(Entry) directory = access_check(access, &parent, W_OK | X_OK, error)
                                     ? row_get(access->tables, &(RowRef){.path = parent}, error)
                                     : NULL;
    return directory && (!(directory->mode & S_ISVTX) || directory->uid == access->caller->uid ||
                         access_check_owner(access, path, error));
}
