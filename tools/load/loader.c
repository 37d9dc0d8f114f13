#include "tools/load/loader.h"

#include "base/key.h"
#include "base/suggest.h"
#include "tools/command.h"

#include <inttypes.h>
#include <string.h>

enum { PROGRESS_RECORDS = 4096, NAMES_SHOWN_MAX = 20, ABSENT = -1 };

/* The fields that the key or the filter reads. */
typedef struct {
    const char *option;
    const char *const *names;
    size_t count;
    int *positions; /* in a record, or ABSENT */
    bool *were_seen;
    Slice *values;
} Selection;

struct Loader {
    LoadPlan plan;
    Sink *sink;
    GStringChunk *files;
    const char *file;
    char *file_in_keys;
    Selection key, filter;
    GArray *qualifiers; /* of unsigned, for each field */
    GArray *cells;
    uint64_t read, filtered;
    bool has_failed;
};

static Selection selection_of(const char *option, const char *const *names)
{
    size_t count = names ? g_strv_length((char **)names) : 0;
    return (Selection){option, names, count, g_new(int, count), g_new0(bool, count), g_new(Slice, count)};
}

static void selection_clear(Selection *selection)
{
    g_free(selection->positions);
    g_free(selection->were_seen);
    g_free(selection->values);
}

static void on_refusal(const Refusal *refusal, void *data)
{
    Loader *loader = data;
    rejects_add_row(loader->plan.rejects, loader->sink, refusal);
}

Loader *loader_new(const LoadPlan *plan, GError **error)
{
    g_autoptr(Loader) loader = g_new(Loader, 1);
    *loader = (Loader){.plan = *plan,
                       .files = g_string_chunk_new(KIB),
                       .key = selection_of("--key", template_fields(plan->key)),
                       .filter = selection_of("--where", plan->where ? predicate_fields(plan->where) : NULL),
                       .qualifiers = g_array_new(false, false, sizeof(unsigned)),
                       .cells = g_array_new(false, false, sizeof(SinkCell))};
    if (!(loader->sink = sink_open(plan->target, on_refusal, loader, error)))
        return NULL;
    g_auto(GStrv) cuts = template_salt_cuts(plan->key);
    sink_pre_split(loader->sink, (const char *const *)cuts);
    if (plan->mode != LOAD_ONCE)
        sink_remember_keys(loader->sink, plan->mode == LOAD_MIRROR);
    return g_steal_pointer(&loader);
}

void loader_free(Loader *loader)
{
    g_clear_pointer(&loader->sink, sink_free);
    g_string_chunk_free(loader->files);
    g_free(loader->file_in_keys);
    selection_clear(&loader->key);
    selection_clear(&loader->filter);
    g_array_unref(loader->qualifiers);
    g_array_unref(loader->cells);
    g_free(loader);
}

/* A log keeps its keys when it is compressed. A mirror's subdirectories may have files of the same name. */
void loader_start_file(Loader *loader, const char *name)
{
    loader->file = g_string_chunk_insert_const(loader->files, name);
    const char *start = loader->plan.mode == LOAD_MIRROR ? name : key_name(name);
    g_free(loader->file_in_keys);
    loader->file_in_keys =
        g_strndup(start, strlen(start) - (g_str_has_suffix(start, ".gz") ? strlen(".gz") : 0));
}

Origin loader_origin(const Loader *loader, uint64_t line)
{
    return (Origin){loader->file, line};
}

const char *const *loader_key_fields(const Loader *loader)
{
    return loader->key.names;
}

static bool refuse_unknown(const char *option, const char *name, const char *const *names, GError **error)
{
    const char *nearest = suggest_nearest(name, names);
    if (nearest)
        return error_set(error, EINVAL, "%s: there is no field \"%s\"; did you mean \"%s\"?", option, name,
                         nearest);
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; names[i] && i <= NAMES_SHOWN_MAX; i++)
        g_string_append_printf(list, i < NAMES_SHOWN_MAX ? "%s\"%s\"" : "%s…", i ? ", " : "", names[i]);
    return error_set(error, EINVAL, "%s: there is no field \"%s\", only %s", option, name, list->str);
}

static bool selection_bind(Selection *selection, const char *const *names, bool are_all, GError **error)
{
    for (size_t i = 0; i < selection->count; i++) {
        int position = 0;
        while (names[position] && !field_names_match(names[position], selection->names[i]))
            position++;
        if (!names[position] && are_all)
            return refuse_unknown(selection->option, selection->names[i], names, error);
        selection->positions[i] = names[position] ? position : ABSENT;
        selection->were_seen[i] |= names[position] != NULL;
    }
    return true;
}

