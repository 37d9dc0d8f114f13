#include "base/sorter.h"

#include "base/error.h"
#include "base/io.h"
#include "base/limits.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define SCRATCH_NAME "the file for sorting in $TMPDIR"
#define WRITE_BYTES (256 * KIB)
#define HEAP_BYTES_MAX GIB

/* A record is this, its key and its value, in memory and in the file alike. */
typedef struct {
    uint32_t key_size, value_size;
} Header;

/* Records in memory. */
typedef struct {
    GByteArray *records;
    GArray *offsets; /* of uint32_t */
} Heap;

/* A sorted stretch of the file. */
typedef struct {
    uint64_t offset, end; /* of what has not been read */
    GByteArray *window;
    size_t at; /* its current record, in the window */
} Stretch;

struct Sorter {
    size_t heap_bytes;
    Heap filling, spilling;
    GThread *spiller; /* while it runs, it owns `spilling`, `fd` and `stretches`; it returns a GError */
    int fd;
    GArray *stretches;
    GPtrArray *queue; /* once reading has begun: the stretches with records, as a binary heap */
    size_t given;     /* how many records have been read */
};

static Header header_at(const uint8_t *record)
{
    Header header;
    memcpy(&header, record, sizeof header);
    return header;
}

static size_t record_size(const uint8_t *record)
{
    Header header = header_at(record);
    return sizeof header + header.key_size + header.value_size;
}

static Slice record_key(const uint8_t *record)
{
    return (Slice){record + sizeof(Header), header_at(record).key_size};
}

static Heap heap_new(void)
{
    return (Heap){g_byte_array_new(), g_array_new(false, false, sizeof(uint32_t))};
}

static void heap_clear(Heap *heap)
{
    g_clear_pointer(&heap->records, g_byte_array_unref);
    g_clear_pointer(&heap->offsets, g_array_unref);
}

static const uint8_t *heap_record(const Heap *heap, size_t index)
{
    return heap->records->data + g_array_index(heap->offsets, uint32_t, index);
}

static int compare_offsets(const void *a, const void *b, void *data)
{
    const uint8_t *records = data;
    return slice_compare(record_key(records + *(const uint32_t *)a),
                         record_key(records + *(const uint32_t *)b));
}

static void heap_sort(Heap *heap)
{
    g_array_sort_with_data(heap->offsets, compare_offsets, heap->records->data); /* stable */
}

static void stretch_clear(void *stretch)
{
    g_byte_array_unref(((Stretch *)stretch)->window);
}

Sorter *sorter_new(size_t memory_bytes)
{
    Sorter *sorter = g_new(Sorter, 1);
    *sorter = (Sorter){.heap_bytes = MIN(memory_bytes / 2, HEAP_BYTES_MAX),
                       .filling = heap_new(),
                       .spilling = heap_new(),
                       .fd = -1,
                       .stretches = g_array_new(false, false, sizeof(Stretch))};
    g_array_set_clear_func(sorter->stretches, stretch_clear);
    return sorter;
}

static bool await_spill(Sorter *sorter, GError **error)
{
    GError *failure = sorter->spiller ? g_thread_join(g_steal_pointer(&sorter->spiller)) : NULL;
    return !failure || error_move(error, &failure);
}

void sorter_free(Sorter *sorter)
{
    await_spill(sorter, NULL);
    heap_clear(&sorter->filling);
    heap_clear(&sorter->spilling);
    g_array_unref(sorter->stretches);
    g_clear_pointer(&sorter->queue, g_ptr_array_unref);
    if (sorter->fd >= 0)
        close(sorter->fd);
    g_free(sorter);
}

static bool open_scratch(Sorter *sorter, GError **error)
{
    sorter->fd = io_open_scratch(error);
    return sorter->fd >= 0;
}

static bool write_stretch(Sorter *sorter, Heap *heap, GError **error)
{
    if (sorter->fd < 0 && !open_scratch(sorter, error))
        return false;
    heap_sort(heap);
    GArray *stretches = sorter->stretches;
    uint64_t start = stretches->len ? g_array_index(stretches, Stretch, stretches->len - 1).end : 0;
    uint64_t end = start;
    g_autoptr(GByteArray) out = g_byte_array_new();
    for (size_t i = 0; i < heap->offsets->len; i++) {
        const uint8_t *record = heap_record(heap, i);
        g_byte_array_append(out, record, record_size(record));
        if (out->len < WRITE_BYTES && i + 1 < heap->offsets->len)
            continue;
        if (!io_write_at(sorter->fd, slice_of_array(out), end, SCRATCH_NAME, error))
            return false;
        end += out->len;
        g_byte_array_set_size(out, 0);
    }
    Stretch stretch = {start, end, g_byte_array_new(), 0};
    g_array_append_val(stretches, stretch);
    g_byte_array_set_size(heap->records, 0);
    g_array_set_size(heap->offsets, 0);
    return true;
}

static void *spill(void *data)
{
    Sorter *sorter = data;
    GError *failure = NULL;
    write_stretch(sorter, &sorter->spilling, &failure);
    return failure;
}

