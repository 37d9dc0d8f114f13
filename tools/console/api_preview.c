/* What a row holds: the start of a text, or a slice of an image. */
#include "base/limits.h"
#include "tools/console/routes.h"
#include "tools/console/row_file.h"
#include "tools/console/slice.h"

#include <string.h>
#include <sys/stat.h>

#define TEXT_BYTES_SHOWN (64 * KIB)

typedef struct {
    const RowFile *file;
    uint64_t offset;
    gint64 deadline;
} Reading;

static ssize_t read_on(void *data, void *buffer, size_t size, GError **error)
{
    Reading *reading = data;
    if (g_get_monotonic_time() > reading->deadline) {
        error_set(error, ETIMEDOUT, "the image takes more than %d s to read", QUERY_SECONDS);
        return -1;
    }
    ssize_t count = row_file_read(reading->file, reading->offset, buffer, size, error);
    reading->offset += MAX(count, 0);
    return count;
}

static ByteSource source_of(const RowFile *file, Reading *reading)
{
    *reading = (Reading){file, 0, g_get_monotonic_time() + QUERY_SECONDS * G_TIME_SPAN_SECOND};
    return (ByteSource){read_on, reading};
}

static bool is_named_as_image(const char *path)
{
    return g_regex_match_simple("\\.nii(\\.gz)?$", path, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static json_t *preview_image(const RowFile *file, GError **error)
{
    Reading reading;
    g_autoptr(Image) image = image_open(source_of(file, &reading), error);
    if (!image)
        return NULL;
    const ImageShape *shape = image_shape(image);
    json_t *sizes = json_array(), *spacing = json_array();
    for (int axis = 0; axis < 3; axis++) {
        json_t *step = json_real(shape->spacing[axis]); /* NULL unless it is finite */
        json_array_append_new(spacing, step ? step : json_real(1));
    }
    for (int axis = 0; axis < IMAGE_RANK_MAX; axis++)
        if (axis < 3 || shape->sizes[axis] > 1)
            json_array_append_new(sizes, json_integer((json_int_t)shape->sizes[axis]));
    return json_pack("{s:s, s:o, s:o}", "kind", "image", "sizes", sizes, "spacing", spacing);
}

/* A gzipped text, such as a log or BIDS's .tsv.gz, is shown unpacked. */
static json_t *preview_text(const RowFile *file, GError **error)
{
    Reading reading;
    g_autoptr(Stream) stream = stream_new(source_of(file, &reading));
    g_autofree char *text = g_malloc0(TEXT_BYTES_SHOWN + 2);
    ssize_t count = stream_read(stream, text, TEXT_BYTES_SHOWN + 1, error);
    if (count < 0)
        return NULL;
    if (memchr(text, '\0', count))
        return json_pack("{s:s, s:s}", "kind", "none", "cause", "it is neither text nor a NIfTI image");
    text[TEXT_BYTES_SHOWN] = '\0';
    return json_pack("{s:s, s:o, s:b}", "kind", "text", "text", json_text(text), "is_whole",
                     count <= (ssize_t)TEXT_BYTES_SHOWN);
}

bool api_preview(Request *request, GError **error)
{
    g_autoptr(RowFile) file = row_file_locate(request, error);
    if (!file)
        return false;
    g_autoptr(GError) cause = NULL;
    json_t *preview = NULL;
    if (!S_ISREG(file->mode))
        error_set(&cause, EBADMSG, "it is no regular file");
    else if (is_named_as_image(request_text(request, "path")))
        preview = preview_image(file, &cause);
    else
        preview = preview_text(file, &cause);
    if (error_code(cause) == EBADMSG)
        preview = json_pack("{s:s, s:o}", "kind", "none", "cause", json_text(cause->message));
    if (!preview)
        return error_move(error, &cause);
    json_object_update_new(preview, row_describe(file->path, file->mode, file->size, file->mtime));
    return reply_json(request, preview);
}

bool api_slice(Request *request, GError **error)
{
    g_autoptr(RowFile) file = row_file_open(request, error);
    g_autoptr(Pass) pass = file ? gate_enter(&request->console->queries, error) : NULL;
    Reading reading;
    g_autoptr(Image) image = pass ? image_open(source_of(file, &reading), error) : NULL;
    g_autoptr(GByteArray) png = image ? slice_draw(image, error) : NULL;
    return png && reply_bytes(request, "image/png", slice_of_array(png));
}
