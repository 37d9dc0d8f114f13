#include "store/segments.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/io.h"
#include "base/lock.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/stat.h>

#define STRETCH_BYTES (2 * MIB) /* what is written back, or leaves the page cache, at once */
#define CACHED_BYTES (16 * MIB) /* behind the last append */
enum { OPEN_FILES_MAX = 256 };

/* Reference counted, so that a file can leave the cache while it is being read. */
typedef struct {
    uint64_t number;
    char *path;
    int fd;
    unsigned appends; /* not yet finished */
    bool unsynced;
    _Atomic uint32_t bytes_read[SEGMENT_BYTES_MAX / STRETCH_BYTES]; /* of each stretch */
} Segment;

struct Segments {
    char *directory;
    bool is_cached_above;
    Mutex lock;
    GHashTable *open; /* from number to Segment */
    Segment *active;  /* borrowed from `open`, or NULL */
    uint64_t active_end, next_number;
    bool directory_unsynced;
};

uint64_t run_slot_bytes(Run run)
{
    return (run.length + SEGMENT_ALIGNMENT - 1) / SEGMENT_ALIGNMENT * SEGMENT_ALIGNMENT;
}

void put_run(GByteArray *out, Run run)
{
    put_varint(out, run.segment);
    put_varint(out, run.offset / SEGMENT_ALIGNMENT);
    put_varint(out, run.length);
}

Run take_run(Reader *in)
{
    Run run = {.segment = take_varint(in)};
    run.offset = take_at_most(in, SEGMENT_BYTES_MAX / SEGMENT_ALIGNMENT) * SEGMENT_ALIGNMENT;
    run.length = take_at_most(in, SEGMENT_BYTES_MAX - run.offset);
    return run;
}

static void segment_clear(void *data)
{
    Segment *segment = data;
    close(segment->fd); /* what matters was checked by fdatasync */
    g_free(segment->path);
}

static void segment_unref(Segment *segment)
{
    g_atomic_rc_box_release_full(segment, segment_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Segment, segment_unref)

Segments *segments_new(const char *directory, bool is_cached_above)
{
    Segments *segments = g_new0(Segments, 1);
    segments->is_cached_above = is_cached_above;
    segments->directory = g_strdup(directory);
    segments->open = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)segment_unref);
    return segments;
}

void segments_free(Segments *segments)
{
    g_hash_table_unref(segments->open);
    g_free(segments->directory);
    g_free(segments);
}

static char *segment_path(const Segments *segments, uint64_t number)
{
    return g_strdup_printf("%s/%012" PRIu64, segments->directory, number);
}

GArray *segments_list(Segments *segments, GError **error)
{
    g_autoptr(GDir) directory = g_dir_open(segments->directory, 0, error);
    if (!directory)
        return NULL;
    GArray *numbers = g_array_new(false, false, sizeof(uint64_t));
    uint64_t number;
    for (const char *name; (name = g_dir_read_name(directory));)
        if (g_ascii_string_to_unsigned(name, 10, 1, UINT64_MAX, &number, NULL))
            g_array_append_val(numbers, number);
    return numbers;
}

void segments_start_at(Segments *segments, uint64_t first)
{
    WITH_MUTEX(&segments->lock);
    segments->next_number = first;
}

static gboolean is_idle(G_GNUC_UNUSED void *key, void *value, void *data)
{
    const Segment *segment = value;
    return !segment->appends && !segment->unsynced && segment != ((Segments *)data)->active;
}

/* The result is borrowed while the lock is held. */
static Segment *open_locked(Segments *segments, uint64_t number, int flags, GError **error)
{
    Segment *segment = g_hash_table_lookup(segments->open, &number);
    if (segment)
        return segment;
    if (g_hash_table_size(segments->open) >= OPEN_FILES_MAX)
        g_hash_table_foreach_remove(segments->open, is_idle, segments);
    g_autofree char *path = segment_path(segments, number);
    int fd = open(path, O_RDWR | O_CLOEXEC | flags, 0600);
    if (fd < 0) {
        error_set_errno(error, "cannot open %s", path);
        return NULL;
    }
    posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL); /* only a hint: sequential reads look further ahead */
    segment = g_atomic_rc_box_new0(Segment);
    *segment = (Segment){.number = number, .path = g_steal_pointer(&path), .fd = fd};
    g_hash_table_insert(segments->open, &segment->number, segment);
    return segment;
}