bool sorter_add(Sorter *sorter, Slice key, Slice value, GError **error)
{
    if (key.size + value.size > GIB)
        return error_set(error, E2BIG, "a record to sort may have at most 1 GiB");
    Heap *heap = &sorter->filling;
    /* Sorting takes a second array of offsets. */
    if (heap->records->len + 2 * sizeof(uint32_t) * heap->offsets->len > sorter->heap_bytes) {
        if (!await_spill(sorter, error))
            return false;
        Heap full = *heap;
        *heap = sorter->spilling;
        sorter->spilling = full;
        sorter->spiller = g_thread_new("sort", spill, sorter);
    }
    uint32_t offset = heap->records->len;
    g_array_append_val(heap->offsets, offset);
    g_byte_array_set_size(heap->records, offset + sizeof(Header) + key.size + value.size);
    uint8_t *out = mempcpy(heap->records->data + offset, &(Header){key.size, value.size}, sizeof(Header));
    if (key.size)
        memcpy(out, key.data, key.size);
    if (value.size)
        memcpy(out + key.size, value.data, value.size);
    return true;
}

static const uint8_t *stretch_record(const Stretch *stretch)
{
    return stretch->window->data + stretch->at;
}

/* Reads until `size` bytes of the current record are in the window. */
static bool stretch_fill(const Sorter *sorter, Stretch *stretch, size_t size, GError **error)
{
    size_t kept = stretch->window->len - stretch->at;
    if (kept >= size)
        return true;
    size_t share = CLAMP(sorter->heap_bytes / sorter->stretches->len, DISK_BLOCK_BYTES, WRITE_BYTES);
    size_t count = MAX(size - kept, MIN(share, stretch->end - stretch->offset));
    if (stretch->at)
        g_byte_array_remove_range(stretch->window, 0, stretch->at);
    g_byte_array_set_size(stretch->window, kept + count);
    stretch->at = 0;
    stretch->offset += count;
    return io_read_at(sorter->fd, stretch->window->data + kept, count, stretch->offset - count, SCRATCH_NAME,
                      error);
}

static bool stretch_load(const Sorter *sorter, Stretch *stretch, GError **error)
{
    return stretch_fill(sorter, stretch, sizeof(Header), error) &&
           stretch_fill(sorter, stretch, record_size(stretch_record(stretch)), error);
}

/* Stretches lie in their array in the order in which they were written. */
static bool comes_first(const Stretch *a, const Stretch *b)
{
    int order = slice_compare(record_key(stretch_record(a)), record_key(stretch_record(b)));
    return order ? order < 0 : a < b;
}

static void sift_down(GPtrArray *queue, size_t at)
{
    void **items = queue->pdata;
    for (size_t child; (child = 2 * at + 1) < queue->len; at = child) {
        child += child + 1 < queue->len && comes_first(items[child + 1], items[child]);
        if (!comes_first(items[child], items[at]))
            return;
        void *parent = items[at];
        items[at] = items[child];
        items[child] = parent;
    }
}

static bool start_reading(Sorter *sorter, GError **error)
{
    sorter->queue = g_ptr_array_new();
    if (!await_spill(sorter, error))
        return false;
    if (!sorter->stretches->len) {
        heap_sort(&sorter->filling);
        return true;
    }
    if (!write_stretch(sorter, &sorter->filling, error))
        return false;
    heap_clear(&sorter->filling);
    heap_clear(&sorter->spilling);
    for (size_t i = 0; i < sorter->stretches->len; i++) {
        g_ptr_array_add(sorter->queue, &g_array_index(sorter->stretches, Stretch, i));
        if (!stretch_load(sorter, sorter->queue->pdata[i], error))
            return false;
    }
    for (size_t i = sorter->queue->len / 2; i > 0; i--)
        sift_down(sorter->queue, i - 1);
    return true;
}

static bool pass_least(Sorter *sorter, GError **error)
{
    Stretch *least = sorter->queue->pdata[0];
    least->at += record_size(stretch_record(least));
    if (least->at == least->window->len && least->offset == least->end)
        g_ptr_array_remove_index_fast(sorter->queue, 0);
    else if (!stretch_load(sorter, least, error))
        return false;
    sift_down(sorter->queue, 0);
    return true;
}

bool sorter_next(Sorter *sorter, Slice *key, Slice *value, GError **error)
{
    if (!sorter->queue && !start_reading(sorter, error))
        return false;
    if (sorter->given && sorter->queue->len && !pass_least(sorter, error))
        return false;
    const uint8_t *record = NULL;
    if (sorter->queue->len)
        record = stretch_record(sorter->queue->pdata[0]);
    else if (!sorter->stretches->len && sorter->given < sorter->filling.offsets->len)
        record = heap_record(&sorter->filling, sorter->given);
    sorter->given++;
    *key = record ? record_key(record) : (Slice){0};
    *value = record ? (Slice){key->data + key->size, header_at(record).value_size} : (Slice){0};
    return true;
}
