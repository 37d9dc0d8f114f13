/* Browsing tables, and downloading rows. */
#include "base/key.h"
#include "base/limits.h"
#include "tools/bulk/selection.h"
#include "tools/console/routes.h"
#include "tools/console/row_file.h"

#include <inttypes.h>
#include <string.h>

#define DOWNLOAD_BLOCK_BYTES (256 * KIB)

bool api_tables(Request *request, GError **error)
{
    Page page;
    return request_page(request, PAGE_DEFAULT, &page, error) &&
           reply_page_of(request, request_call(request, "console-tables", NULL, error), page);
}

bool api_directory(Request *request, GError **error)
{
    Page page;
    g_autoptr(RowFile) directory =
        request_page(request, PAGE_DEFAULT, &page, error) ? row_file_locate(request, error) : NULL;
    if (!directory)
        return false;
    json_t *arguments =
        json_pack("{s:o, s:o, s:I}", "path", json_exact(directory->path), "after",
                  json_exact(request_text(request, "after")), "limit", (json_int_t)page.limit + 1);
    g_autoptr(json_t) rows = request_call(request, "console-directory", arguments, error);
    if (!rows)
        return false;
    json_t *items = json_array();
    g_autofree char *name = NULL;
    for (size_t i = 0; i < MIN(json_array_size(rows), page.limit); i++) {
        const json_t *row = json_array_get(rows, i);
        g_free(name);
        name = json_exact_get(json_object_get(row, "path"));
        g_autofree char *path = key_join(directory->path, name);
        json_array_append_new(items, row_describe(path, json_integer_value(json_object_get(row, "mode")),
                                                  json_integer_value(json_object_get(row, "size")),
                                                  json_integer_value(json_object_get(row, "mtime"))));
    }
    return reply_linked(request, json_pack("{s:o}", "items", items), "after",
                        json_array_size(rows) > page.limit ? name : NULL);
}

static char *bound_of(const Request *request, const char *name)
{
    const char *bound = request_text(request, name);
    return *bound ? (char *)bound : NULL;
}

bool api_range(Request *request, GError **error)
{
    g_autofree char *column = key_join(request_text(request, "table"), request_text(request, "column"));
    if (key_depth(column) != 2)
        return error_set(error, ENOENT, "there is no column %s to browse", column);
    /* A selection would give the registry's rows, and take a closed column for an empty one. */
    g_autoptr(json_t) found =
        request_call(request, "console-locate", json_pack("{s:o}", "path", json_exact(column)), error);
    if (!found)
        return false;
    SelectionOptions options = {.start = bound_of(request, "start"), .stop = bound_of(request, "stop")};
    Page page;
    g_auto(Lease) lease = {0};
    g_autoptr(Selection) selection = request_page(request, PAGE_DEFAULT, &page, error) &&
                                             pool_lend(request->console->pool, request->as, &lease, error)
                                         ? selection_open(lease.client, column, &options, error)
                                         : NULL;
    if (!selection)
        return false;
    g_autoptr(json_t) items = json_array();
    g_autoptr(GError) cause = NULL;
    const ChosenRow *row;
    while ((row = selection_next(selection, &cause)) && json_array_size(items) < page.limit) {
        g_autofree char *path = key_join(column, row->key);
        json_array_append_new(items, row_describe(path, row->mode, row->size, row->mtime.tv_sec));
    }
    if (cause && error_code(cause) != EACCES) /* that one only says that a closed directory was left out */
        return error_move(error, &cause);
    return reply_linked(request, json_pack("{s:O}", "items", items), "start", row ? row->key : NULL);
}

typedef struct {
    RowFile *file;
    uint64_t start, size;
} Download;

static void download_free(void *download)
{
    row_file_free(((Download *)download)->file);
    g_free(download);
}

static ssize_t send_download(void *data, uint64_t position, char *buffer, size_t room)
{
    const Download *download = data;
    g_autoptr(GError) error = NULL;
    ssize_t count = row_file_read(download->file, download->start + position, buffer,
                                  MIN(room, download->size - position), &error);
    if (error)
        g_warning("a download was cut short: %s", error->message);
    return count > 0 ? count : MHD_CONTENT_READER_END_WITH_ERROR;
}

/* Narrows `download` to a single range. HTTP lets a server ignore any other, and send it all. */
static bool narrow_to_range(Download *download, const char *header)
{
    g_auto(GStrv) parts = g_regex_split_simple("^bytes= *([0-9]*)-([0-9]*)$", header, G_REGEX_RAW, 0);
    if (g_strv_length(parts) != 4 || (!*parts[1] && !*parts[2]))
        return false;
    uint64_t first = g_ascii_strtoull(parts[1], NULL, 10), last = g_ascii_strtoull(parts[2], NULL, 10);
    uint64_t end = download->size;
    if (!*parts[1])
        first = end - MIN(last, end);
    else if (*parts[2] && last < first)
        return false;
    else if (*parts[2] && last < end)
        end = last + 1;
    download->start = MIN(first, end);
    download->size = end - download->start;
    return true;
}

bool api_download(Request *request, GError **error)
{
    g_autoptr(RowFile) file = row_file_open(request, error);
    if (!file)
        return false;
    uint64_t whole = file->size;
    Download download = {file, 0, whole};
    g_autofree char *tag = g_strdup_printf("\"%s\"", file->version);
    const char *range = request_header(request, MHD_HTTP_HEADER_RANGE);
    const char *condition = request_header(request, MHD_HTTP_HEADER_IF_RANGE);
    bool is_part = range && (!condition || g_str_equal(condition, tag)) && narrow_to_range(&download, range);
    if (is_part && !download.size) {
        g_autoptr(GError) cause = NULL;
        error_set(&cause, ERANGE, "the range lies outside the row's %" PRIu64 " bytes", whole);
        reply_failure(request, cause);
        reply_header(request, MHD_HTTP_HEADER_CONTENT_RANGE, "bytes */%" PRIu64, whole);
        return true;
    }
    download.file = g_steal_pointer(&file);
    reply_with(request, "application/octet-stream",
               MHD_create_response_from_callback(download.size, CLAMP(download.size, 1, DOWNLOAD_BLOCK_BYTES),
                                                 send_download, g_memdup2(&download, sizeof download),
                                                 download_free));
    reply_as_download(request, key_name(request_text(request, "path")));
    reply_header(request, MHD_HTTP_HEADER_ACCEPT_RANGES, "bytes");
    reply_header(request, MHD_HTTP_HEADER_ETAG, "%s", tag);
    if (is_part) {
        request->status = MHD_HTTP_PARTIAL_CONTENT;
        reply_header(request, MHD_HTTP_HEADER_CONTENT_RANGE, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64,
                     download.start, download.start + download.size - 1, whole);
    }
    return true;
}
