#include "tools/load/line.h"

#include "base/trim.h"

#include <string.h>

/* A file that has only one kind of break must not be searched to its end for the other. */
enum { STEP_BYTES = 512 };

bool line_find(Input *input, size_t offset, Line *line)
{
    size_t at = offset;
    while (at <= ROW_BYTES_MAX && input_at(input, at) != INPUT_END) {
        const uint8_t *start = input->ahead.data + at;
        size_t size = MIN(input->ahead.size - at, STEP_BYTES);
        const uint8_t *feed = memchr(start, '\n', size);
        const uint8_t *carriage = memchr(start, '\r', feed ? (size_t)(feed - start) : size);
        if (feed || carriage) {
            at += (carriage ? carriage : feed) - start;
            *line = (Line){at, at + 1 + (carriage && input_at(input, at + 1) == '\n'), false};
            return true;
        }
        at += size;
    }
    *line = (Line){at, at, at > ROW_BYTES_MAX};
    return line->is_too_long || (at > offset && !input->failure);
}

void line_skip(Input *input, const Line *line, uint64_t count)
{
    for (Line rest = *line;;) {
        input->ahead = slice_of(input->ahead.data + rest.next, input->ahead.size - rest.next);
        if (!rest.is_too_long || !line_find(input, 0, &rest))
            break;
    }
    input->line += count;
}

void line_skip_mark(Input *input)
{
    if (input_at(input, 0) == (uint8_t) "\ufeff"[0] && input_fill(input, strlen("\ufeff")))
        input->ahead = trim_byte_order_mark(input->ahead);
}

bool text_is_utf8(Slice text)
{
    uint64_t bits = 0, word;
    size_t at = 0;
    for (; at + sizeof word <= text.size; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        bits |= word;
    }
    for (; at < text.size; at++)
        bits |= text.data[at];
    if (bits & UINT64_C(0x8080808080808080))
        return g_utf8_validate_len((const char *)text.data, text.size, NULL);
    return !memchr(text.data, 0, text.size);
}
