#include "tools/bulk/listing.h"

#include "base/io.h"
#include "base/suggest.h"
#include "base/trim.h"
#include "tools/command.h"
#include "tools/import/csv_row.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

enum { SAMPLE_ROWS = 50, ABSENT = -1 };

/* Where a file has each field. */
typedef struct {
    int at[LISTING_FIELDS_MAX];
    unsigned width;
    unsigned named; /* how many fields its header names; 0 if there is none */
    bool has_twins; /* two cells of the header name one field equally well */
} Layout;

void listing_complain(Listing *listing, uint64_t line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autoptr(GError) problem = g_error_new_valist(RFS_ERROR, EINVAL, format, arguments);
    va_end(arguments);
    g_prefix_error(&problem, "%s:%" PRIu64 ": ", listing->path, line);
    command_fail(problem);
    listing->problems++;
}

bool listing_check(const Listing *listing, GError **error)
{
    return !listing->problems || error_set(error, EINVAL, "%s has %" PRIu64 " problem%s", listing->path,
                                           listing->problems, listing->problems == 1 ? "" : "s");
}

static unsigned count_fields(const Listing *listing)
{
    unsigned count = 0;
    while (count < LISTING_FIELDS_MAX && listing->fields[count])
        count++;
    return count;
}

static char *field_name(const Listing *listing, unsigned field)
{
    return g_strndup(listing->fields[field], strcspn(listing->fields[field], " "));
}

/* Makes "Row Key" and "row_key" alike. A path or a file's name stays unlike any field's. */
static char *plain_name(const char *cell)
{
    GString *name = g_string_new(NULL);
    for (; *cell; cell++)
        if (!strchr(" _-#*:", *cell))
            g_string_append_c(name, g_ascii_tolower(*cell));
    return g_string_free(name, false);
}

/* Of two cells that could name a field, the one with the earlier of its names does. */
static Layout layout_of(const Listing *listing, const CsvRow *row)
{
    Layout layout = {.width = row->cells->len};
    g_auto(GStrv) cells = g_new0(char *, row->cells->len + 1);
    for (unsigned i = 0; i < row->cells->len; i++)
        cells[i] = plain_name(row->cells->pdata[i]);
    for (unsigned field = 0; field < count_fields(listing); field++) {
        g_auto(GStrv) names = g_strsplit(listing->fields[field], " ", -1);
        layout.at[field] = ABSENT;
        for (char **name = names; *name && layout.at[field] == ABSENT; name++) {
            for (unsigned i = 0; i < row->cells->len; i++) {
                if (strcmp(cells[i], *name) != 0)
                    continue;
                layout.has_twins |= layout.at[field] != ABSENT;
                layout.at[field] = (int)i;
            }
        }
        layout.named += layout.at[field] != ABSENT;
    }
    return layout;
}

/* One familiar word does not make a header, unless it stands alone: a family may be called "file". */
static bool is_header(const Listing *listing, const CsvRow *row, const Layout *layout)
{
    return layout->named >= 2 || (layout->named == 1 && row->filled == 1 && listing->required == 1);
}

static bool is_blank_or_comment(const Listing *listing, const CsvRow *row)
{
    const char *first = row->cells->len ? row->cells->pdata[0] : "";
    return !row->filled || (row->filled == 1 && g_str_has_prefix(first, "```")) ||
           (*first == '#' && (first[1] == ' ' || !first[1] || row->filled < MAX(listing->required, 2)));
}

/* How the first rows look with one separator. */
typedef struct {
    char separator;
    size_t header; /* its offset */
    unsigned named;
    unsigned fitting; /* rows with enough cells, and more than one */
} Sample;

static Sample take_sample(const Listing *listing, Input *input, char separator)
{
    Sample sample = {.separator = separator};
    for (size_t offset = 0, rows = 0; rows < SAMPLE_ROWS && !sample.named; rows++) {
        g_auto(CsvRow) row = csv_row_read(input, offset, separator);
        if (row.end == offset || row.fault == CSV_ROW_BAD_QUOTE || row.fault == CSV_ROW_TOO_LARGE)
            break;
        Layout layout = layout_of(listing, &row);
        if (!row.fault && is_header(listing, &row, &layout)) {
            sample.header = offset;
            sample.named = layout.named;
        }
        sample.fitting += row.cells->len >= MAX(listing->required, 2) && !is_blank_or_comment(listing, &row);
        offset = row.end;
    }
    return sample;
}

static Sample find_separator(const Listing *listing, Input *input)
{
    Sample best = take_sample(listing, input, '\t');
    for (const char *separator = ",;|"; *separator; separator++) {
        Sample other = take_sample(listing, input, *separator);
        if (other.named != best.named ? other.named > best.named : other.fitting > best.fitting)
            best = other;
    }
    return best;
}

