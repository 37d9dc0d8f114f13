#include "table/rename.h"

#include "base/limits.h"
#include "table/internal.h"
#include "table/trace.h"

#include <stdio.h>
#include <string.h>

enum { ROWS_PER_SCAN = 4096 };

/* A move this small fits in the store's reserve, so it works on a full disk. */
#define SMALL_MOVE_BYTES MIB

typedef struct {
    const RowName *from, *to;
    bool replace, exchange, keep;
} Renaming;

static bool is_within(const RowPath *path, const RowPath *root)
{
    return path->column == root->column && key_is_within(path->key, root->key);
}

/* A move cannot be given up halfway, so all that could stop it is checked first. */
static bool check_move(const Change *change, const RowPath *from, const RowPath *to, GError **error)
{
    Tables *tables = change->tables;
    g_autofree char *start = key_after(from->key);
    g_autofree char *stop = key_after_subtree(from->key);
    size_t longest = KEY_BYTES_MAX + strlen(from->key) - strlen(to->key);
    size_t rows = 0, bytes = 0;
    for (;;) {
        Scan scan = {.from = {SPACE_ENTRY, from->column, start, 0}, .stop = stop, .limit = ROWS_PER_SCAN};
        g_autoptr(GPtrArray) found = tables_scan(tables, from->table, &scan, error);
        if (!found)
            return false;
        for (size_t i = 0; i < found->len; i++) {
            const Found *row = found->pdata[i];
            if (strlen(row->key) > longest)
                return error_set(error, ENAMETOOLONG, "a key below it would pass %d bytes", KEY_BYTES_MAX);
            /* Its new key, its old one deleted and kept as its home, and the entry: in journal and database.
             */
            bytes += 2 * (3 * strlen(row->key) + strlen(to->key) + g_bytes_get_size(row->value));
        }
        if ((rows += found->len) > RENAME_ROWS_MAX)
            return error_set(error, EXDEV, "a directory of over %d rows must be copied", RENAME_ROWS_MAX);
        if (found->len < ROWS_PER_SCAN)
            break;
        g_free(start);
        start = key_after(((const Found *)found->pdata[found->len - 1])->key);
    }
    bytes *= change->tracing ? 2 : 1; /* two traces take about as much again */
    DiskSpace space;
    return tables_space(tables, &space, error) &&
           (bytes < MAX(SMALL_MOVE_BYTES, space.free_bytes) ||
            error_set(error, ENOSPC, "the disk is too full to move %zu rows", rows));
}

static bool plan_moves(Change *change, const Slot *source, const Slot *target, bool exchange, GError **error)
{
    const RowPath *from = &source->path, *to = &target->path;
    bool forth = S_ISDIR(source->entry->mode), back = exchange && S_ISDIR(target->entry->mode);
    if ((forth && !check_move(change, from, to, error)) || (back && !check_move(change, to, from, error)))
        return false;
    /* The table's own column holds no rows, so one directory can wait there while the other moves. */
    RowPath aside = {from->table, TABLE_COLUMN, from->key};
    if (forth)
        change_add_move(change, from, back ? &aside : to);
    if (back)
        change_add_move(change, to, from);
    if (forth && back)
        change_add_move(change, &aside, to);
    return true;
}

static bool check_target(Change *change, const Renaming *renaming, const Slot *source, const Slot *target,
                         GError **error)
{
    if (is_within(&target->path, &source->path) ||
        (renaming->exchange && is_within(&source->path, &target->path)))
        return error_set(error, EINVAL, "a directory cannot move into itself");
    if (!target->entry)
        return !renaming->exchange || error_set(error, ENOENT, "there is nothing to exchange with");
    if (renaming->exchange)
        return true;
    bool is_directory = S_ISDIR(source->entry->mode);
    if (is_directory != S_ISDIR(target->entry->mode))
        return error_set(error, is_directory ? ENOTDIR : EISDIR,
                         "a file and a directory cannot replace each other");
    return !is_directory || directory_check_empty(change->tables, &target->path, error);
}

static void touch_parents(Change *change, Slot *from, Slot *to, int from_links, int to_links)
{
    if (from->entry->ino == to->entry->ino) {
        slot_touch(change, from, from_links + to_links);
        return;
    }
    slot_touch(change, from, from_links);
    slot_touch(change, to, to_links);
}

static bool plan_rename(Change *change, void *data, GError **error)
{
    const Renaming *renaming = data;
    g_auto(Slot) from_parent = {0}, to_parent = {0}, source = {0}, target = {0};
    const RowName *from = renaming->from, *to = renaming->to;
    if (!slot_require_parent(change, &from->path, from->parent, &from_parent, error) ||
        !slot_require_parent(change, &to->path, to->parent, &to_parent, error) ||
        !slot_require(change, &(RowRef){.path = from->path, .ino = from->ino}, &source, error) ||
        !key_validate(to->path.key, error) ||
        !slot_read(change->tables, change, &(RowRef){.path = to->path, .ino = to->ino}, &target, error))
        return false;
    if (target.entry && !renaming->replace)
        return error_set(error, EEXIST, "%s exists", to->path.key);
    if (target.entry && target.entry->ino == source.entry->ino)
        return true;
    if (!check_target(change, renaming, &source, &target, error) ||
        !plan_moves(change, &source, &target, renaming->exchange, error))
        return false;

    change_use_reserve(change);
    int leaves = S_ISDIR(source.entry->mode), was_there = target.entry && S_ISDIR(target.entry->mode);
    touch_parents(change, &from_parent, &to_parent, (renaming->exchange ? was_there : 0) - leaves,
                  leaves - was_there);
    if (renaming->exchange) {
        if (leaves != was_there) /* a directory takes the file's place */
            trace_removal(change, leaves ? &target.path : &source.path);
        lineage_record(change, target.entry, from);
        slot_save_name(change, &(Slot){source.path, target.entry});
    } else {
        slot_delete_name(change, &source.path);
    }
    if (target.entry && !renaming->exchange && !slot_drop_link(change, &target, renaming->keep, error))
        return false;
    lineage_record(change, source.entry, to);
    slot_save_name(change, &(Slot){target.path, source.entry});
    return true;
}

bool row_rename(Tables *tables, const RowName *from, const RowName *to, unsigned flags, bool keep,
                GError **error)
{
    if (flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE) || flags == (RENAME_NOREPLACE | RENAME_EXCHANGE))
        return error_set(error, EINVAL, "those flags of rename are not supported");
    if (from->path.table != to->path.table)
        return error_set(error, EXDEV, "a rename cannot lead to another table");
    Renaming renaming = {from, to, !(flags & RENAME_NOREPLACE), flags & RENAME_EXCHANGE, keep};
    return change_run(tables, from->path.table, plan_rename, &renaming, error);
}

typedef struct {
    const RowName *from, *to;
    size_t count;
} Renamings;

static bool plan_renames(Change *change, void *data, GError **error)
{
    const Renamings *all = data;
    for (size_t i = 0; i < all->count; i++)
        if (!plan_rename(change, &(Renaming){.from = &all->from[i], .to = &all->to[i]}, error))
            return false;
    return true;
}

bool rows_rename(Tables *tables, const RowName *from, const RowName *to, size_t count, GError **error)
{
    return !count || change_run(tables, from->path.table, plan_renames, &(Renamings){from, to, count}, error);
}
