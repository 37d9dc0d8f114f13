#include "fs/move.h"

#include "fs/notice.h"
#include "fs/request.h"
#include "table/rename.h"

/* Each array has an element for each column. */
typedef struct {
    Filesystem *fs;
    RowName *from, *to;
    GPtrArray *directories; /* the Lineage of each new parent */
} Moving;

static void moving_clear(Moving *moving)
{
    g_free(moving->from);
    g_free(moving->to);
    g_ptr_array_unref(moving->directories);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Moving, moving_clear)

static bool read_names(Moving *moving, RowName *from, RowName *to, GError **error)
{
    Tables *tables = moving->fs->services.tables;
    g_autofree char *above = key_parent(to->path.key);
    g_autoptr(Lineage) source = lineage_read(tables, &from->path, error);
    Lineage *target =
        source ? lineage_read(tables, &(RowPath){to->path.table, to->path.column, above}, error) : NULL;
    if (!target)
        return false;
    g_ptr_array_add(moving->directories, target);
    from->ino = g_array_index(source->rows, Forebear, 0).ino;
    from->parent = g_array_index(source->rows, Forebear, 1).ino;
    to->parent = g_array_index(target->rows, Forebear, 0).ino;
    to->directory = moving->fs->is_shared ? target : NULL;
    return true;
}

static void relocate_node(Nodes *nodes, uint64_t ino, const char *name, Lineage *directory)
{
    Node *node = nodes_find(nodes, ino);
    if (!node)
        return;
    g_array_prepend_vals(directory->rows, &(Forebear){ino, g_strdup(name), NULL}, 1);
    nodes_relocate(nodes, node, directory);
    nodes_drop(nodes, node, 1);
}

/* Requests take their keys from the nodes, so none may run until those have moved too. */
static bool rename_with_nodes(Moving *moving, uint32_t table, size_t count, GError **error)
{
    Filesystem *fs = moving->fs;
    WITH_EXCLUSIVE(filesystem_tree_lock(fs, table));
    for (size_t i = 0; i < count; i++)
        if (!read_names(moving, &moving->from[i], &moving->to[i], error))
            return false;
    if (!rows_rename(fs->services.tables, moving->from, moving->to, count, error))
        return false;
    for (size_t i = 0; i < count; i++)
        relocate_node(fs->nodes, moving->from[i].ino, key_name(moving->to[i].path.key),
                      moving->directories->pdata[i]);
    return true;
}

bool move_rows(const Services *services, uint32_t table, const GArray *columns, const char *from,
               const char *to, GError **error)
{
    g_auto(Moving) moving = {services->filesystem, g_new0(RowName, columns->len),
                             g_new0(RowName, columns->len),
                             g_ptr_array_new_with_free_func((GDestroyNotify)lineage_free)};
    for (size_t i = 0; i < columns->len; i++) {
        moving.from[i].path = (RowPath){table, g_array_index(columns, uint32_t, i), from};
        moving.to[i].path = (RowPath){table, g_array_index(columns, uint32_t, i), to};
    }
    if (!rename_with_nodes(&moving, table, columns->len, error))
        return false;
    for (size_t i = 0; i < columns->len; i++)
        notice_name_lost(services, moving.from[i].parent, key_name(from), moving.from[i].ino, false);
    return true;
}
