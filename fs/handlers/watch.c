/* The daemon's side of `regionfs watch`.
 *
 * "watch" takes "table", and may take "column", "since", "keep" (seconds) and "stop". It sends some changes
 * as JSON Lines in an item's bytes. Its result has the "cursor" after them, the count of "changes", and
 * whether there are "more" already. With "is_alarm" it sends none, and goes to the end once it has found one.
 * With "is_first", as without a cursor, the column must exist.
 */
#include "base/age.h"
#include "base/error.h"
#include "fs/handlers/sql.h"
#include "fs/handlers/sql_cells.h"
#include "fs/handlers/watch_discretion.h"
#include "table/define.h"
#include "table/feed.h"

#include <inttypes.h>
#include <string.h>

#define COLLECTING_TIME (200 * G_TIME_SPAN_MILLISECOND)
enum { EVENTS_PER_CALL = 20000 };

typedef struct {
    Cells cells;
    char *column; /* NULL for all */
    FeedSpan span;
    uint64_t position, shown;
    GString *lines;         /* NULL for an alarm */
    Discretion *discretion; /* NULL for an operator */
} Watch;

static void watch_clear(Watch *watch)
{
    cells_clear(&watch->cells);
    g_free(watch->column);
    if (watch->lines)
        g_string_free(watch->lines, true);
    g_clear_pointer(&watch->discretion, discretion_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Watch, watch_clear)

static json_t *cursor_of(const Watch *watch)
{
    return json_sprintf("%016" PRIx64 "-%" PRIu64, watch->span.identity, watch->position);
}

static bool read_cursor(Watch *watch, const char *cursor, GError **error)
{
    const FeedSpan *span = &watch->span;
    if (!cursor || g_str_equal(cursor, "oldest")) {
        watch->position = cursor ? span->first : span->next;
        return true;
    }
    g_auto(GStrv) parts = g_strsplit(cursor, "-", 2);
    uint64_t identity;
    if (g_strv_length(parts) != 2 || strlen(parts[0]) != 16 ||
        !g_ascii_string_to_unsigned(parts[0], 16, 0, UINT64_MAX, &identity, NULL) ||
        !g_ascii_string_to_unsigned(parts[1], 10, 0, UINT64_MAX, &watch->position, NULL))
        return error_set(error, EINVAL, "it is no cursor; take one from a line of regionfs watch");
    if (identity != span->identity || watch->position > span->next)
        return error_set(
            error, ERANGE,
            "it is of another table, or from before a restore, a --stop or the renaming of a column");
    return watch->position >= span->first || error_set(error, ERANGE, "changes after it are no longer kept");
}

static int append_text(const char *bytes, size_t size, void *lines)
{
    g_string_append_len(lines, bytes, (gssize)size);
    return 0;
}

static void show(Watch *watch, const Event *event, const char *op, const char *key)
{
    watch->shown++;
    if (!watch->lines)
        return;
    struct tm parts;
    char time[sizeof "-2147483648-01-01T00:00:00"];
    strftime(time, sizeof time, "%FT%T", gmtime_r(&(time_t){(time_t)(event->time / 1000000000)}, &parts));
    bool is_put = event->kind == EVENT_PUT;
    g_autoptr(json_t) line =
        json_pack("{s:s, s:o, s:o, s:o, s:o*, s:o, s:o}", "op", op, "table",
                  json_text(watch->cells.schema->name), "column", json_text(event->column_name), "key",
                  json_text(key), "size", is_put ? json_integer((json_int_t)event->size) : NULL, "time",
                  json_sprintf("%s.%06uZ", time, (unsigned)(event->time % 1000000000 / 1000)), "cursor",
                  cursor_of(watch));
    json_dump_callback(line, append_text, watch->lines, JSON_COMPACT);
    g_string_append_c(watch->lines, '\n');
}

/* A family stands for its qualifiers too. */
static bool is_watched(const Watch *watch, const char *column)
{
    return !watch->column ||
           (g_str_has_prefix(column, watch->column) && strchr(":", column[strlen(watch->column)]));
}

static bool see_event(const Event *event, void *data, GError **error)
{
    Watch *watch = data;
    if (!is_watched(watch, event->column_name) || g_str_has_suffix(event->key, UNFINISHED_UPLOAD))
        return true;
    Telling telling = {.is_told = true};
    if (watch->discretion && !discretion_judge(watch->discretion, event, &telling, error))
        return false;
    if (telling.is_told)
        show(watch, event, event->kind == EVENT_PUT ? "put" : "delete", event->key);
    else if (telling.rescan)
        show(watch, event, "rescan", telling.rescan);
    return true;
}

static bool check_column(const Watch *watch, GError **error)
{
    const Schema *schema = watch->cells.schema;
    bool is_found = !watch->column;
    for (size_t i = 0; i < schema->columns->len; i++)
        is_found |= is_watched(watch, g_array_index(schema->columns, Column, i).name);
    if (watch->column && *watch->column == '.')
        return error_set(error, EINVAL, "changes to a column whose name starts with a dot are not recorded");
    return is_found ||
           error_set(error, ENOENT, "the table \"%s\" has no column \"%s\"", schema->name, watch->column);
}

/* Whoever may list a table may start its feed. Only its owner decides more. */
static bool set_feed(const Call *call, Watch *watch, bool is_new, GError **error)
{
    Tables *tables = call->services->tables;
    const Schema *schema = watch->cells.schema;
    json_int_t keep = json_integer_value(json_object_get(call->request, "keep"));
    bool stops = json_is_true(json_object_get(call->request, "stop"));
    if (call->services->read_only)
        return error_set(error, EROFS, "watching needs a mount that is not read-only");
    if ((keep || stops) &&
        !access_check_owner(watch->cells.access, &(RowPath){schema->id, TABLE_COLUMN, ""}, error))
        return false;
    if (stops)
        return feed_stop(tables, schema->id, error);
    if (keep || (is_new && !schema->feed.seconds))
        return table_set_feed(tables, schema->id,
                              keep ? CLAMP((uint64_t)keep, 1, AGE_NEVER) : FEED_SECONDS_DEFAULT, error);
    return true;
}

static bool read_events(Watch *watch, GError **error)
{
    Tables *tables = watch->cells.services->tables;
    uint64_t end = MIN(watch->span.next, watch->position + EVENTS_PER_CALL), start = watch->position;
    while (watch->position < end && (watch->lines || !watch->shown))
        if (!feed_read(tables, watch->cells.schema->id, &watch->position, see_event, watch, error))
            return false;
    if (!watch->lines && watch->shown)
        watch->position = MAX(watch->position, watch->span.next);
    /* After a power cut, a number that had been told would otherwise go to another event. */
    return watch->position == start || tables_sync(tables, error);
}

/* A first cursor must lie after all that came before, and must itself survive a power cut. */
static bool collect(Watch *watch, Call *call, bool is_new, bool *has_more, GError **error)
{
    Tables *tables = call->services->tables;
    uint32_t table = watch->cells.schema->id;
    while (feed_collect(tables, table, COLLECTING_TIME, &watch->span, has_more, error)) {
        if (!is_new || !*has_more)
            return !is_new || tables_sync(tables, error);
        if (!call_send_item(call, NULL, (Slice){0}, error))
            break;
    }
    return false;
}

json_t *handle_watch(Call *call, GError **error)
{
    const char *since = json_string_value(json_object_get(call->request, "since"));
    bool is_new = !since || g_str_equal(since, "oldest"), has_more = false;
    bool is_alarm = json_is_true(json_object_get(call->request, "is_alarm"));
    /* Later calls must still tell of the rows of a column that has been dropped. */
    bool checks_column = is_new || json_is_true(json_object_get(call->request, "is_first"));
    g_auto(Watch) watch = {.column = json_exact_get(json_object_get(call->request, "column")),
                           .lines = is_alarm ? NULL : g_string_new(NULL)};
    if (!cells_open(&watch.cells, call, error) || (checks_column && !check_column(&watch, error)) ||
        !set_feed(call, &watch, is_new, error))
        return NULL;
    if (json_is_true(json_object_get(call->request, "stop")))
        return json_null();
    if (!caller_is_operator(call->caller))
        watch.discretion = discretion_new(call->services, watch.cells.access, watch.cells.schema->id);
    if (!collect(&watch, call, is_new, &has_more, error) || !read_cursor(&watch, since, error) ||
        !read_events(&watch, error) ||
        (watch.lines && !call_send_item(call, NULL, slice_of(watch.lines->str, watch.lines->len), error)))
        return NULL;
    return json_pack("{s:o, s:I, s:b}", "cursor", cursor_of(&watch), "changes", (json_int_t)watch.shown,
                     "more", has_more || watch.position < watch.span.next);
}
