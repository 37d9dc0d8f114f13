/* One page of the rows that `find ROOT` would show the caller.
 *
 * A request has "root" (TABLE/COLUMN/KEY), "start" and "stop", and may set "values", and "goes_on" after a
 * selection's first page. With "shallow" it asks only for the rows directly inside the root, and "start" is
 * the name that they come after.
 * One item carries the rows: key, mode, size, mtime, and then 1 and the content, or 0. The result has "next",
 * the next page's start or null, and "closed", a directory that ends this page since it cannot be listed. */
#include "fs/handlers/bulk.h"

#include "base/error.h"
#include "fs/handlers/steady_read.h"
#include "table/peers.h"

#include <sys/stat.h>

enum { ROWS_PER_PAGE = 1024 };
#define PAGE_BYTES MIB
#define VALUE_BYTES_MAX (64 * KIB)

typedef struct {
    const Services *services;
    Access *access;
    RowPath root;
    const char *stop;
    bool is_shallow, has_values;
    char *listable; /* a directory that the caller can list, like all from the root down to it; or NULL */
    char *closed;
    char *next;
    GByteArray *rows;
} Page;

static void page_clear(Page *page)
{
    access_free(page->access);
    g_free(page->listable);
    g_free(page->closed);
    g_free(page->next);
    g_byte_array_unref(page->rows);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Page, page_clear)

static RowPath path_of(const Page *page, const char *key)
{
    return (RowPath){page->root.table, page->root.column, key};
}

static bool is_directory(const Page *page, const char *key)
{
    g_autoptr(Entry) entry = row_get(page->services->tables, &(RowRef){.path = path_of(page, key)}, NULL);
    return entry && S_ISDIR(entry->mode);
}

/* Sets `closed` to the first directory from the root down to `key` that the caller cannot list. */
static bool enter(Page *page, const char *key, GError **error)
{
    if (!key_is_within(key, page->root.key) || (page->listable && key_is_within(page->listable, key)))
        return true;
    unsigned first = page->listable ? key_common_depth(page->listable, key) + 1 : key_depth(page->root.key);
    for (unsigned depth = first, last = key_depth(key); depth <= last; depth++) {
        g_autofree char *above = key_ancestor(key, depth);
        g_autoptr(GError) cause = NULL;
        RowPath path = path_of(page, above);
        if (access_check(page->access, &path, R_OK | X_OK, &cause))
            continue;
        if (error_code(cause) != EACCES && error_code(cause) != ENOENT)
            return error_move(error, &cause);
        if (is_directory(page, above))
            page->closed = g_steal_pointer(&above);
        return true;
    }
    g_free(page->listable);
    page->listable = g_strdup(key);
    return true;
}

static bool enter_parent(Page *page, const char *key, GError **error)
{
    g_autofree char *parent = key_parent(key);
    return enter(page, parent, error);
}

static bool put_value(Page *page, const RowPath *path, const Entry *entry, GError **error)
{
    g_autoptr(GBytes) value = NULL;
    g_autoptr(GError) cause = NULL;
    if (page->has_values && S_ISREG(entry->mode) && access_check(page->access, path, R_OK, NULL) &&
        !read_steadily(page->services->tables, page->access, path, entry, VALUE_BYTES_MAX, &value, &cause) &&
        error_code(cause) != EFBIG)
        return error_move(error, &cause);
    put_u8(page->rows, value != NULL);
    if (value)
        put_sized(page->rows, slice_of_bytes(value));
    return true;
}

static bool put_row(Page *page, const Row *row, GError **error)
{
    RowPath path = path_of(page, row->key);
    if (!*row->key || (registry_is_local(&path) && !S_ISDIR(row->entry->mode) &&
                       !registry_check_read(page->services->registry, page->access, row->key, NULL)))
        return true;
    put_string(page->rows, row->key);
    put_varint(page->rows, row->entry->mode);
    put_varint(page->rows, row->entry->size);
    put_be64(page->rows, row->entry->mtime.tv_sec);
    put_varint(page->rows, row->entry->mtime.tv_nsec);
    return put_value(page, &path, row->entry, error);
}

static bool add_row(Page *page, const Row *row, GError **error)
{
    if (!enter_parent(page, row->key, error) || (!page->closed && !put_row(page, row, error)))
        return false;
    if (page->closed || page->is_shallow || !S_ISDIR(row->entry->mode))
        return true;
    g_autofree char *inside = key_after(row->key);
    return !key_is_before(inside, page->stop) || enter(page, row->key, error);
}

static bool fill(Page *page, const char *start, GError **error)
{
    Tables *tables = page->services->tables;
    RowPath from = path_of(page, start);
    /* Whether a closed directory is reported must not depend on what it holds. */
    if (!(page->is_shallow ? enter(page, page->root.key, error) : enter_parent(page, start, error)))
        return false;
    if (page->closed || (!page->is_shallow && !key_is_before(start, page->stop)))
        return true;
    g_autoptr(GPtrArray) rows = page->is_shallow ? row_list(tables, &page->root, start, ROWS_PER_PAGE, error)
                                                 : row_scan(tables, &from, page->stop, ROWS_PER_PAGE, error);
    for (size_t i = 0; rows && i < rows->len && !page->closed && !page->next; i++) {
        const Row *row = rows->pdata[i];
        if (!add_row(page, row, error))
            return false;
        if (!page->closed && (i + 1 == ROWS_PER_PAGE || page->rows->len >= PAGE_BYTES))
            page->next = page->is_shallow ? g_strdup(key_name(row->key)) : key_after(row->key);
    }
    return rows != NULL;
}

static bool check_root(Page *page, const char *text, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (!find_in_column(page->services->tables, page->access, text, &page->root, error))
        return false;
    return access_check(page->access, &page->root, F_OK, &cause) || error_code(cause) == ENOENT ||
           error_move(error, &cause);
}

static json_t *exact_or_null(const char *key)
{
    return key ? json_exact(key) : json_null();
}

json_t *handle_select(Call *call, GError **error)
{
    g_autofree char *root = json_exact_get(json_object_get(call->request, "root"));
    g_autofree char *start = json_exact_get(json_object_get(call->request, "start"));
    g_autofree char *stop = json_exact_get(json_object_get(call->request, "stop"));
    g_auto(Page) page = {.services = call->services,
                         .access = access_new(call->services->tables, call->caller),
                         .is_shallow = json_is_true(json_object_get(call->request, "shallow")),
                         .has_values = json_is_true(json_object_get(call->request, "values")),
                         .rows = g_byte_array_new()};
    if (!root || !start || !stop) {
        error_set(error, EINVAL, "a selection takes a root, a start and a stop");
        return NULL;
    }
    bool is_first = !json_is_true(json_object_get(call->request, "goes_on"));
    if ((is_first && !peers_catch_up(call->services->tables, error)) || !check_root(&page, root, error))
        return NULL;
    if (page.root.table == REGISTRY_TABLE)
        registry_catch_up(call->services->registry, NULL); /* else the records so far still serve */
    g_autofree char *end = key_after_subtree(page.root.key);
    page.stop = *stop && key_is_before(stop, end) ? stop : end;
    bool starts_early = !page.is_shallow && key_compare(start, page.root.key) < 0;
    if (!fill(&page, starts_early ? page.root.key : start, error) ||
        !call_send_item(call, NULL, slice_of_array(page.rows), error))
        return NULL;
    if (page.closed && key_depth(page.closed) > key_depth(page.root.key))
        page.next = key_after_subtree(page.closed);
    return json_pack("{s:o,s:o}", "next", exact_or_null(page.next), "closed", exact_or_null(page.closed));
}