static Segment *acquire(Segments *segments, uint64_t number, GError **error)
{
    WITH_MUTEX(&segments->lock);
    Segment *segment = open_locked(segments, number, 0, error);
    return segment ? g_atomic_rc_box_acquire(segment) : NULL;
}

static Segment *allocate(Segments *segments, Run *run, GError **error)
{
    WITH_MUTEX(&segments->lock);
    if (!segments->active || segments->active_end + run_slot_bytes(*run) > SEGMENT_BYTES_MAX) {
        segments->active = open_locked(segments, segments->next_number++, O_CREAT | O_EXCL, error);
        if (!segments->active)
            return NULL;
        segments->active_end = 0;
        segments->directory_unsynced = true;
    }
    run->segment = segments->active->number;
    run->offset = segments->active_end;
    segments->active_end += run_slot_bytes(*run);
    segments->active->appends++;
    return g_atomic_rc_box_acquire(segments->active);
}

/* A second cached copy would only take memory, and fresh pages cost more than those just freed. */
static void uncache(const Segment *segment, uint64_t stretch)
{
    posix_fadvise(segment->fd, (off_t)(stretch * STRETCH_BYTES), STRETCH_BYTES, POSIX_FADV_DONTNEED);
}

/* Starts the disk on each finished stretch, so that a later sync has little to wait for. That sync is
 * also what reports a failure. */
static void start_write_back(const Segment *segment, Run run)
{
    uint64_t stretch = run.offset / STRETCH_BYTES;
    if ((run.offset + run_slot_bytes(run)) / STRETCH_BYTES == stretch)
        return;
    sync_file_range(segment->fd, (off_t)(stretch * STRETCH_BYTES), STRETCH_BYTES, SYNC_FILE_RANGE_WRITE);
    if (run.offset >= CACHED_BYTES)
        uncache(segment, stretch - CACHED_BYTES / STRETCH_BYTES);
}

static void note_read(Segment *segment, Run run)
{
    for (uint64_t at = run.offset, end = run.offset + run_slot_bytes(run), size; at < end; at += size) {
        uint64_t stretch = at / STRETCH_BYTES;
        size = MIN(end, (stretch + 1) * STRETCH_BYTES) - at;
        if (stretch < G_N_ELEMENTS(segment->bytes_read) &&
            atomic_fetch_add(&segment->bytes_read[stretch], size) + size >= STRETCH_BYTES) {
            segment->bytes_read[stretch] = 0;
            uncache(segment, stretch);
        }
    }
}

bool segments_append(Segments *segments, Slice bytes, Run *run, GError **error)
{
    *run = (Run){.length = bytes.size};
    g_autoptr(Segment) segment = allocate(segments, run, error);
    if (!segment)
        return false;
    if (!io_write_at(segment->fd, bytes, run->offset, segment->path, error)) {
        segments_punch(segments, *run, NULL);
        segments_finish_append(segments, *run);
        return false;
    }
    start_write_back(segment, *run);
    return segments_mark_unsynced(segments, run->segment, error);
}

void segments_finish_append(Segments *segments, Run run)
{
    WITH_MUTEX(&segments->lock);
    Segment *segment = g_hash_table_lookup(segments->open, &run.segment);
    segment->appends--;
}

bool segments_is_busy(Segments *segments, uint64_t number)
{
    WITH_MUTEX(&segments->lock);
    const Segment *segment = g_hash_table_lookup(segments->open, &number);
    return segment && (segment->appends || segment == segments->active);
}

bool segments_read(Segments *segments, Run run, void *buffer, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Segment) segment = acquire(segments, run.segment, &cause);
    if (segment && io_read_at(segment->fd, buffer, run.length, run.offset, segment->path, &cause)) {
        if (segments->is_cached_above)
            note_read(segment, run);
        return true;
    }
    if (cause)
        cause->code = EIO;
    return error_move(error, &cause);
}

