/* A body is read apart from its entry, so a writer between the two would give a mix of old and new, and a
 * removal would give zeros. The entry is therefore read again afterwards. */
#include "fs/handlers/steady_read.h"

#include "base/error.h"
#include "base/size.h"

#include <sys/stat.h>

enum { TRIES = 8 };

static GBytes *read_body(Tables *tables, const RowPath *path, const Entry *entry, uint64_t most,
                         GError **error)
{
    GBytes *body = entry->size <= most ? row_read_all(tables, path->table, entry, error) : NULL;
    if (body)
        return body;
    g_autofree char *name = row_path_text(tables, path);
    g_autofree char *size = size_text(entry->size), *limit = size_text(most);
    if (entry->size > most)
        error_set(error, EFBIG, "it has %s, and SQL reads cells of up to %s", size, limit);
    g_prefix_error(error, "%s: ", name);
    return NULL;
}

/* `*entry` is NULL unless there is a file that the caller may read. */
static bool find_again(Tables *tables, const Access *access, const RowPath *path, Entry **entry,
                       GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Entry) found = row_get(tables, &(RowRef){.path = *path}, &cause);
    bool is_readable = found && S_ISREG(found->mode) && access_check_entry(access, path, found, R_OK, &cause);
    *entry = is_readable ? g_steal_pointer(&found) : NULL;
    return !cause || error_code(cause) == ENOENT || error_code(cause) == EACCES || error_move(error, &cause);
}

bool read_steadily(Tables *tables, const Access *access, const RowPath *path, const Entry *entry,
                   uint64_t most, GBytes **bytes, GError **error)
{
    *bytes = NULL;
    g_autoptr(Entry) newer = NULL;
    for (int try = 1; entry; try++) {
        g_autoptr(GBytes) body = read_body(tables, path, entry, most, error);
        g_autoptr(Entry) after = NULL;
        if (!body || (!entry->content && !find_again(tables, access, path, &after, error)))
            return false;
        if (entry->content ||
            (after && after->ino == entry->ino && (after->revision == entry->revision || try >= TRIES))) {
            *bytes = g_steal_pointer(&body);
            break;
        }
        g_clear_pointer(&newer, entry_free);
        entry = newer = g_steal_pointer(&after);
    }
    return true;
}
