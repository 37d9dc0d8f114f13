#include "tools/jobs/image.h"

#include "base/limits.h"

#include <isa-l/igzip_lib.h>
#include <nifti2_io.h>

enum { EXTENSION_FLAG_BYTES = 4, VOXELS_PER_STEP = 16384 };

/* Headers hold floats, which tools round differently. */
#define WORLD_TOLERANCE 1e-3

G_DEFINE_AUTOPTR_CLEANUP_FUNC(nifti_image, nifti_image_free)

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type */
#define DEFINE_WIDEN(type)                                                                                   \
    static void widen_##type(const void *restrict stored, double *restrict values, size_t count)             \
    {                                                                                                        \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++) values[i] = ((const type *)stored)[i];        \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format off */
DEFINE_WIDEN(uint8_t) DEFINE_WIDEN(uint16_t) DEFINE_WIDEN(uint32_t) DEFINE_WIDEN(uint64_t) DEFINE_WIDEN(float)
DEFINE_WIDEN(int8_t) DEFINE_WIDEN(int16_t) DEFINE_WIDEN(int32_t) DEFINE_WIDEN(int64_t) DEFINE_WIDEN(double)

typedef struct {
    int code;
    unsigned bytes;
    void (*widen)(const void *stored, double *values, size_t count);
} VoxelType;
/* clang-format on */

static const VoxelType voxel_types[] = {
    {DT_UINT8, 1, widen_uint8_t},   {DT_INT8, 1, widen_int8_t},     {DT_UINT16, 2, widen_uint16_t},
    {DT_INT16, 2, widen_int16_t},   {DT_UINT32, 4, widen_uint32_t}, {DT_INT32, 4, widen_int32_t},
    {DT_UINT64, 8, widen_uint64_t}, {DT_INT64, 8, widen_int64_t},   {DT_FLOAT32, 4, widen_float},
    {DT_FLOAT64, 8, widen_double},
};

struct Image {
    Stream *stream;
    ImageShape shape;
    const VoxelType *type;
    bool is_swapped;
    double slope, intercept;
    uint64_t voxels_read;
    uint64_t stored[VOXELS_PER_STEP];
};

/* The first four bytes hold it, in the file's byte order. 0 if they do not. */
static size_t header_size(const uint8_t *header, bool *is_swapped)
{
    uint32_t size;
    memcpy(&size, header, sizeof size);
    if ((*is_swapped = size > IMAGE_HEADER_BYTES))
        size = GUINT32_SWAP_LE_BE(size);
    return size == sizeof(nifti_1_header) || size == sizeof(nifti_2_header) ? size : 0;
}

/* NULL unless it is the header of an image in one file. */
static nifti_image *parse_header(const uint8_t *header)
{
    bool is_swapped;
    size_t size = header_size(header, &is_swapped);
    union {
        nifti_1_header one;
        nifti_2_header two;
    } fields;
    memcpy(&fields, header, sizeof fields);
    if (size == sizeof fields.one && memcmp(fields.one.magic, "n+1", 4) == 0)
        return nifti_convert_n1hdr2nim(fields.one, NULL);
    if (size != sizeof fields.two || memcmp(fields.two.magic, "n+2", 4) != 0)
        return NULL;
    /* For this version the library indexes by the rank without checking it. */
    uint64_t rank = is_swapped ? GUINT64_SWAP_LE_BE(fields.two.dim[0]) : (uint64_t)fields.two.dim[0];
    return rank <= IMAGE_RANK_MAX ? nifti_convert_n2hdr2nim(fields.two, NULL) : NULL;
}

static bool read_header(Image *image, size_t *size, GError **error)
{
    uint8_t *header = image->shape.header;
    ssize_t count = stream_read(image->stream, header, sizeof(uint32_t), error);
    if (count <= 0)
        return count == 0 && error_set(error, EBADMSG, "it is empty");
    if (!(*size = header_size(header, &image->is_swapped)))
        return error_set(error, EBADMSG, "it is no NIfTI image");
    size_t rest = *size - count;
    count = stream_read(image->stream, header + count, rest, error);
    return count >= 0 &&
           ((size_t)count == rest || error_set(error, EBADMSG, "it is truncated inside its header"));
}

