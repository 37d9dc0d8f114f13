/* Reading directories. An offset counts the names that this handle has given out, and a listing goes on
 * from the name at that offset, so it stays right while other names come and go. */
#include "fs/lookup.h"

#include <string.h>

enum { DOT_ENTRIES = 2, SMALLEST_ENTRY_BYTES = 32, SMALLEST_PLUS_ENTRY_BYTES = 160 };

typedef struct {
    GPtrArray *given; /* of rows: the names so far */
    GPtrArray *names; /* of any other directory: ViewNames */
    size_t end;       /* of rows: the offset after the last, if the last page reached it; else 0 */
} Listing;

/* The reply being filled. */
typedef struct {
    Place *place;
    bool plus;
    char *buffer;
    size_t size, used;
    size_t offset; /* of the next name */
} Page;

static void view_name_free(void *name)
{
    g_free(((ViewName *)name)->name);
    g_free(name);
}

static void listing_free(void *data)
{
    Listing *listing = data;
    g_ptr_array_unref(listing->given);
    g_ptr_array_unref(listing->names);
    g_free(listing);
}

static size_t encode(const Page *page, const char *name, const struct fuse_entry_param *entry, size_t room)
{
    char *at = page->buffer + page->used;
    off_t next = (off_t)page->offset + 1;
    return page->plus ? fuse_add_direntry_plus(page->place->req, at, room, name, entry, next)
                      : fuse_add_direntry(page->place->req, at, room, name, &entry->attr, next);
}

static bool fits(const Page *page, const char *name)
{
    return encode(page, name, &(struct fuse_entry_param){0}, 0) <= page->size - page->used;
}

static void add_entry(Page *page, const char *name, const struct fuse_entry_param *entry)
{
    page->used += encode(page, name, entry, page->size - page->used);
    page->offset++;
}

/* Gives the kernel no reference and nothing to cache. */
static void add_name(Page *page, const char *name, uint64_t ino, mode_t type)
{
    add_entry(page, name, &(struct fuse_entry_param){.attr = {.st_ino = ino, .st_mode = type}});
}

static void add_row(Page *page, Listing *listing, const Row *row, uint64_t flushes)
{
    const Place *place = page->place;
    const char *name = key_name(row->key);
    RowPath path = {place->ref.path.table, place->ref.path.column, row->key};
    if (!place_check_visible(place, &path, row->entry->mode, NULL))
        return;
    g_ptr_array_add(listing->given, g_strdup(name));
    if (page->plus && is_kernels_alone(place->node)) {
        struct fuse_entry_param entry = lookup_enter(place, name, &path, row->entry, flushes);
        add_entry(page, name, &entry);
    } else {
        add_name(page, name, row->entry->ino, row->entry->mode);
    }
}

static GPtrArray *list_rows(Place *place, const char *after, size_t limit, GError **error)
{
    do {
        g_autoptr(GPtrArray) rows = row_list(place->tables, &place->ref.path, after, limit, error);
        if (rows && place_confirm(place, error))
            return g_steal_pointer(&rows);
    } while (place_follow(place, error));
    return NULL;
}

static bool fill_with_rows(Page *page, Listing *listing, GError **error)
{
    Place *place = page->place;
    size_t given = page->offset - DOT_ENTRIES, end = listing->end;
    listing->end = 0;
    if (page->offset == end && !page->used) /* the kernel asks until it gets nothing */
        return true;
    /* After a seek backwards, the names past it are numbered afresh. After one past them, as from another
     * handle, the names in between are numbered but not sent. */
    g_ptr_array_set_size(listing->given, MIN(given, listing->given->len));
    g_autofree char *after =
        g_strdup(listing->given->len ? listing->given->pdata[listing->given->len - 1] : "");
    size_t limit = page->size / (page->plus ? SMALLEST_PLUS_ENTRY_BYTES : SMALLEST_ENTRY_BYTES) + 1;
    for (size_t used_before = page->used; page->used == used_before;) {
        uint64_t flushes = place->fs->flushes;
        g_autoptr(GPtrArray) rows = list_rows(place, after, limit, error);
        if (!rows)
            return false;
        for (size_t i = 0; i < rows->len; i++) {
            const char *name = key_name(((const Row *)rows->pdata[i])->key);
            if (!fits(page, name))
                return true;
            if (listing->given->len < given)
                g_ptr_array_add(listing->given, g_strdup(name));
            else
                add_row(page, listing, rows->pdata[i], flushes);
        }
        if (rows->len < limit) {
            listing->end = page->used ? page->offset : 0;
            break;
        }
        g_free(after);
        after = g_strdup(key_name(((const Row *)rows->pdata[rows->len - 1])->key));
    }
    return true;
}

