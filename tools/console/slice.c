#include "tools/console/slice.h"

#include "base/bytes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define WHITE_QUANTILE 0.998 /* a few bright voxels would else darken all the rest */

static int compare_values(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void find_window(const double *values, size_t count, double *black, double *white)
{
    g_autofree double *sorted = g_new0(double, count);
    size_t finite = 0;
    for (size_t i = 0; i < count; i++)
        if (isfinite(values[i]))
            sorted[finite++] = values[i];
    qsort(sorted, finite, sizeof *sorted, compare_values);
    size_t last = MAX(finite, 1) - 1;
    *black = sorted[0];
    *white = sorted[(size_t)((double)last * WHITE_QUANTILE)];
    if (*white == *black) /* a sparse mask */
        *white = sorted[last];
}

static void put_chunk(GByteArray *png, const char *type, Slice content)
{
    put_be32(png, content.size);
    size_t start = png->len;
    put_raw(png, slice_of(type, strlen(type)));
    put_raw(png, content);
    put_be32(png, crc32(0, png->data + start, png->len - start));
}

/* Each of `lines` starts with its filter's number. */
static GByteArray *encode_png(const uint8_t *lines, size_t width, size_t height)
{
    uLongf size = compressBound((width + 1) * height);
    g_autofree uint8_t *packed = g_malloc(size);
    if (compress(packed, &size, lines, (width + 1) * height) != Z_OK)
        g_error("there is no memory to compress a picture");
    g_autoptr(GByteArray) header = g_byte_array_new();
    put_be32(header, width);
    put_be32(header, height);
    put_raw(header, slice_of("\x08\0\0\0\0", 5)); /* 8 bits of grey, not interlaced */
    GByteArray *png = g_byte_array_new();
    put_raw(png, slice_of("\x89PNG\r\n\x1a\n", 8));
    put_chunk(png, "IHDR", slice_of_array(header));
    put_chunk(png, "IDAT", slice_of(packed, size));
    put_chunk(png, "IEND", slice_of("", 0));
    return png;
}

GByteArray *slice_draw(Image *image, GError **error)
{
    const ImageShape *shape = image_shape(image);
    size_t width = shape->sizes[0], height = shape->sizes[1], count = width * height;
    if (count > SLICE_VOXELS_MAX) {
        error_set(error, EFBIG, "a slice of %zu × %zu voxels is too large to show", width, height);
        return NULL;
    }
    g_autofree double *values = g_new0(double, count);
    for (uint64_t z = 0; z <= shape->sizes[2] / 2; z++)
        if (!image_read(image, values, count, error))
            return NULL;
    double black, white;
    find_window(values, count, &black, &white);
    g_autofree uint8_t *lines = g_malloc0((width + 1) * height);
    for (size_t i = 0; i < count; i++) {
        size_t x = shape->to_world[0][0] < 0 ? width - 1 - i % width : i % width;
        size_t y = shape->to_world[1][1] < 0 ? i / width : height - 1 - i / width;
        double shade = (values[i] - black) / (white - black);
        lines[y * (width + 1) + 1 + x] = shade > 0 ? (uint8_t)lround(255 * fmin(shade, 1)) : 0;
    }
    return encode_png(lines, width, height);
}
