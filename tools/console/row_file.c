#include "tools/console/row_file.h"

#include "base/key.h"
#include "registry/date.h"

#include <string.h>
#include <sys/stat.h>

RowFile *row_file_locate(const Request *request, GError **error)
{
    g_autofree char *path = g_strdup(request_text(request, "path"));
    if (strlen(path) > 1 && g_str_has_suffix(path, "/"))
        *strrchr(path, '/') = '\0';
    json_t *arguments =
        json_pack("{s:o, s:o}", "path", json_exact(path), "mount", json_exact(request->console->mount));
    g_autoptr(json_t) found = request_call(request, "console-locate", arguments, error);
    if (!found)
        return NULL;
    RowFile file = {request->console->pool,
                    json_incref(request->as),
                    json_exact_get(json_object_get(found, "path")),
                    json_exact_get(json_object_get(found, "version")),
                    json_integer_value(json_object_get(found, "mode")),
                    json_integer_value(json_object_get(found, "size")),
                    json_integer_value(json_object_get(found, "mtime"))};
    return g_memdup2(&file, sizeof file);
}

RowFile *row_file_open(const Request *request, GError **error)
{
    g_autoptr(RowFile) file = row_file_locate(request, error);
    if (!file || S_ISREG(file->mode))
        return g_steal_pointer(&file);
    error_set(error, EISDIR, "\"%s\" is %s", file->path,
              S_ISDIR(file->mode) ? "a directory" : "no regular file");
    return NULL;
}

void row_file_free(RowFile *file)
{
    json_decref(file->as);
    g_free(file->path);
    g_free(file->version);
    g_free(file);
}

ssize_t row_file_read(const RowFile *file, uint64_t offset, void *buffer, size_t size, GError **error)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    json_t *arguments = json_pack("{s:o, s:s, s:I, s:I}", "path", json_exact(file->path), "version",
                                  file->version, "offset", (json_int_t)offset, "size", (json_int_t)size);
    g_autoptr(json_t) done = pool_call(file->pool, file->as, "console-read", arguments, bytes, error);
    size_t count = MIN(size, bytes->len);
    if (count)
        memcpy(buffer, bytes->data, count);
    return done ? (ssize_t)count : -1;
}

json_t *row_describe(const char *path, uint32_t mode, uint64_t size, int64_t mtime)
{
    const char *type = S_ISDIR(mode)   ? "directory"
                       : S_ISREG(mode) ? "file"
                       : S_ISLNK(mode) ? "link"
                                       : "special";
    g_autofree char *modified = date_format(mtime), *ref = g_uri_escape_string(path, "/:", false);
    return json_pack("{s:o, s:o, s:s, s:s, s:I, s:s?}", "name", json_text(key_name(path)), "path",
                     json_text(path), "ref", ref, "type", type, "bytes",
                     (json_int_t)(S_ISREG(mode) ? size : 0), "modified", modified);
}
