#include "tools/load/header.h"

#include "base/trim.h"
#include "tools/load/delimited_row.h"
#include "tools/load/loader.h"

#include <string.h>

#define SEPARATORS "\t,;|"

enum { ROWS_MAX = 100 }; /* the header is among the first so many rows that are not empty */

typedef struct {
    uint64_t lines_above;
    size_t count, width, filled;
    bool has_wanted;
} Shape;

static bool has_cell(const DelimitedRow *row, const char *name)
{
    for (size_t i = 0; i < row->width; i++) {
        Slice cell = trim_spaces(row->cells[i]);
        g_autofree char *text = g_strndup((const char *)cell.data, MIN(cell.size, KIB));
        if (field_names_match(text, name))
            return true;
    }
    return false;
}

/* Of the rows that are not empty. */
static GArray *measure_rows(Slice sample, char separator, const char *const *wanted)
{
    GArray *shapes = g_array_new(false, false, sizeof(Shape));
    Input input = input_of_bytes(sample, 0);
    g_auto(DelimitedRow) row = {0};
    for (; shapes->len < ROWS_MAX && delimited_row_read(&row, &input, 0, separator);
         line_skip(&input, &row.last, row.lines)) {
        Shape shape = {input.line, row.count, row.width, 0, *wanted != NULL};
        for (size_t i = 0; i < row.width; i++)
            shape.filled += row.cells[i].size > 0;
        for (const char *const *name = wanted; *name && shape.has_wanted; name++)
            shape.has_wanted = has_cell(&row, *name);
        if (shape.filled || row.fault)
            g_array_append_val(shapes, shape);
    }
    return shapes;
}

/* The number of cells that most rows have, unless they have one and some have more, as below a long preamble.
 */
static size_t usual_count(const GArray *shapes, size_t *votes)
{
    const Shape *all = (const Shape *)shapes->data;
    size_t usual = 1;
    *votes = 0;
    for (size_t i = 0; i < shapes->len; i++) {
        size_t equals = 0;
        for (size_t j = 0; j < shapes->len; j++)
            equals += all[j].count == all[i].count;
        bool goes_on = all[i].count == all[shapes->len - 1].count || 2 * equals >= shapes->len;
        if (all[i].count > 1 && equals > *votes && (equals > 1 || goes_on)) {
            usual = all[i].count;
            *votes = equals;
        }
    }
    return usual;
}

typedef struct {
    HeaderPlace place;
    bool has_wanted;
    size_t votes; /* the rows that have as many cells as is usual */
    size_t filled;
} Candidate;

/* A title has fewer cells than the rows below, and a header no fewer. */
static Candidate find_with(Slice sample, char separator, const char *const *wanted)
{
    g_autoptr(GArray) shapes = measure_rows(sample, separator, wanted);
    const Shape *all = (const Shape *)shapes->data;
    Candidate found = {.place.separator = separator};
    size_t usual = usual_count(shapes, &found.votes), fullest = 0, index = shapes->len;
    for (size_t i = 0; i < shapes->len; i++)
        if (all[i].count <= usual)
            fullest = MAX(fullest, all[i].filled);
    for (size_t i = 0; i < shapes->len && !found.has_wanted; i++) {
        /* R and pandas leave the first column without a name. */
        bool lacks_first =
            all[i].filled + 1 == fullest && all[i].width == fullest && all[i].count == usual && fullest > 1;
        bool is_full = all[i].filled >= fullest || lacks_first;
        found.has_wanted = all[i].has_wanted && (is_full || 2 * all[i].filled > fullest);
        if (found.has_wanted || (is_full && index == shapes->len))
            index = i;
    }
    if (index < shapes->len) {
        found.place = (HeaderPlace){separator, all[index].lines_above, index > 0};
        found.filled = all[index].filled;
    }
    return found;
}

static bool is_better(const Candidate *a, const Candidate *b)
{
    if (a->has_wanted != b->has_wanted)
        return a->has_wanted;
    if ((a->filled > 1) != (b->filled > 1))
        return a->filled > 1;
    if (a->place.lines_above != b->place.lines_above && a->votes != b->votes)
        return a->votes > b->votes;
    return a->filled > b->filled;
}

HeaderPlace header_find(Slice sample, char separator, const char *const *wanted)
{
    Candidate best = find_with(sample, separator ? separator : ',', wanted);
    for (const char *other = SEPARATORS; !separator && *other; other++) {
        Candidate candidate = find_with(sample, *other, wanted);
        if (is_better(&candidate, &best))
            best = candidate;
    }
    return best.place;
}

char header_find_separator(Slice sample, size_t count)
{
    char best = ',';
    size_t most = 0;
    for (const char *separator = SEPARATORS; *separator; separator++) {
        g_autoptr(GArray) shapes = measure_rows(sample, *separator, (const char *const[]){NULL});
        size_t fitting = 0;
        for (size_t i = 0; i < shapes->len; i++)
            fitting += g_array_index(shapes, Shape, i).count == count;
        if (fitting > most) {
            best = *separator;
            most = fitting;
        }
    }
    return best;
}
