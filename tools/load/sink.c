/* A row is sorted under its key with each '/' as a zero byte, which gives the order of base/key.h. Its value
 * is its Origin, then its cells as fs/handlers/load.c takes them. */
#include "tools/load/sink.h"

#include "base/hash.h"
#include "base/key.h"
#include "base/sorter.h"
#include "table/define.h"
#include "tools/client.h"
#include "tools/command.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define SORT_BYTES (96 * MIB)
#define BATCH_BYTES (2 * MIB)
enum { BATCH_CELLS = 100000, KEYS_REMEMBERED = 1000000 };

typedef struct {
    Origin origin;
    size_t offset; /* of its key, in the batch */
} BatchRow;

/* Rows on their way to the daemon. While its thread runs, nothing else touches it or the client. */
typedef struct {
    Client *client;
    json_t *request, *answer;
    GByteArray *bytes;
    GArray *rows;
    size_t cells;
    GThread *thread;
    GError *error;
} Batch;

struct Sink {
    Client *client;
    json_t *request;
    const char *family; /* in the client's path */
    RefusalHandler on_refusal;
    void *data;
    GPtrArray *qualifiers;
    GHashTable *numbers; /* from a qualifier in lower case to its index plus one */
    Sorter *sorter;      /* NULL if no row waits */
    GByteArray *key, *value;
    Batch *filling, *sent; /* either may be NULL */
    GHashTable
        *remembered[2]; /* newer and older: from a key's hash to its file's name; NULL unless asked for */
    bool files_recur;
    uint64_t added, stored;
};

static void batch_free(Batch *batch)
{
    if (batch->thread)
        g_thread_join(batch->thread);
    json_decref(batch->request);
    json_decref(batch->answer);
    g_byte_array_unref(batch->bytes);
    g_array_unref(batch->rows);
    g_clear_error(&batch->error);
    g_free(batch);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)

static bool call_without_rows(Sink *sink, bool sync, GError **error)
{
    g_autoptr(json_t) request = json_copy(sink->request);
    json_object_set_new(request, "sync", json_boolean(sync));
    g_autoptr(json_t) answer = client_call(sink->client, "load", request, slice_of("", 0), NULL, NULL, error);
    return answer != NULL;
}

Sink *sink_open(const char *target, RefusalHandler on_refusal, void *data, GError **error)
{
    g_autoptr(Client) client = client_connect(target, error);
    if (!client)
        return NULL;
    const char *family = key_name(client->path);
    if (key_depth(client->path) != 2 || strchr(family, ':')) {
        error_set(error, EINVAL, "%s is no family; name one as %s/TABLE/FAMILY, with no qualifier", target,
                  client->mount);
        return NULL;
    }
    g_autofree char *table = key_parent(client->path);
    mode_t mask = umask(0);
    umask(mask);
    g_autoptr(Sink) sink = g_new(Sink, 1);
    *sink = (Sink){
        .client = g_steal_pointer(&client),
        .request = json_pack("{s:o,s:o,s:i,s:[],s:[]}", "table", json_exact(table), "family",
                             json_exact(family), "umask", (int)mask, "qualifiers", "pre_split"),
        .family = family,
        .on_refusal = on_refusal,
        .data = data,
        .qualifiers = g_ptr_array_new_with_free_func(g_free),
        .numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .key = g_byte_array_new(),
        .value = g_byte_array_new(),
    };
    return call_without_rows(sink, false, error) ? g_steal_pointer(&sink) : NULL;
}

void sink_free(Sink *sink)
{
    g_clear_pointer(&sink->filling, batch_free);
    g_clear_pointer(&sink->sent, batch_free);
    g_clear_pointer(&sink->sorter, sorter_free);
    g_clear_pointer(&sink->remembered[0], g_hash_table_unref);
    g_clear_pointer(&sink->remembered[1], g_hash_table_unref);
    g_byte_array_unref(sink->key);
    g_byte_array_unref(sink->value);
    g_hash_table_unref(sink->numbers);
    g_ptr_array_unref(sink->qualifiers);
    json_decref(sink->request);
    client_free(sink->client);
    g_free(sink);
}

void sink_pre_split(Sink *sink, const char *const *keys)
{
    for (; *keys; keys++)
        json_array_append_new(json_object_get(sink->request, "pre_split"), json_exact(*keys));
}

