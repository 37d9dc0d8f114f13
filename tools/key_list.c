#include "tools/key_list.h"

#include "base/error.h"
#include "base/key.h"
#include "base/trim.h"

#include <string.h>

char *key_tidy(const char *typed)
{
    typed += g_str_has_prefix(typed, "./") ? 2 : *typed == '/';
    return g_strndup(typed, strlen(typed) - g_str_has_suffix(typed, "/"));
}

static char *key_in(const GString *line)
{
    Slice text = trim_spaces(slice_of(line->str, line->len));
    if (slice_has_prefix(text, slice_of("# ", 2)))
        return g_strdup("");
    bool is_quoted = text.size >= 2 && text.data[0] == '"' && text.data[text.size - 1] == '"';
    g_autoptr(GString) key = g_string_new_len((const char *)text.data, (gssize)text.size);
    if (is_quoted) {
        g_string_erase(g_string_truncate(key, key->len - 1), 0, 1);
        g_string_replace(key, "\"\"", "\"", 0);
    }
    return key_tidy(key->str);
}

GPtrArray *key_list_read(const char *path, size_t most, GError **error)
{
    g_autoptr(GIOChannel) file = g_io_channel_new_file(path, "r", error);
    if (!file) {
        g_prefix_error(error, "%s: ", path);
        return NULL;
    }
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t number = 1;; number++) {
        g_autoptr(GError) cause = NULL;
        if (g_io_channel_read_line_string(file, line, NULL, &cause) == G_IO_STATUS_EOF)
            return g_steal_pointer(&keys);
        g_autofree char *key = cause ? g_strdup("") : key_in(line);
        if (*key && key_validate(key, &cause))
            g_ptr_array_add(keys, g_steal_pointer(&key));
        if (!cause && keys->len > most)
            error_set(&cause, E2BIG, "there may be at most %zu keys", most);
        if (cause) {
            error_set(error, error_code(cause), "%s:%zu: %s%s", path, number, cause->message,
                      cause->domain == G_CONVERT_ERROR ? "; save the file as UTF-8" : "");
            return NULL;
        }
    }
}