static bool check_header(const Listing *listing, const CsvRow *row, const Layout *layout, GError **error)
{
    if (layout->has_twins)
        return error_set(error, EINVAL, "the header names a column twice");
    for (unsigned field = 0; field < count_fields(listing); field++) {
        g_autofree char *name = field_name(listing, field);
        for (unsigned i = 0; layout->at[field] == ABSENT && i < row->cells->len; i++)
            if (suggest_nearest(row->cells->pdata[i], (const char *const[]){name, NULL}))
                return error_set(error, EINVAL, "unknown column \"%s\"; did you mean \"%s\"?",
                                 (const char *)row->cells->pdata[i], name);
        if (layout->at[field] == ABSENT && field < listing->required)
            return error_set(error, EINVAL, "the header has no column \"%s\"", name);
    }
    return true;
}

static bool pick_cells(const Listing *listing, const CsvRow *row, const Layout *layout, const char **cells,
                       GError **error)
{
    for (unsigned i = layout->width; i < row->cells->len; i++)
        if (*(const char *)row->cells->pdata[i])
            return error_set(
                error, EINVAL,
                "this row has more than %u cells; put quotes around a cell that holds the separator%s",
                layout->width, layout->named ? "" : ", or add a header");
    for (unsigned field = 0; field < count_fields(listing); field++) {
        int at = layout->at[field];
        cells[field] = at != ABSENT && (unsigned)at < row->cells->len ? row->cells->pdata[at] : "";
        if (*cells[field] || field >= listing->required)
            continue;
        g_autofree char *name = field_name(listing, field);
        return error_set(error, EINVAL, "this row has no %s%s", name,
                         row->cells->len == 1 ? "; separate its cells with tabs or commas, or remove it"
                                              : "");
    }
    return true;
}

static const char *describe(CsvFault fault)
{
    return fault == CSV_ROW_NOT_UTF8    ? "this is not UTF-8; save the file as UTF-8"
           : fault == CSV_ROW_BAD_QUOTE ? "a quoted cell does not end where it should"
                                        : "this row is too long";
}

typedef struct {
    Listing *listing;
    ListingRow on_row;
    void *data;
    Layout layout;
    bool is_above_header;
    uint64_t rows;
} Reading;

/* Returns whether the rows below can be understood. */
static bool read_row(Reading *reading, const CsvRow *row, uint64_t line)
{
    Listing *listing = reading->listing;
    g_autoptr(GError) problem = NULL;
    if (row->fault) {
        listing_complain(listing, line, "%s", describe(row->fault));
        return false;
    }
    Layout layout = layout_of(listing, row);
    const char *cells[LISTING_FIELDS_MAX];
    bool is_new_header = is_header(listing, row, &layout); /* files that were joined have one each */
    if (is_new_header) {
        check_header(listing, row, &layout, &problem);
        reading->layout = layout;
    } else if (is_blank_or_comment(listing, row)) {
        return true;
    } else if (reading->is_above_header) {
        if (row->filled >= MAX(listing->required, 2))
            error_set(&problem, EINVAL, "this row is above the header; move it below, or remove it");
    } else if (++reading->rows > LISTING_ROWS_MAX) {
        listing_complain(listing, line, "there may be at most %d rows", LISTING_ROWS_MAX);
        return false;
    } else if (pick_cells(listing, row, &reading->layout, cells, &problem)) {
        reading->on_row(reading->data, cells, line, &problem);
    }
    if (problem)
        listing_complain(listing, line, "%s", problem->message);
    return !problem || !is_new_header;
}

bool listing_read(Listing *listing, ListingRow on_row, void *data, GError **error)
{
    g_auto(Fd) fd =
        strcmp(listing->path, "-") == 0 ? dup(STDIN_FILENO) : open(listing->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set_errno(error, "cannot read %s", listing->path);
    g_auto(Input) input = input_of_file(fd);
    input_fill(&input, strlen("\ufeff"));
    input_skip(&input, input.ahead.size - trim_byte_order_mark(input.ahead).size);
    Sample sample = find_separator(listing, &input);
    Reading reading = {listing, on_row, data, {.at = {0, 1, 2, 3}, .width = count_fields(listing)}, false, 0};
    for (size_t offset = 0;;) {
        g_auto(CsvRow) row = csv_row_read(&input, 0, sample.separator);
        reading.is_above_header = offset < sample.header;
        if (!row.end || !read_row(&reading, &row, input.line))
            break;
        input_skip(&input, row.end);
        offset += row.end;
    }
    if (input.failure)
        return error_set(error, input.failure, "cannot read %s: %s", listing->path,
                         g_strerror(input.failure));
    return reading.rows || listing->problems || error_set(error, EINVAL, "%s lists nothing", listing->path);
}