void sink_remember_keys(Sink *sink, bool files_recur)
{
    sink->files_recur = files_recur;
    sink->remembered[0] = g_hash_table_new(NULL, NULL);
    sink->remembered[1] = g_hash_table_new(NULL, NULL);
}

bool sink_qualifier(Sink *sink, const char *name, unsigned *qualifier, GError **error)
{
    g_autofree char *folded = g_ascii_strdown(name, -1);
    unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(sink->numbers, folded));
    *qualifier = number ? number - 1 : sink->qualifiers->len;
    if (number)
        return true;
    g_autofree char *column = g_strconcat(sink->family, ":", name, NULL);
    if (!column_name_validate(column, error))
        return false;
    if (*qualifier == COLUMNS_MAX)
        return error_set(error, EMLINK, "a table may have at most %d columns", COLUMNS_MAX);
    g_ptr_array_add(sink->qualifiers, g_strdup(name));
    g_hash_table_insert(sink->numbers, g_steal_pointer(&folded), GUINT_TO_POINTER(*qualifier + 1));
    json_array_append_new(json_object_get(sink->request, "qualifiers"), json_exact(name));
    return true;
}

const char *sink_qualifier_name(const Sink *sink, unsigned qualifier)
{
    return sink->qualifiers->pdata[qualifier];
}

static void replace_bytes(uint8_t *bytes, size_t size, uint8_t old, uint8_t fresh)
{
    for (uint8_t *at = bytes; (at = memchr(at, old, bytes + size - at));)
        *at++ = fresh;
}

bool sink_add(Sink *sink, const char *key, const SinkCell *cells, size_t count, Origin origin, GError **error)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += cells[i].value.size;
    g_autoptr(GError) cause = NULL;
    if (!*key)
        error_set(&cause, EINVAL, "the key is empty");
    else if (size > ROW_BYTES_MAX)
        error_set(&cause, E2BIG, "a row may have at most %" PRIu64 " MiB", ROW_BYTES_MAX / MIB);
    if (cause || !key_validate(key, &cause)) {
        sink->on_refusal(&(Refusal){origin, key, cause->message, cells, count}, sink->data);
        return true;
    }
    put_raw(g_byte_array_set_size(sink->key, 0), slice_of(key, strlen(key)));
    replace_bytes(sink->key->data, sink->key->len, '/', 0);
    g_byte_array_set_size(sink->value, sizeof origin + (2 * count + 1) * VARINT_BYTES_MAX + size);
    uint8_t *out = varint_store(mempcpy(sink->value->data, &origin, sizeof origin), count);
    for (const SinkCell *cell = cells; cell < cells + count; cell++) {
        out = varint_store(varint_store(out, cell->qualifier), cell->value.size);
        out = cell->value.size ? mempcpy(out, cell->value.data, cell->value.size) : out;
    }
    if (!sink->sorter)
        sink->sorter = sorter_new(SORT_BYTES);
    sink->added++;
    return sorter_add(sink->sorter, slice_of_array(sink->key),
                      slice_of(sink->value->data, out - sink->value->data), error);
}

/* `encoded` starts with the row's cells. */
static void refuse(Sink *sink, Origin origin, const char *key, Slice encoded, const char *cause)
{
    Reader in = reader_of(encoded);
    size_t count = take_varint(&in);
    g_autofree SinkCell *cells = g_new(SinkCell, count);
    for (size_t i = 0; i < count; i++) {
        cells[i].qualifier = take_varint(&in);
        cells[i].value = take_sized(&in);
    }
    sink->added--;
    sink->on_refusal(&(Refusal){origin, key, cause, cells, count}, sink->data);
}

static bool await_sent(Sink *sink, GError **error)
{
    g_autoptr(Batch) batch = g_steal_pointer(&sink->sent);
    if (!batch)
        return true;
    g_thread_join(g_steal_pointer(&batch->thread));
    if (!batch->answer)
        return error_move(error, &batch->error);
    for (size_t i = 0; i < json_array_size(batch->answer); i++) {
        const json_t *refusal = json_array_get(batch->answer, i);
        size_t index = json_integer_value(json_object_get(refusal, "row"));
        g_autofree char *cause = json_exact_get(json_object_get(refusal, "cause"));
        if (index >= batch->rows->len || !cause)
            return error_set(error, EBADMSG, "the daemon's answer is malformed");
        BatchRow row = g_array_index(batch->rows, BatchRow, index);
        const char *key = (const char *)batch->bytes->data + row.offset;
        size_t cells = row.offset + strlen(key) + 1;
        refuse(sink, row.origin, key, slice_of(batch->bytes->data + cells, batch->bytes->len - cells), cause);
    }
    sink->stored += batch->rows->len - json_array_size(batch->answer);
    command_progress("%" PRIu64 " of %" PRIu64 " rows stored", sink->stored, sink->added);
    return true;
}

