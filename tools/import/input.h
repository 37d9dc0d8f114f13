/* A window that slides over a file, so that a reader can look ahead without holding the whole file.
 * It never seeks, so a pipe will do. One thread uses an Input at a time. */
#pragma once

#include "base/bytes.h"

#include <sys/types.h>

#define INPUT_END (-1)

/* As read(). */
typedef ssize_t (*InputRead)(void *source, void *buffer, size_t size);

typedef struct {
    Slice ahead;   /* read but not yet skipped; any call below may move it */
    uint64_t line; /* of the first byte ahead, from 1 */
    int failure;   /* the errno of a failed read, which looks like the end of the file; else 0 */
    int fd;        /* -1 once there is no more to read */
    uint8_t *window;
    size_t capacity;
    InputRead read; /* if not NULL, it takes the place of `fd`, which is then 0 */
    void *source;
} Input;

/* Each borrows its source. */
Input input_of_file(int fd);
Input input_of_reader(InputRead read, void *source);
Input input_of_bytes(Slice bytes, uint64_t line);

void input_clear(Input *input);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Input, input_clear)

/* Reads until `size` bytes are ahead. False if the file ends first. */
bool input_fill(Input *input, size_t size);

/* The byte `offset` ahead, or INPUT_END. */
static inline int input_at(Input *input, size_t offset)
{
    return offset < input->ahead.size || input_fill(input, offset + 1) ? input->ahead.data[offset]
                                                                       : INPUT_END;
}

/* `size` bytes must be ahead. */
void input_skip(Input *input, size_t size);

/* The offset past the LF, CRLF or CR that ends the line at `offset`, or that of the end of the file.
 * It gives up at an offset past `most`. */
size_t input_line_end(Input *input, size_t offset, size_t most);

/* Skips the rest of the line, however long it is. */
void input_skip_line(Input *input);
