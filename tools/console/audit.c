#include "tools/console/audit.h"

#include "base/limits.h"
#include "base/lock.h"
#include "tools/console/vault.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

enum { DETAIL_BYTES_MAX = 16384 };
#define BLOCK_BYTES (256 * KIB) /* more than any line */

static bool append(const char *mount, const char *day, const char *line, GError **error)
{
    /* Writers would queue in the kernel anyway, each holding a request of the daemon's. */
    static Mutex lock;
    WITH_MUTEX(&lock);
    g_auto(Vault) vault = VAULT_CLOSED;
    g_autofree char *path = g_strdup_printf("audit/%s.jsonl", day);
    int file = vault_open(&vault, mount, false, error)
                   ? vault_open_file(&vault, path, O_WRONLY | O_CREAT | O_APPEND, error)
                   : -1;
    if (file < 0)
        return false;
    bool written = io_write_at(file, slice_of(line, strlen(line)), 0, path, error); /* O_APPEND overrides 0 */
    return close(file) == 0 ? written : written && error_set_errno(error, "cannot write %s", path);
}

bool audit_record(const char *mount, const AuditEvent *event)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *day = g_date_time_format(now, "%F"), *time = g_date_time_format(now, "%FT%TZ");
    g_autofree char *detail = g_strdup_printf("%.*s%s", DETAIL_BYTES_MAX, event->detail,
                                              strlen(event->detail) > DETAIL_BYTES_MAX ? "…" : "");
    g_autoptr(json_t) object =
        json_pack("{s:s, s:o, s:s, s:s, s:o, s:i}", "time", time, "user", json_text(event->user), "from",
                  event->from, "action", event->action, "detail", json_text(detail), "status", event->status);
    g_autofree char *text = json_dumps(object, JSON_COMPACT), *line = g_strconcat(text, "\n", NULL);
    g_autoptr(GError) error = NULL;
    if (append(mount, day, line, &error))
        return true;
    g_warning("cannot add to the audit log (%s): %s", error->message, text);
    return false;
}

/* Adds the lines that end at or before `*end`, last first, and moves `*end` to the start of the last added.
 * What a crash has torn is no JSON, and is passed over. */
static bool read_backwards(int file, const char *name, uint64_t *end, size_t limit, json_t *events,
                           GError **error)
{
    g_autofree char *block = g_malloc(BLOCK_BYTES);
    while (*end && json_array_size(events) < limit) {
        uint64_t start = *end - MIN(*end, BLOCK_BYTES);
        size_t whole = *end - start, size = whole;
        if (!io_read_at(file, block, size, start, name, error))
            return false;
        while (size && json_array_size(events) < limit) {
            const char *newline = memrchr(block, '\n', size - 1);
            if (!newline && start && size < whole)
                break;
            const char *line = newline ? newline + 1 : block;
            g_autoptr(json_t) event = json_loadb(line, block + size - line, 0, NULL);
            if (json_is_object(event))
                json_array_append(events, event);
            size = line - block;
        }
        *end = start + size;
    }
    return true;
}

/* A cursor is FILE:OFFSET. */
json_t *audit_read(const char *mount, const char *before, size_t limit, char **next, GError **error)
{
    g_auto(GStrv) cursor = g_strsplit(before, ":", 2);
    guint64 offset = 0;
    *next = NULL;
    if (*before && (!cursor[1] || !g_ascii_string_to_unsigned(cursor[1], 10, 0, INT64_MAX, &offset, NULL))) {
        error_set(error, EINVAL, "\"before\" takes what an earlier page gave in \"next\"");
        return NULL;
    }
    g_auto(Vault) vault = VAULT_CLOSED;
    g_autoptr(GPtrArray) days =
        vault_open(&vault, mount, false, error) ? vault_list(&vault, "audit", error) : NULL;
    if (!days)
        return NULL;
    g_autoptr(json_t) events = json_array();
    for (unsigned i = days->len; i-- > 0 && json_array_size(events) < limit;) {
        const char *day = days->pdata[i];
        int order = *before ? strcmp(day, cursor[0]) : -1;
        if (order > 0)
            continue;
        g_autofree char *path = g_strconcat("audit/", day, NULL);
        g_auto(Fd) file = vault_open_file(&vault, path, O_RDONLY, error);
        if (file < 0)
            return NULL;
        off_t size = lseek(file, 0, SEEK_END);
        uint64_t end = MIN((uint64_t)MAX(size, 0), order < 0 ? UINT64_MAX : offset);
        if (!read_backwards(file, path, &end, limit, events, error))
            return NULL;
        if (json_array_size(events) == limit && (end || i))
            *next = g_strdup_printf("%s:%" PRIu64, day, end);
    }
    return g_steal_pointer(&events);
}
