#include "table/removal.h"

#include "base/limits.h"
#include "table/internal.h"

#include <string.h>

enum { FILES_PER_CHANGE = 256 };
#define BYTES_PER_CHANGE GIB /* each chunk of a body is a record to delete */

typedef struct {
    uint32_t column;
    Doomed *files;
    size_t count;
    bool only_unchanged;
    size_t taken; /* how many of the files the change has dealt with */
} Removal;

static bool is_same(const Removal *removal, const Entry *seen, const Entry *now)
{
    return now && now->ino == seen->ino && (!removal->only_unchanged || now->revision == seen->revision);
}

static bool are_siblings(const char *a, const char *b)
{
    size_t length = key_name(a) - a;
    return length == (size_t)(key_name(b) - b) && strncmp(a, b, length) == 0;
}

/* Directories are read last, since a busy one changes all the time. Touching one twice does no harm. */
static bool touch_parents(Change *change, const Removal *removal, GError **error)
{
    const Doomed *last = NULL;
    for (Doomed *file = removal->files; file < removal->files + removal->taken; file++) {
        if (!file->parent)
            continue;
        if (last && are_siblings(last->row->key, file->row->key)) {
            file->parent = last->parent;
            continue;
        }
        g_auto(Slot) parent = {0};
        if (!slot_require_parent(change, &(RowPath){change->table, removal->column, file->row->key}, 0,
                                 &parent, error))
            return false;
        slot_touch(change, &parent, 0);
        file->parent = parent.entry->ino;
        last = file;
    }
    return true;
}

static void mark_not_removed(const Removal *removal)
{
    for (size_t i = 0; i < removal->taken; i++)
        removal->files[i].parent = 0;
}

static bool plan_removals(Change *change, void *data, GError **error)
{
    Removal *removal = data;
    mark_not_removed(removal);
    change_use_reserve(change);
    uint64_t bytes = 0;
    for (removal->taken = 0; removal->taken < removal->count && bytes < BYTES_PER_CHANGE;) {
        Doomed *file = &removal->files[removal->taken++];
        g_auto(Slot) slot = {0};
        if (!slot_find(change, &(RowPath){change->table, removal->column, file->row->key}, &slot, error))
            return false;
        if (!is_same(removal, file->row->entry, slot.entry))
            continue;
        bool has_other_names = slot.entry->links > 1;
        file->parent = ROOT_INO; /* until touch_parents() knows better */
        bytes += slot.entry->size;
        slot_delete_name(change, &slot.path);
        if (!slot_drop_link(change, &slot, file->keep, error))
            return false;
        if (has_other_names) /* this change would not see its own new count of them */
            break;
    }
    return touch_parents(change, removal, error);
}

bool rows_remove(Tables *tables, uint32_t table, uint32_t column, Doomed *files, size_t count,
                 bool only_unchanged, GError **error)
{
    for (size_t done = 0; done < count;) {
        Removal removal = {column, files + done, MIN(count - done, FILES_PER_CHANGE), only_unchanged, 0};
        g_autoptr(GError) cause = NULL;
        if (change_run(tables, table, plan_removals, &removal, &cause)) {
            done += removal.taken;
            continue;
        }
        mark_not_removed(&removal);
        return error_move(error, &cause);
    }
    return true;
}