static bool list_tables_or_columns(const Place *place, GPtrArray *names, GError **error)
{
    if (!place_catch_up(place, error))
        return false;
    for (const View *const *view = views_in(place->node); *view; view++)
        view_add_name(names, (*view)->name, S_IFDIR);
    if (place->node->kind == NODE_ROOT) {
        g_autoptr(GPtrArray) schemas = tables_list(place->tables);
        for (size_t i = 0; i < schemas->len; i++)
            view_add_name(names, ((const Schema *)schemas->pdata[i])->name, S_IFDIR);
        return true;
    }
    g_autoptr(Schema) schema = tables_schema(place->tables, place->node->table, error);
    for (size_t i = 0; schema && i < schema->columns->len; i++)
        view_add_name(names, g_array_index(schema->columns, Column, i).name, S_IFDIR);
    return schema != NULL;
}

static bool list_more(const Place *place, GPtrArray *names, GError **error)
{
    const View *view = place->node->view;
    if (!view)
        return names->len || list_tables_or_columns(place, names, error);
    g_auto(Requester) caller = requester_of(place->req);
    return view->list(&(ViewRequest){view, &place->fs->services, &caller, place->node->name}, names, error);
}

/* 0 if the name has gone since it was listed. */
static uint64_t inode_of(const Place *place, const ViewName *name)
{
    const View *view = place->node->view ? place->node->view : lookup_view(place->node, name->name);
    if (view) {
        g_autofree char *path = place->node->view ? key_join(place->node->name, name->name) : g_strdup("");
        return view_node_id(place->fs, view, path, name->type);
    }
    g_auto(ChildPath) path = {0};
    if (!lookup_path(place, name->name, &path, NULL))
        return 0;
    g_autoptr(Entry) entry = row_get(place->tables, &(RowRef){.path = path}, NULL);
    return entry ? entry->ino : UINT64_MAX; /* one that cannot be read is still listed */
}

static bool fill_with_names(Page *page, Listing *listing, GError **error)
{
    GPtrArray *names = listing->names;
    if (page->offset == DOT_ENTRIES)
        g_ptr_array_set_size(names, 0);
    while (page->offset - DOT_ENTRIES >= names->len) {
        size_t before = names->len;
        if (!list_more(page->place, names, error))
            return false;
        if (names->len == before)
            break;
    }
    while (page->offset - DOT_ENTRIES < names->len) {
        const ViewName *name = names->pdata[page->offset - DOT_ENTRIES];
        if (!fits(page, name->name))
            break;
        add_name(page, name->name, inode_of(page->place, name), name->type);
    }
    return true;
}

static uint64_t parent_inode(const Place *place)
{
    const Node *node = place->node;
    if (!node->view || !*node->name)
        return nodes_parent_id(place->fs->nodes, node);
    g_autofree char *parent = key_parent(node->name);
    return view_node_id(place->fs, node->view, parent, S_IFDIR);
}

static void read_directory(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset, Listing *listing,
                           bool plus)
{
    g_auto(Place) place = place_of(req, id);
    g_autofree char *buffer = g_malloc(size);
    Page page = {&place, plus, buffer, size, 0, offset};
    if (page.offset == 0)
        add_name(&page, ".", id, S_IFDIR);
    if (page.offset == 1)
        add_name(&page, "..", parent_inode(&place), S_IFDIR);
    bool has_rows = place.node->kind == NODE_COLUMN || place.node->kind == NODE_ROW;
    g_autoptr(GError) error = NULL;
    if (has_rows ? fill_with_rows(&page, listing, &error) : fill_with_names(&page, listing, &error))
        fuse_reply_buf(req, buffer, page.used);
    else
        reply_error(&place, error);
}

static void fs_readdir(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *info)
{
    read_directory(req, id, size, offset, GSIZE_TO_POINTER(info->fh), false);
}

static void fs_readdirplus(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
                           struct fuse_file_info *info)
{
    read_directory(req, id, size, offset, GSIZE_TO_POINTER(info->fh), true);
}

static void fs_opendir(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *info)
{
    g_auto(Place) place = place_of(req, id);
    const RowPath *path = &place.ref.path;
    if (registry_is_local(path) ||
        (path->table == REGISTRY_TABLE && path->column == DESCRIPTION_COLUMN && !*path->key))
        registry_catch_up(place.fs->services.registry, NULL); /* else the records so far still serve */
    Listing *listing = g_new(Listing, 1);
    *listing = (Listing){.given = g_ptr_array_new_with_free_func(g_free),
                         .names = g_ptr_array_new_with_free_func(view_name_free)};
    info->fh = handle_register(place.fs, listing, listing_free);
    if (fuse_reply_open(req, info) != 0)
        handle_release(place.fs, info->fh);
}

void listing_operations(struct fuse_lowlevel_ops *operations)
{
    operations->opendir = fs_opendir;
    operations->readdir = fs_readdir;
    operations->readdirplus = fs_readdirplus;
}
