#include "tools/load/follow.h"

#include "base/error.h"
#include "base/io.h"
#include "tools/load/file.h"
#include "tools/load/stop.h"

#include <poll.h>
#include <string.h>
#include <sys/stat.h>

enum { POLL_MS = 100, FLUSH_INTERVAL = G_USEC_PER_SEC, TAIL_BYTES = 256 };

/* One of the files that have the log's name in turn. */
typedef struct {
    Loader *loader;
    const char *path;
    int fd;
    struct stat status;
    uint64_t offset;
    uint8_t tail[TAIL_BYTES]; /* the last bytes that were read */
    size_t tail_size;
    bool is_unflushed;
    gint64 flushed_at;
    GError *failure; /* of a flush */
} Log;

static bool flush_if_due(Log *log)
{
    if (!log->is_unflushed || g_get_monotonic_time() - log->flushed_at < FLUSH_INTERVAL)
        return true;
    log->is_unflushed = false;
    bool is_flushed = loader_flush(log->loader, &log->failure);
    log->flushed_at = g_get_monotonic_time();
    return is_flushed;
}

/* By now it may have grown past its old size again, so its bytes must tell. */
static bool was_truncated(const Log *log)
{
    uint8_t now[TAIL_BYTES];
    ssize_t count = pread(log->fd, now, log->tail_size, (off_t)(log->offset - log->tail_size));
    return count >= 0 && slice_compare(slice_of(now, count), slice_of(log->tail, log->tail_size)) != 0;
}

/* A server goes on writing to the old file until it is told, so only bytes in the new one prove that it is
 * over. */
static bool was_replaced(const Log *log)
{
    struct stat now;
    return strcmp(log->path, STANDARD_INPUT) != 0 && stat(log->path, &now) == 0 && now.st_size > 0 &&
           (now.st_ino != log->status.st_ino || now.st_dev != log->status.st_dev);
}

/* Each of these two returns as read(), with EAGAIN after waiting a moment in vain. */
static ssize_t read_file(Log *log, void *buffer, size_t size)
{
    bool is_over = was_replaced(log), is_stopping = stop_is_wanted();
    ssize_t count = pread(log->fd, buffer, size, (off_t)log->offset);
    if (was_truncated(log))
        return 0;
    if (count > 0) {
        log->offset += count;
        log->tail_size = MIN((size_t)count, TAIL_BYTES);
        memcpy(log->tail, (const uint8_t *)buffer + count - log->tail_size, log->tail_size);
    }
    if (count != 0 || is_over)
        return count;
    stop_await(POLL_MS / 1000.0);
    errno = is_stopping ? ECANCELED : EAGAIN;
    return -1;
}

static ssize_t read_pipe(Log *log, void *buffer, size_t size)
{
    if (!stop_is_wanted() && poll(&(struct pollfd){log->fd, POLLIN, 0}, 1, POLL_MS) > 0)
        return read(log->fd, buffer, size);
    errno = stop_is_wanted() ? ECANCELED : EAGAIN;
    return -1;
}

/* The end of a wait is a failed read, so that half a line is not taken for a record. */
static ssize_t read_log(void *data, void *buffer, size_t size)
{
    Log *log = data;
    while (flush_if_due(log)) {
        ssize_t count = (S_ISREG(log->status.st_mode) ? read_file : read_pipe)(log, buffer, size);
        log->is_unflushed |= count > 0;
        if (count >= 0 || errno != EAGAIN)
            return count;
    }
    errno = ECANCELED;
    return -1;
}

bool follow_file(Loader *loader, const Format *format, const char *path, GError **error)
{
    for (;;) {
        g_auto(Fd) fd = file_open(path, error);
        Log log = {.loader = loader, .path = path, .fd = fd, .is_unflushed = true};
        if (fd < 0 ||
            (fstat(fd, &log.status) != 0 && !error_set_errno(error, "cannot read %s", file_name(path))))
            return false;
        loader_start_file(loader, file_name(path));
        g_auto(Input) input = input_of_reader(read_log, &log);
        g_autoptr(GError) cause = NULL;
        bool is_read = format_read(&(Reading){format, &input, loader, true}, &cause);
        if (log.failure || !is_read)
            return error_move(error, log.failure ? &log.failure : &cause);
        if (input.failure && input.failure != ECANCELED)
            return error_set(error, input.failure, "cannot read %s: %s", file_name(path),
                             g_strerror(input.failure));
        if (input.failure && input.ahead.size)
            origin_print(loader_origin(loader, input.line),
                         "stopped in a record; nothing from here on was loaded");
        if (input.failure || !S_ISREG(log.status.st_mode))
            return true;
    }
}