static bool take_shape(Image *image, const nifti_image *fields, GError **error)
{
    ImageShape *shape = &image->shape;
    for (size_t i = 0; i < G_N_ELEMENTS(voxel_types); i++)
        if (voxel_types[i].code == fields->datatype)
            image->type = &voxel_types[i];
    if (!image->type)
        return error_set(error, EBADMSG,
                         "its voxels are of the type %s, which is no real number of up to 64 bits",
                         nifti_datatype_string(fields->datatype));
    shape->is_wide = image->type->bytes >= sizeof(float) && fields->datatype != DT_FLOAT32;
    shape->voxels = 1;
    for (int i = 0; i < IMAGE_RANK_MAX; i++) {
        shape->sizes[i] = i < fields->ndim ? fields->dim[i + 1] : 1;
        if (!g_uint64_checked_mul(&shape->voxels, shape->voxels, shape->sizes[i]) ||
            shape->voxels > IMAGE_VOXELS_MAX)
            return error_set(error, EBADMSG, "it has more than the %" PRIu64 " voxels that an image may have",
                             IMAGE_VOXELS_MAX);
    }
    memcpy(shape->spacing, fields->pixdim + 1, sizeof shape->spacing);
    memcpy(shape->to_world, fields->sform_code > 0 ? fields->sto_xyz.m : fields->qto_xyz.m,
           sizeof shape->to_world);
    image->slope = fields->scl_slope != 0 ? fields->scl_slope : 1;
    image->intercept = fields->scl_slope != 0 ? fields->scl_inter : 0;
    return true;
}

/* Stops early at the end of the file. */
static bool skip(Image *image, uint64_t bytes, GError **error)
{
    for (ssize_t count = 1; bytes && count; bytes -= count)
        if ((count = stream_read(image->stream, image->stored, MIN(bytes, sizeof image->stored), error)) < 0)
            return false;
    return true;
}

Image *image_open(ByteSource source, GError **error)
{
    g_autoptr(Image) image = g_new0(Image, 1);
    image->stream = stream_new(source);
    size_t size = 0;
    if (!read_header(image, &size, error))
        return NULL;
    g_autoptr(nifti_image) fields = parse_header(image->shape.header);
    if (!fields || fields->ndim < 1) {
        error_set(error, EBADMSG, "its header is damaged, or is that of a pair of .hdr and .img files");
        return NULL;
    }
    uint64_t start = MAX(fields->iname_offset, (int64_t)size + EXTENSION_FLAG_BYTES);
    return take_shape(image, fields, error) && skip(image, start - size, error) ? g_steal_pointer(&image)
                                                                                : NULL;
}

void image_free(Image *image)
{
    stream_free(image->stream);
    g_free(image);
}

const ImageShape *image_shape(const Image *image)
{
    return &image->shape;
}

static bool read_step(Image *image, double *values, size_t count, GError **error)
{
    unsigned bytes = image->type->bytes;
    ssize_t got = stream_read(image->stream, image->stored, count * bytes, error);
    if (got < 0)
        return false;
    image->voxels_read += got / bytes;
    if ((size_t)got < count * bytes)
        return error_set(error, EBADMSG,
                         "it is truncated: it ends after %" PRIu64 " of its %" PRIu64 " voxels",
                         image->voxels_read, image->shape.voxels);
    if (image->is_swapped && bytes > 1)
        nifti_swap_Nbytes(count, bytes, image->stored);
    image->type->widen(image->stored, values, count);
    if (image->slope != 1 || image->intercept != 0)
        for (size_t i = 0; i < count; i++)
            values[i] = values[i] * image->slope + image->intercept;
    return true;
}

bool image_read(Image *image, double *values, size_t count, GError **error)
{
    for (size_t done = 0; done < count; done += VOXELS_PER_STEP)
        if (!read_step(image, values + done, MIN(count - done, VOXELS_PER_STEP), error))
            return false;
    return true;
}

bool image_finish(Image *image, GError **error)
{
    return skip(image, UINT64_MAX, error);
}

static char *sizes_text(const ImageShape *shape)
{
    int rank = IMAGE_RANK_MAX;
    while (rank > 3 && shape->sizes[rank - 1] == 1)
        rank--;
    GString *text = g_string_new("");
    for (int i = 0; i < rank; i++)
        g_string_append_printf(text, "%s%" PRIu64, i ? "x" : "", shape->sizes[i]);
    return g_string_free(text, false);
}