bool segments_verify(Segments *segments, Run run, uint64_t hash, bool *holds, GError **error)
{
    *holds = false;
    g_autoptr(GError) cause = NULL;
    g_autoptr(Segment) segment = acquire(segments, run.segment, &cause);
    if (!segment)
        return error_code(cause) == ENOENT || error_move(error, &cause);
    struct stat status;
    if (fstat(segment->fd, &status) != 0)
        return error_set_errno(error, "cannot read %s", segment->path);
    if ((uint64_t)status.st_size < run.offset + run.length)
        return true;
    g_autofree uint8_t *bytes = g_malloc(run.length);
    if (!segments_read(segments, run, bytes, error))
        return false;
    *holds = hash_bytes(slice_of(bytes, run.length), 0) == hash;
    return true;
}

bool segments_mark_unsynced(Segments *segments, uint64_t number, GError **error)
{
    WITH_MUTEX(&segments->lock);
    Segment *segment = open_locked(segments, number, 0, error);
    if (segment)
        segment->unsynced = true;
    return segment != NULL;
}

static GPtrArray *take_unsynced(Segments *segments, bool *directory_too)
{
    WITH_MUTEX(&segments->lock);
    GPtrArray *unsynced = g_ptr_array_new_with_free_func((GDestroyNotify)segment_unref);
    GHashTableIter each;
    g_hash_table_iter_init(&each, segments->open);
    for (Segment *segment; g_hash_table_iter_next(&each, NULL, (void **)&segment);) {
        if (segment->unsynced)
            g_ptr_array_add(unsynced, g_atomic_rc_box_acquire(segment));
        segment->unsynced = false;
    }
    *directory_too = segments->directory_unsynced;
    segments->directory_unsynced = false;
    return unsynced;
}

bool segments_sync(Segments *segments, GError **error)
{
    bool directory_too;
    g_autoptr(GPtrArray) unsynced = take_unsynced(segments, &directory_too);
    for (size_t i = 0; i < unsynced->len; i++) {
        const Segment *segment = unsynced->pdata[i];
        if (fdatasync(segment->fd) != 0)
            return error_set_errno(error, "cannot sync %s", segment->path);
    }
    return !directory_too || io_sync_directory(segments->directory, error);
}

bool segments_punch(Segments *segments, Run run, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Segment) segment = acquire(segments, run.segment, &cause);
    if (!segment)
        return error_code(cause) == ENOENT || error_move(error, &cause);
    int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
    /* A filesystem without holes gets the space back when the whole segment is dead. */
    return fallocate(segment->fd, mode, (off_t)run.offset, (off_t)run_slot_bytes(run)) == 0 ||
           errno == EOPNOTSUPP || error_set_errno(error, "cannot free space in %s", segment->path);
}

bool segments_trim(Segments *segments, uint64_t number, uint64_t size, GError **error)
{
    g_autofree char *path = segment_path(segments, number);
    struct stat status;
    if (stat(path, &status) == 0 && ((uint64_t)status.st_size <= size || truncate(path, (off_t)size) == 0))
        return true;
    return errno == ENOENT || error_set_errno(error, "cannot trim %s", path);
}

bool segments_set_aside(Segments *segments, uint64_t number, uint64_t size, GError **error)
{
    g_autofree char *path = segment_path(segments, number);
    struct stat status;
    return stat(path, &status) != 0 || (uint64_t)status.st_size <= size || io_keep_copy(path, error);
}

static void forget(Segments *segments, uint64_t number)
{
    WITH_MUTEX(&segments->lock);
    g_hash_table_remove(segments->open, &number);
}

bool segments_remove(Segments *segments, uint64_t number, GError **error)
{
    g_autofree char *path = segment_path(segments, number);
    forget(segments, number);
    return unlink(path) == 0 || errno == ENOENT || error_set_errno(error, "cannot remove %s", path);
}