static void *batch_send(void *data)
{
    Batch *batch = data;
    batch->answer = client_call(batch->client, "load", batch->request, slice_of_array(batch->bytes), NULL,
                                NULL, &batch->error);
    return NULL;
}

static bool send_filling(Sink *sink, GError **error)
{
    if (!await_sent(sink, error))
        return false;
    if ((sink->sent = g_steal_pointer(&sink->filling)))
        sink->sent->thread = g_thread_new("load", batch_send, sink->sent);
    return true;
}

static bool pack_row(Sink *sink, Origin origin, const GByteArray *key, Slice cells, GError **error)
{
    if (!sink->filling) {
        sink->filling = g_new(Batch, 1);
        *sink->filling = (Batch){.client = sink->client,
                                 .request = json_incref(sink->request),
                                 .bytes = g_byte_array_sized_new(BATCH_BYTES),
                                 .rows = g_array_new(false, false, sizeof(BatchRow))};
    }
    Batch *batch = sink->filling;
    BatchRow row = {origin, batch->bytes->len};
    g_array_append_val(batch->rows, row);
    put_raw(batch->bytes, slice_of_array(key));
    put_raw(batch->bytes, cells);
    Reader in = reader_of(cells);
    batch->cells += take_varint(&in);
    return (batch->bytes->len < BATCH_BYTES && batch->cells < BATCH_CELLS) || send_filling(sink, error);
}

/* Whether an earlier flush had the key from elsewhere. */
static bool is_remembered(Sink *sink, Slice key, Origin origin)
{
    GHashTable **tables = sink->remembered;
    void *hash = GSIZE_TO_POINTER(hash_bytes(key, 0)), *earlier;
    if (g_hash_table_lookup_extended(tables[0], hash, NULL, &earlier) ||
        g_hash_table_lookup_extended(tables[1], hash, NULL, &earlier))
        return !sink->files_recur || earlier != origin.name;
    if (g_hash_table_size(tables[0]) == KEYS_REMEMBERED) {
        g_hash_table_unref(tables[1]);
        tables[1] = tables[0];
        tables[0] = g_hash_table_new(NULL, NULL);
    }
    g_hash_table_insert(tables[0], hash, (char *)origin.name);
    return false;
}

static bool send_sorted(Sink *sink, Sorter *sorter, GError **error)
{
    g_autoptr(GByteArray) key = g_byte_array_new(), previous = g_byte_array_new();
    Origin first = {0}, origin;
    for (Slice sorted, value; sorter_next(sorter, &sorted, &value, error);) {
        if (!sorted.data)
            return true;
        memcpy(&origin, value.data, sizeof origin);
        Slice cells = slice_of(value.data + sizeof origin, value.size - sizeof origin);
        if (slice_compare(sorted, slice_of_array(previous)) == 0) {
            g_autofree char *cause = g_strdup_printf("the key \"%s\" is also that of %s:%" PRIu64,
                                                     (const char *)key->data, first.name, first.line);
            refuse(sink, origin, (const char *)key->data, cells, cause);
            continue;
        }
        first = origin;
        put_raw(g_byte_array_set_size(previous, 0), sorted);
        put_raw(g_byte_array_set_size(key, 0), sorted);
        replace_bytes(key->data, key->len, 0, '/');
        put_u8(key, 0);
        if (sink->remembered[0] && is_remembered(sink, sorted, origin)) {
            g_autofree char *cause =
                g_strdup_printf("the key \"%s\" is also that of an earlier record", (const char *)key->data);
            refuse(sink, origin, (const char *)key->data, cells, cause);
        } else if (!pack_row(sink, origin, key, cells, error)) {
            return false;
        }
    }
    return false;
}

bool sink_flush(Sink *sink, GError **error)
{
    g_autoptr(Sorter) sorter = g_steal_pointer(&sink->sorter);
    return !sorter || (send_sorted(sink, sorter, error) && send_filling(sink, error) &&
                       await_sent(sink, error) && call_without_rows(sink, true, error));
}

uint64_t sink_rows_stored(const Sink *sink)
{
    return sink->stored;
}
