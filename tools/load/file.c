#include "tools/load/file.h"

#include "base/error.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define BUFFER_BYTES (64 * KIB)

const char *file_name(const char *path)
{
    return strcmp(path, STANDARD_INPUT) == 0 ? "stdin" : path;
}

int file_open(const char *path, GError **error)
{
    int fd = strcmp(path, STANDARD_INPUT) == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                               : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        error_set_errno(error, "cannot read %s", file_name(path));
    return fd;
}

/* zlib passes on what is not gzip. It tells of a file that was cut short only when asked. */
static ssize_t read_unpacked(void *file, void *buffer, size_t size)
{
    int count = gzread(file, buffer, size), code = Z_OK;
    if (count > 0)
        return count;
    gzerror(file, &code);
    if (code != Z_OK && code != Z_ERRNO)
        errno = EBADMSG;
    return code == Z_OK ? 0 : -1;
}

bool file_read(Loader *loader, const Format *format, const char *path, bool *is_whole, GError **error)
{
    int fd = file_open(path, error);
    if (fd < 0)
        return false;
    gzFile file = gzdopen(fd, "r");
    gzbuffer(file, BUFFER_BYTES);
    g_auto(Input) input = input_of_reader(read_unpacked, file);
    bool is_read = format_read(&(Reading){format, &input, loader, false}, error);
    gzclose_r(file);
    *is_whole = !input.failure;
    if (is_read && input.failure)
        origin_print(loader_origin(loader, input.line), "cannot read on from here: %s",
                     input.failure == EBADMSG ? "the gzip file is cut short or damaged"
                                              : g_strerror(input.failure));
    return is_read;
}
