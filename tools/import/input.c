#include "tools/import/input.h"

#include "base/limits.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define READ_BYTES (256 * KIB)

Input input_of_file(int fd)
{
    return (Input){.line = 1, .fd = fd};
}

Input input_of_reader(InputRead read, void *source)
{
    return (Input){.line = 1, .read = read, .source = source};
}

Input input_of_bytes(Slice bytes, uint64_t line)
{
    return (Input){.ahead = bytes, .line = line, .fd = -1};
}

void input_clear(Input *input)
{
    g_clear_pointer(&input->window, g_free);
}

/* Leaves room behind the bytes ahead for one read at least. */
static void make_room(Input *input)
{
    size_t size = input->ahead.size;
    size_t start = input->window ? (size_t)(input->ahead.data - input->window) : 0;
    if (start + size + READ_BYTES <= input->capacity)
        return;
    if (start > 0)
        memmove(input->window, input->ahead.data, size);
    input->capacity = MAX(input->capacity, 2 * (size + READ_BYTES));
    input->window = g_realloc(input->window, input->capacity);
    input->ahead.data = input->window;
}

bool input_fill(Input *input, size_t size)
{
    while (input->ahead.size < size && input->fd >= 0) {
        make_room(input);
        uint8_t *room = (uint8_t *)input->ahead.data + input->ahead.size;
        ssize_t count =
            input->read ? input->read(input->source, room, READ_BYTES) : read(input->fd, room, READ_BYTES);
        if (count > 0) {
            input->ahead.size += count;
        } else if (count == 0 || errno != EINTR) {
            input->failure = count < 0 ? errno : 0;
            input->fd = -1;
        }
    }
    return input->ahead.size >= size;
}

void input_skip(Input *input, size_t size)
{
    if (size == 0)
        return;
    int next = input_at(input, size);
    const uint8_t *bytes = input->ahead.data;
    for (size_t i = 0; i < size; i++)
        input->line += bytes[i] == '\n' || (bytes[i] == '\r' && (i + 1 < size ? bytes[i + 1] : next) != '\n');
    input->ahead = slice_of(bytes + size, input->ahead.size - size);
}

size_t input_line_end(Input *input, size_t offset, size_t most)
{
    for (int byte; offset <= most && (byte = input_at(input, offset)) != INPUT_END;) {
        offset++;
        if (byte == '\n' || (byte == '\r' && input_at(input, offset) != '\n'))
            break;
    }
    return offset;
}

void input_skip_line(Input *input)
{
    for (uint64_t line = input->line; input->line == line && input_at(input, 0) != INPUT_END;)
        input_skip(input, input_line_end(input, 0, READ_BYTES));
}
