#include "base/limits.h"
#include "table/acl.h"
#include "table/internal.h"
#include "table/xattr.h"

#include <string.h>

/* A default ACL takes the place of the umask. */
static bool inherit_acl(Change *change, Entry *entry, GBytes *acl, GError **error)
{
    g_autoptr(GTree) xattrs = xattrs_new();
    entry->mode &= ~ACCESSPERMS | acl_mode(slice_of_bytes(acl));
    if (!acl_is_plain(slice_of_bytes(acl)))
        g_tree_insert(xattrs, g_strdup(ACCESS_ACL), acl_with_mode(slice_of_bytes(acl), entry->mode));
    if (S_ISDIR(entry->mode))
        g_tree_insert(xattrs, g_strdup(DEFAULT_ACL), g_bytes_ref(acl));
    return xattrs_save(change, entry, xattrs, error);
}

bool slot_create(Change *change, Slot *slot, const NewRow *row, uint32_t parent_table, const Entry *parent,
                 GError **error)
{
    struct timespec now = time_now();
    bool takes_group = parent && parent->mode & S_ISGID;
    Entry *entry = slot->entry = g_new(Entry, 1);
    *entry = (Entry){
        .ino = ROOT_INO,
        .mode = row->mode | (takes_group && S_ISDIR(row->mode) ? S_ISGID : 0),
        .uid = row->uid,
        .gid = takes_group ? parent->gid : row->gid,
        .links = S_ISDIR(row->mode) ? 2 : 1,
        .rdev = row->rdev,
        .size = row->target ? strlen(row->target) : 0,
        .atime = now,
        .mtime = now,
        .home = g_strdup(slot->path.key),
        .target = g_strdup(row->target),
    };
    if (entry->size > SYMLINK_BYTES_MAX)
        return error_set(error, ENAMETOOLONG, "a link's target may have at most %d bytes", SYMLINK_BYTES_MAX);
    if (change->table != ROOT_TABLE && !tables_take_inode(change->tables, &entry->ino, error))
        return false;
    if (S_ISLNK(entry->mode))
        return true;
    g_autoptr(GTree) inherited =
        parent ? row_xattrs(change->tables, parent_table, parent, error) : xattrs_new();
    if (!inherited)
        return false;
    GBytes *acl = g_tree_lookup(inherited, DEFAULT_ACL);
    if (!acl)
        entry->mode &= ~row->umask;
    return !acl || inherit_acl(change, entry, acl, error);
}

typedef struct {
    const RowPath *path;
    uint64_t parent;
    const NewRow *row;
    const RowRef *existing;
    Slot result;
} Naming;

static bool find_free_name(Change *change, Naming *naming, Slot *parent, GError **error)
{
    return slot_require_parent(change, naming->path, naming->parent, parent, error) &&
           slot_find(change, naming->path, &naming->result, error) &&
           (!naming->result.entry || error_set(error, EEXIST, "%s exists", naming->path->key));
}

static Entry *run_naming(Tables *tables, ChangePlan plan, Naming naming, GError **error)
{
    if (!change_run(tables, naming.path->table, plan, &naming, error))
        slot_clear(&naming.result);
    return naming.result.entry;
}

static bool plan_create(Change *change, void *data, GError **error)
{
    Naming *naming = data;
    g_auto(Slot) parent = {0};
    slot_clear(&naming->result);
    if (!find_free_name(change, naming, &parent, error) ||
        !slot_create(change, &naming->result, naming->row, change->table, parent.entry, error))
        return false;
    slot_save_name(change, &naming->result);
    slot_touch(change, &parent, S_ISDIR(naming->row->mode));
    return true;
}

Entry *row_create(Tables *tables, const RowPath *path, const NewRow *row, GError **error)
{
    return run_naming(tables, plan_create, (Naming){.path = path, .parent = row->parent, .row = row}, error);
}

bool row_make_directories(Tables *tables, const RowPath *path, const NewRow *row, GError **error)
{
    NewRow directory = *row;
    directory.mode = S_IFDIR | (row->mode & ALLPERMS);
    for (unsigned depth = 1; depth <= key_depth(path->key); depth++) {
        g_autofree char *key = key_ancestor(path->key, depth);
        RowRef ref = {.path = {path->table, path->column, key}};
        g_autoptr(GError) cause = NULL;
        g_autoptr(Entry) entry = row_create(tables, &ref.path, &directory, &cause);
        if (!entry && error_code(cause) != EEXIST)
            return error_move(error, &cause);
        if (!entry && !(entry = row_get(tables, &ref, error)))
            return false;
        if (!S_ISDIR(entry->mode))
            return error_set(error, ENOTDIR, "%s is not a directory", key);
    }
    return true;
}

typedef struct {
    const RowPath *path;
    NewRow row;
    Slice content;
    const struct timespec *mtime;
} Putting;

