#include "fs/removal.h"

#include "fs/notice.h"
#include "fs/request.h"
#include "table/peers.h"
#include "table/removal.h"

/* Returns whether the file is open. If it is, and has `lost` a name, it is released with its node. */
static bool check_open(Filesystem *fs, const Entry *entry, bool lost)
{
    Node *node = nodes_find(fs->nodes, entry->ino);
    if (!node)
        return false;
    pthread_mutex_lock(&node->lock);
    bool is_open = node->opens > 0;
    node->kept |= is_open && lost;
    pthread_mutex_unlock(&node->lock);
    nodes_drop(fs->nodes, node, 1);
    return is_open;
}

/* No file is opened meanwhile, except on a cluster, where such an open meets ESTALE. */
static bool remove_between_requests(Filesystem *fs, const RowPath *column, const GPtrArray *rows,
                                    RemovalRule rule, GArray *files, GError **error)
{
    WITH_EXCLUSIVE(filesystem_tree_lock(fs, column->table));
    bool has_company = peers_count(fs->services.tables) != 1; /* another mount may have any file open */
    for (size_t i = 0; i < rows->len; i++) {
        const Row *row = rows->pdata[i];
        bool is_open = check_open(fs, row->entry, false);
        if (!is_open || rule == REMOVE_ALL)
            g_array_append_vals(files,
                                &(Doomed){row, S_ISREG(row->entry->mode) && (is_open || has_company), 0}, 1);
    }
    return rows_remove(fs->services.tables, column->table, column->column, (Doomed *)files->data, files->len,
                       rule == REMOVE_IDLE, error);
}

bool remove_files(const Services *services, uint32_t table, uint32_t column, const GPtrArray *rows,
                  RemovalRule rule, size_t *count, GError **error)
{
    Filesystem *fs = services->filesystem;
    g_autoptr(GArray) files = g_array_new(false, false, sizeof(Doomed));
    bool succeeded =
        !rows->len || remove_between_requests(fs, &(RowPath){table, column, ""}, rows, rule, files, error);
    for (size_t i = 0; i < files->len; i++) {
        const Doomed *file = &g_array_index(files, Doomed, i);
        const Entry *entry = file->row->entry;
        if (!file->parent)
            continue;
        if (file->keep && !check_open(fs, entry, true))
            leftovers_add(fs->leftovers, table, entry->ino, entry->home);
        notice_name_lost(services, file->parent, key_name(file->row->key), entry->ino,
                         !file->keep && !entry->shared);
        ++*count;
    }
    return succeeded;
}
