#include "tools/load/rejects.h"

#include "base/log.h"
#include "tools/command.h"

#include <inttypes.h>
#include <unistd.h>

enum { SHOWN_MAX = 10 };

void origin_print(Origin origin, const char *format, ...)
{
    g_autoptr(GString) text = g_string_new(origin.name);
    if (origin.line)
        g_string_append_printf(text, ":%" PRIu64, origin.line);
    g_string_append(text, ": ");
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(text, format, arguments);
    va_end(arguments);
    g_autofree char *shown = log_printable(text->str);
    command_progress_end();
    fprintf(stderr, "%s\n", shown);
}

static void open_file(Rejects *rejects)
{
    if (!rejects->path) {
        g_autoptr(GDateTime) now = g_date_time_new_now_local();
        rejects->path = g_date_time_format(now, "rejects-%Y%m%d-%H%M%S.jsonl");
        rejects->appends = true;
    }
    if (!(rejects->file = fopen(rejects->path, rejects->appends ? "ae" : "we")))
        error_set_errno(&rejects->failure, "cannot write the rejects to %s (see --rejects)", rejects->path);
}

bool rejects_open(Rejects *rejects, GError **error)
{
    open_file(rejects);
    return rejects_sync(rejects, error);
}

/* Takes `details`, an object. */
static void add(Rejects *rejects, Origin origin, const char *cause, json_t *details)
{
    g_autoptr(json_t) reject = json_pack("{s:o,s:I,s:o}", "file", json_text(origin.name), "line",
                                         (json_int_t)origin.line, "cause", json_text(cause));
    json_object_update_new(reject, details);
    if (!rejects->count++ && !rejects->file)
        open_file(rejects);
    if (rejects->count <= SHOWN_MAX)
        origin_print(origin, "%s", cause);
    else if (rejects->count == SHOWN_MAX + 1)
        origin_print((Origin){rejects->path, 0}, "the other rejects are only here");
    if (!rejects->failure &&
        (json_dumpf(reject, rejects->file, JSON_COMPACT) != 0 || fputc('\n', rejects->file) == EOF))
        error_set_errno(&rejects->failure, "cannot write the rejects to %s", rejects->path);
}

static json_t *json_of(Slice bytes)
{
    g_autofree char *text = g_utf8_make_valid(bytes.size ? (const char *)bytes.data : "", (gssize)bytes.size);
    return json_string(text);
}

void rejects_add_text(Rejects *rejects, Origin origin, const char *cause, Slice text)
{
    add(rejects, origin, cause, json_pack("{s:o}", "text", json_of(text)));
}

void rejects_add_row(Rejects *rejects, const Sink *sink, const Refusal *refusal)
{
    json_t *fields = json_object();
    for (const SinkCell *cell = refusal->cells; cell < refusal->cells + refusal->count; cell++) {
        g_autofree char *name = g_utf8_make_valid(sink_qualifier_name(sink, cell->qualifier), -1);
        json_object_set_new(fields, name, json_of(cell->value));
    }
    add(rejects, refusal->origin, refusal->cause,
        json_pack("{s:o,s:o}", "key", json_text(refusal->key), "fields", fields));
}

bool rejects_sync(Rejects *rejects, GError **error)
{
    /* A pipe or a terminal cannot be synced. */
    if (!rejects->failure && rejects->file &&
        (fflush(rejects->file) != 0 || (fdatasync(fileno(rejects->file)) != 0 && errno != EINVAL)))
        error_set_errno(&rejects->failure, "cannot write the rejects to %s", rejects->path);
    return !rejects->failure ||
           error_set(error, error_code(rejects->failure), "%s", rejects->failure->message);
}

void rejects_clear(Rejects *rejects)
{
    g_clear_pointer(&rejects->file, fclose);
    g_clear_error(&rejects->failure);
    g_free(rejects->path);
}