bool loader_set_fields(Loader *loader, const char *const *names, bool are_all, GError **error)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    g_array_set_size(loader->qualifiers, 0);
    for (const char *const *name = names; *name; name++) {
        g_autofree char *usable = g_strdelimit(g_strdup(*name), "/\n\r\t", '_');
        unsigned qualifier;
        if (!sink_qualifier(loader->sink, usable, &qualifier, error))
            return false;
        if (!g_hash_table_add(taken, GUINT_TO_POINTER(qualifier + 1)))
            return error_set(error, EINVAL, "two fields are called \"%s\"; rename one", *name);
        g_array_append_val(loader->qualifiers, qualifier);
    }
    g_array_set_size(loader->cells, loader->qualifiers->len);
    return selection_bind(&loader->key, names, are_all, error) &&
           selection_bind(&loader->filter, names, are_all, error);
}

static Slice without_null(const Loader *loader, Slice value)
{
    for (const char *const *null = loader->plan.nulls; null && *null; null++)
        if (value.data && slice_compare(value, slice_of(*null, strlen(*null))) == 0)
            return slice_of("", 0);
    return value;
}

static const Slice *select_values(const Loader *loader, const Selection *selection, const Slice *values)
{
    for (size_t i = 0; i < selection->count; i++) {
        int position = selection->positions[i];
        selection->values[i] = position == ABSENT ? (Slice){0} : without_null(loader, values[position]);
    }
    return selection->values;
}

static bool add_row(Loader *loader, const char *key, const Slice *values, uint64_t line, GError **error)
{
    SinkCell *cells = (SinkCell *)loader->cells->data;
    size_t count = 0;
    for (size_t i = 0; i < loader->qualifiers->len; i++)
        if (values[i].data)
            cells[count++] =
                (SinkCell){g_array_index(loader->qualifiers, unsigned, i), without_null(loader, values[i])};
    return sink_add(loader->sink, key, cells, count, loader_origin(loader, line), error);
}

bool loader_take(Loader *loader, const Slice *values, uint64_t line, Slice text, GError **error)
{
    const LoadPlan *plan = &loader->plan;
    if (++loader->read % PROGRESS_RECORDS == 0)
        command_progress("%s: %" PRIu64 " records read", loader->file, loader->read);
    g_autoptr(GError) cause = NULL;
    bool holds = true;
    if (plan->where &&
        !predicate_test(plan->where, select_values(loader, &loader->filter, values), &holds, &cause))
        return loader_reject(loader, line, text, "--where: %s", cause->message);
    loader->filtered += !holds;
    if (!holds)
        return true;
    const char *key = template_expand(plan->key, select_values(loader, &loader->key, values),
                                      loader->file_in_keys, line, &cause);
    if (!key)
        return loader_reject(loader, line, text, "%s", cause->message);
    loader->has_failed = !add_row(loader, key, values, line, error) ||
                         (plan->rejects->failure && !rejects_sync(plan->rejects, error));
    return !loader->has_failed;
}

bool loader_reject(Loader *loader, uint64_t line, Slice text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    rejects_add_text(loader->plan.rejects, loader_origin(loader, line), cause, text);
    return true;
}

bool loader_flush(Loader *loader, GError **error)
{
    Rejects *rejects = loader->plan.rejects;
    loader->has_failed =
        !rejects_sync(rejects, error) || !sink_flush(loader->sink, error) || !rejects_sync(rejects, error);
    return !loader->has_failed;
}

bool loader_has_failed(const Loader *loader)
{
    return loader->has_failed;
}

void loader_warn_of_filter(const Loader *loader)
{
    const char *text = loader->plan.where ? predicate_first_non_number(loader->plan.where) : NULL;
    if (text)
        origin_print((Origin){"--where", 0},
                     "\"%s\" is no number; such fields count as NULL where they are compared with one", text);
    for (size_t i = 0; loader->read && i < loader->filter.count; i++)
        if (!loader->filter.were_seen[i])
            origin_print((Origin){"--where", 0}, "no record has the field \"%s\"", loader->filter.names[i]);
}

LoadTotals loader_totals(const Loader *loader)
{
    return (LoadTotals){sink_rows_stored(loader->sink), loader->filtered, loader->plan.rejects->count};
}

bool field_names_match(const char *a, const char *b)
{
    if (g_str_is_ascii(a) && g_str_is_ascii(b))
        return g_ascii_strcasecmp(a, b) == 0;
    if (!g_utf8_validate(a, -1, NULL) || !g_utf8_validate(b, -1, NULL))
        return strcmp(a, b) == 0;
    g_autofree char *folded_a = g_utf8_casefold(a, -1), *folded_b = g_utf8_casefold(b, -1);
    g_autofree char *plain_a = g_utf8_normalize(folded_a, -1, G_NORMALIZE_NFC);
    g_autofree char *plain_b = g_utf8_normalize(folded_b, -1, G_NORMALIZE_NFC);
    return strcmp(plain_a, plain_b) == 0;
}