static bool plan_put(Change *change, void *data, GError **error)
{
    const Putting *putting = data;
    g_auto(Slot) parent = {0}, slot = {0};
    if (!slot_find(change, putting->path, &slot, error))
        return false;
    if (slot.entry && !S_ISREG(slot.entry->mode))
        return error_set(error, S_ISDIR(slot.entry->mode) ? EISDIR : EEXIST, "%s exists, and is not a file",
                         slot.path.key);
    if (slot.entry) {
        change_add(change,
                   (Mutation){.kind = MUTATE_PUNCH,
                              .address = home_address(SPACE_BODY, slot.entry),
                              .range = {0, FILE_BYTES_MAX}},
                   false);
    } else {
        if (!slot_require_parent(change, putting->path, putting->row.parent, &parent, error) ||
            !slot_create(change, &slot, &putting->row, change->table, parent.entry, error))
            return false;
        slot_touch(change, &parent, 0);
    }
    change_add(change,
               (Mutation){.kind = MUTATE_WRITE,
                          .address = home_address(SPACE_BODY, slot.entry),
                          .bytes = putting->content,
                          .codec = column_codec(change->tables, &slot.path)},
               false);
    slot.entry->size = putting->content.size;
    slot.entry->holes = 0;
    g_clear_pointer(&slot.entry->content, g_bytes_unref);
    slot.entry->mtime = putting->mtime ? *putting->mtime : time_now();
    slot_save(change, &slot);
    return true;
}

bool row_put(Tables *tables, const RowPath *path, const NewRow *row, Slice content,
             const struct timespec *mtime, GError **error)
{
    Putting putting = {path, *row, content, mtime};
    putting.row.mode = S_IFREG | (row->mode & ALLPERMS);
    return change_run(tables, path->table, plan_put, &putting, error);
}

static bool plan_link(Change *change, void *data, GError **error)
{
    Naming *naming = data;
    g_auto(Slot) parent = {0}, existing = {0};
    slot_clear(&naming->result);
    if (!slot_require(change, naming->existing, &existing, error) ||
        !find_free_name(change, naming, &parent, error))
        return false;
    Entry *entry = existing.entry;
    if (S_ISDIR(entry->mode))
        return error_set(error, EPERM, "a directory cannot be hard-linked");
    if (!entry->links || entry->links >= LINKS_MAX)
        return error_set(error, entry->links ? EMLINK : ENOENT, "a file has from 1 to %d names", LINKS_MAX);
    if (!entry->shared) {
        entry->shared = true;
        slot_put_stub(change, &existing);
        mark_row(change, &existing.path);
    }
    entry->links++;
    naming->result.entry = g_steal_pointer(&existing.entry);
    slot_save_name(change, &naming->result);
    slot_touch(change, &parent, 0);
    return true;
}

Entry *row_link(Tables *tables, const RowRef *existing, const RowName *name, GError **error)
{
    if (existing->path.table != name->path.table) {
        error_set(error, EXDEV, "a link cannot lead to another table");
        return NULL;
    }
    return run_naming(tables, plan_link,
                      (Naming){.path = &name->path, .parent = name->parent, .existing = existing}, error);
}

/* Every new name changes its directory's entry, so a change that has read the entry stays right. */
bool directory_check_empty(Tables *tables, const RowPath *path, GError **error)
{
    g_autofree char *start = key_after(path->key);
    g_autofree char *stop = key_after_subtree(path->key);
    Scan scan = {.from = {SPACE_ENTRY, path->column, start, 0}, .stop = stop, .limit = 1};
    g_autoptr(GPtrArray) found = tables_scan(tables, path->table, &scan, error);
    return found && (!found->len || error_set(error, ENOTEMPTY, "the directory is not empty"));
}

typedef struct {
    const RowName *name;
    bool is_directory, keep;
} Removal;

static bool plan_removal(Change *change, void *data, GError **error)
{
    const Removal *removal = data;
    g_auto(Slot) parent = {0}, slot = {0};
    const RowName *name = removal->name;
    if (!slot_require_parent(change, &name->path, name->parent, &parent, error) ||
        !slot_require(change, &(RowRef){.path = name->path, .ino = name->ino}, &slot, error))
        return false;
    if (S_ISDIR(slot.entry->mode) != removal->is_directory)
        return error_set(error, removal->is_directory ? ENOTDIR : EISDIR, "%s is %s directory", slot.path.key,
                         removal->is_directory ? "not a" : "a");
    if (removal->is_directory && !directory_check_empty(change->tables, &slot.path, error))
        return false;
    change_use_reserve(change);
    slot_delete_name(change, &slot.path);
    slot_touch(change, &parent, -removal->is_directory);
    return slot_drop_link(change, &slot, removal->keep, error);
}

bool row_remove(Tables *tables, const RowName *name, bool is_directory, bool keep, GError **error)
{
    return change_run(tables, name->path.table, plan_removal, &(Removal){name, is_directory, keep}, error);
}

bool row_unlink(Tables *tables, const RowPath *path, bool keep, GError **error)
{
    return row_remove(tables, &(RowName){.path = *path}, false, keep, error);
}
