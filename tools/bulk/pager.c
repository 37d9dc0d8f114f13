/* The other end of fs/handlers/bulk_select.c. */
#include "tools/bulk/pager.h"

#include "base/error.h"
#include "base/key.h"

struct Pager {
    const PageSource *source;
    char *root, *stop;
    char *next; /* where the next page starts; NULL after the last */
    bool is_shallow, has_begun;
    GByteArray *page;
    Reader unread;
    ChosenRow row; /* owns its key */
    bool has_row;
};

Pager *pager_of_range(const PageSource *source, const char *root, const char *start, const char *stop)
{
    Pager *pager = g_new(Pager, 1);
    *pager = (Pager){.source = source,
                     .root = g_strdup(root),
                     .stop = g_strdup(stop),
                     .next = g_strdup(start),
                     .page = g_byte_array_new()};
    return pager;
}

Pager *pager_of_directory(const PageSource *source, const char *root)
{
    Pager *pager = pager_of_range(source, root, "", "");
    pager->is_shallow = true;
    return pager;
}

void pager_free(Pager *pager)
{
    g_free(pager->root);
    g_free(pager->stop);
    g_free(pager->next);
    g_free((char *)pager->row.key);
    g_byte_array_unref(pager->page);
    g_free(pager);
}

static bool keep_page(G_GNUC_UNUSED const json_t *item, Slice blob, void *page, G_GNUC_UNUSED GError **error)
{
    put_raw(page, blob);
    return true;
}

static bool fetch(Pager *pager, GError **error)
{
    const PageSource *source = pager->source;
    g_autofree char *root = key_join(source->column, pager->root);
    g_autoptr(json_t) request =
        json_pack("{s:o,s:o,s:o,s:b,s:b,s:b}", "root", json_exact(root), "start", json_exact(pager->next),
                  "stop", json_exact(pager->stop), "shallow", pager->is_shallow, "values",
                  source->with_values, "goes_on", pager->is_shallow || pager->has_begun);
    pager->has_begun = true;
    g_byte_array_set_size(pager->page, 0);
    g_autoptr(json_t) result =
        client_call(source->client, "select", request, slice_of("", 0), keep_page, pager->page, error);
    if (!result)
        return false;
    pager->unread = reader_of(slice_of_array(pager->page));
    g_free(pager->next);
    pager->next = json_exact_get(json_object_get(result, "next"));
    g_autofree char *closed = json_exact_get(json_object_get(result, "closed"));
    if (closed)
        source->on_closed(source->data, closed);
    return true;
}

static bool decode_row(Reader *in, ChosenRow *row, GError **error)
{
    g_free((char *)row->key);
    *row = (ChosenRow){.key = take_string(in)};
    row->mode = take_at_most(in, UINT32_MAX);
    row->size = take_varint(in);
    row->mtime.tv_sec = (time_t)take_be64(in);
    row->mtime.tv_nsec = (long)take_varint(in);
    if (take_u8(in))
        row->value = take_sized(in);
    /* Keys become paths on the caller's disk. */
    return (!in->failed && *row->key && key_validate(row->key, NULL)) ||
           error_set(error, EBADMSG, "the daemon sent a damaged list of rows");
}

bool pager_peek(Pager *pager, ChosenRow **row, GError **error)
{
    while (!pager->has_row && !pager->unread.rest.size && pager->next)
        if (!fetch(pager, error))
            return false;
    if (!pager->has_row && pager->unread.rest.size) {
        if (!decode_row(&pager->unread, &pager->row, error))
            return false;
        pager->has_row = true;
    }
    *row = pager->has_row ? &pager->row : NULL;
    return true;
}

void pager_take(Pager *pager)
{
    pager->has_row = false;
}
