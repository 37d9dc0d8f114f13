/* The lines of all rows in the order of their bytes, as `LC_ALL=C sort` gives them. */
#include "tools/jobs/builtin.h"

#include "base/sorter.h"

#include <string.h>

#define LINE_BYTES_MAX (64 * MIB)

typedef struct {
    InputFile *file;
    Stream *stream; /* NULL for a part, whose first line may well look like gzip */
    GByteArray *block;
    size_t start; /* of what is left of it */
    Slice line;   /* without its end; it has no data after the last */
} Lines;

static Lines lines_of(InputFile *file, bool unpacks)
{
    return (Lines){
        .file = file, .stream = unpacks ? stream_new(input_source(file)) : NULL, .block = g_byte_array_new()};
}

static void lines_clear(void *data)
{
    Lines *lines = data;
    g_clear_pointer(&lines->stream, stream_free);
    g_byte_array_unref(lines->block);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lines, lines_clear)

static ssize_t read_more(Lines *lines, GError **error)
{
    GByteArray *block = g_byte_array_remove_range(lines->block, 0, lines->start);
    size_t kept = block->len;
    lines->start = 0;
    if (kept > LINE_BYTES_MAX) {
        error_set(error, EBADMSG, "a line is longer than %d MiB", (int)(LINE_BYTES_MAX / MIB));
        return -1;
    }
    g_byte_array_set_size(block, kept + MIB);
    ssize_t count = lines->stream ? stream_read(lines->stream, block->data + kept, MIB, error)
                                  : input_read_on(lines->file, block->data + kept, MIB, error);
    g_byte_array_set_size(block, kept + MAX(count, 0));
    return count;
}

static bool lines_next(Lines *lines, GError **error)
{
    GByteArray *block = lines->block;
    for (size_t searched = 0;;) {
        size_t left = block->len - lines->start;
        const uint8_t *end =
            left > searched ? memchr(block->data + lines->start + searched, '\n', left - searched) : NULL;
        if (end) {
            lines->line = (Slice){block->data + lines->start, end - (block->data + lines->start)};
            lines->start += lines->line.size + 1;
            return true;
        }
        searched = left;
        ssize_t count = read_more(lines, error);
        if (count < 0)
            return step_blame(lines->file, error);
        if (!count) {
            lines->line = (Slice){left ? block->data : NULL, left};
            lines->start = left;
            return true;
        }
    }
}

static void put_line(Slice line, FILE *out)
{
    fwrite_unlocked(line.data, 1, line.size, out);
    putc_unlocked('\n', out);
}

static bool sort_rows(const Step *step, FILE *out, G_GNUC_UNUSED void *data, GError **error)
{
    g_autoptr(Sorter) sorter = sorter_new(step->memory);
    for (size_t i = 0; i < step->files->len; i++) {
        g_auto(Lines) lines = lines_of(step->files->pdata[i], true);
        do
            if (!lines_next(&lines, error) ||
                (lines.line.data && !sorter_add(sorter, lines.line, slice_of("", 0), error)))
                return false;
        while (lines.line.data);
    }
    for (Slice line, nothing; sorter_next(sorter, &line, &nothing, error); put_line(line, out))
        if (!line.data || ferror_unlocked(out))
            return true;
    return false;
}

/* The parts are kept in the order of their next lines. They are few, so that takes a short search. */
static void settle_first(Lines **order, size_t count)
{
    Lines *moving = order[0];
    size_t low = 1, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (slice_compare(order[middle]->line, moving->line) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = 1; i < low; i++)
        order[i - 1] = order[i];
    order[low - 1] = moving;
}

static bool merge_parts(const Step *step, FILE *out, G_GNUC_UNUSED void *data, GError **error)
{
    size_t count = step->files->len, first = count;
    g_autoptr(GArray) parts = g_array_sized_new(false, false, sizeof(Lines), count);
    g_array_set_clear_func(parts, lines_clear);
    g_autofree Lines **order = g_new(Lines *, count);
    for (size_t i = 0; i < count; i++) {
        Lines added = lines_of(step->files->pdata[i], false);
        Lines *part = &g_array_index(g_array_append_val(parts, added), Lines, i);
        if (!lines_next(part, error))
            return false;
        if (part->line.data) {
            order[--first] = part;
            settle_first(order + first, count - first);
        }
    }
    while (first < count && !ferror_unlocked(out)) {
        put_line(order[first]->line, out);
        if (!lines_next(order[first], error))
            return false;
        if (order[first]->line.data)
            settle_first(order + first, count - first);
        else
            first++;
    }
    return true;
}

bool builtin_sort(const Step *step, GError **error)
{
    return step_write(step, step->is_reduce ? merge_parts : sort_rows, NULL, error);
}