bool image_check_alike(const ImageShape *shape, const ImageShape *other, GError **error)
{
    if (memcmp(shape->sizes, other->sizes, sizeof shape->sizes) != 0) {
        g_autofree char *one = sizes_text(shape), *two = sizes_text(other);
        return error_set(error, EBADMSG, "they differ in shape: %s and %s", one, two);
    }
    for (int axis = 0; axis < 3; axis++) {
        const double *a = shape->to_world[axis], *b = other->to_world[axis];
        for (int i = 0; i < 4; i++)
            if (!(fabs(a[i] - b[i]) <= WORLD_TOLERANCE))
                return error_set(error, EBADMSG,
                                 "they differ in orientation: the affine's row for %c is [%g %g %g %g] and "
                                 "[%g %g %g %g]",
                                 'x' + axis, a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3]);
    }
    return true;
}

/* Returns the size of the header and its flag of no extensions, or 0. */
static size_t make_header(const ImageShape *shape, const char *description, uint8_t *header)
{
    bool is_swapped;
    size_t size = header_size(shape->header, &is_swapped);
    g_autoptr(nifti_image) fields = parse_header(shape->header);
    if (!fields)
        return 0;
    fields->datatype = shape->is_wide ? DT_FLOAT64 : DT_FLOAT32;
    fields->nbyper = shape->is_wide ? sizeof(double) : sizeof(float);
    fields->scl_slope = 1;
    fields->scl_inter = fields->cal_min = fields->cal_max = 0;
    fields->intent_code = NIFTI_INTENT_NONE;
    fields->intent_p1 = fields->intent_p2 = fields->intent_p3 = 0;
    fields->intent_name[0] = fields->aux_file[0] = '\0';
    fields->iname_offset = size + EXTENSION_FLAG_BYTES;
    g_strlcpy(fields->descrip, description, sizeof fields->descrip);
    nifti_1_header one;
    nifti_2_header two;
    if (size == sizeof one ? nifti_convert_nim2n1hdr(fields, &one) : nifti_convert_nim2n2hdr(fields, &two))
        return 0;
    memcpy(one.magic, "n+1", sizeof one.magic);
    memcpy(two.magic, "n+2\0\r\n\032\n", sizeof two.magic);
    memcpy(header, size == sizeof one ? (void *)&one : &two, size);
    return size + EXTENSION_FLAG_BYTES;
}

typedef struct {
    struct isal_zstream gzip;
    FILE *out;
    uint8_t tables[ISAL_DEF_LVL1_DEFAULT], packed[64 * KIB];
} Packer;

static bool pack(Packer *packer, const void *bytes, size_t size, bool is_last)
{
    struct isal_zstream *gzip = &packer->gzip;
    gzip->next_in = (uint8_t *)bytes;
    gzip->avail_in = size;
    gzip->end_of_stream = is_last;
    while (gzip->avail_in || (is_last && gzip->internal_state.state != ZSTATE_END)) {
        gzip->next_out = packer->packed;
        gzip->avail_out = sizeof packer->packed;
        if (isal_deflate(gzip) != COMP_OK)
            return false;
        fwrite(packer->packed, 1, gzip->next_out - packer->packed, packer->out);
    }
    return true;
}

static bool pack_voxels(Packer *packer, const ImageShape *shape, const double *values)
{
    float narrow[VOXELS_PER_STEP];
    for (uint64_t done = 0; done < shape->voxels; done += VOXELS_PER_STEP) {
        size_t count = MIN(shape->voxels - done, VOXELS_PER_STEP);
        for (size_t i = 0; !shape->is_wide && i < count; i++)
            narrow[i] = values[done + i];
        if (!pack(packer, shape->is_wide ? (const void *)(values + done) : narrow,
                  count * (shape->is_wide ? sizeof(double) : sizeof(float)), done + count == shape->voxels))
            return false;
    }
    return true;
}

bool image_save(FILE *out, const ImageShape *shape, const double *values, const char *description,
                GError **error)
{
    uint8_t header[IMAGE_HEADER_BYTES + EXTENSION_FLAG_BYTES] = {0};
    size_t size = make_header(shape, description, header);
    if (!size)
        return error_set(error, EBADMSG, "the image's header is damaged");
    g_autofree Packer *packer = g_new0(Packer, 1);
    isal_deflate_init(&packer->gzip);
    packer->gzip.gzip_flag = IGZIP_GZIP;
    packer->gzip.level = 1; /* floats gain little from more */
    packer->gzip.level_buf = packer->tables;
    packer->gzip.level_buf_size = sizeof packer->tables;
    packer->out = out;
    return (pack(packer, header, size, false) && pack_voxels(packer, shape, values)) ||
           error_set(error, EIO, "ISA-L cannot compress the image");
}
