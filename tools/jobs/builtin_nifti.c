/* The mean and the standard deviation of images, voxel by voxel.
 *
 * Every step folds its files into one sum for each voxel and, for the deviation, one sum of squared distances
 * from the mean (Chan, Golub and LeVeque's update). Unlike a sum of squares, that loses nothing when the
 * values are large and close together. */
#include "base/key.h"
#include "tools/jobs/builtin.h"
#include "tools/jobs/image.h"

#include <inttypes.h>
#include <math.h>

enum { PART_VERSION = 1, VOXELS_PER_STEP = 4096, VOXELS_PER_READ = 1 << 17 };

/* A part is this, the sums and then the squares. Only steps of the same job read it. */
typedef struct {
    uint64_t version; /* in the writer's byte order, like all the rest */
    uint64_t images;
    ImageShape shape;
    char first_key[KEY_BYTES_MAX + 1];
} Summary;

typedef struct {
    Summary summary;
    bool has_squares;
    double *sums, *squares;
} Moments;

static void moments_clear(Moments *moments)
{
    g_free(moments->sums);
    g_free(moments->squares);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Moments, moments_clear)

static bool admit(Moments *moments, const ImageShape *shape, const char *key, GError **error)
{
    Summary *summary = &moments->summary;
    if (summary->images) {
        summary->shape.is_wide |= shape->is_wide;
        if (image_check_alike(&summary->shape, shape, error))
            return true;
        g_prefix_error(error, "%s and %s cannot be averaged, since ", summary->first_key, key);
        return false;
    }
    summary->shape = *shape;
    g_strlcpy(summary->first_key, key, sizeof summary->first_key);
    moments->sums = g_try_new0(double, shape->voxels);
    moments->squares = moments->has_squares ? g_try_new0(double, shape->voxels) : NULL;
    return (moments->sums && (moments->squares || !moments->has_squares)) ||
           error_set(error, ENOMEM, "%s: there is no memory for its %" PRIu64 " voxels", key, shape->voxels);
}

static void add_to(double *restrict totals, const double *restrict values, size_t count)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        totals[i] += values[i];
}

/* `values` are the sums of so many `images`, for the voxels from `first` on. */
static void fold(Moments *moments, uint64_t first, const double *values, size_t count, uint64_t images)
{
    double *sums = moments->sums + first, before = moments->summary.images, added = images;
    if (moments->has_squares && before) {
        double *squares = moments->squares + first, weight = 1 / (before * added * (before + added));
#pragma omp simd
        for (size_t i = 0; i < count; i++) {
            double distance = values[i] * before - sums[i] * added;
            squares[i] += distance * distance * weight;
        }
    }
    add_to(sums, values, count);
}

/* A study has sidecars and tables beside its images. */
static bool blame_header(const InputFile *file, GError **error)
{
    if (error_code(*error) != EBADMSG || strstr(key_name(file->shown.key), ".nii"))
        return step_blame(file, error);
    g_autoptr(GError) cause = g_steal_pointer(error);
    return error_set(error, EBADMSG, "%s: %s; choose only images, as with --glob '*_T1w.nii.gz'",
                     file->shown.key, cause->message);
}

static bool fold_image(Moments *moments, InputFile *file, GError **error)
{
    g_autoptr(Image) image = image_open(input_source(file), error);
    if (!image)
        return blame_header(file, error);
    if (!admit(moments, image_shape(image), file->shown.key, error))
        return false;
    double values[VOXELS_PER_STEP];
    for (uint64_t first = 0, voxels = image_shape(image)->voxels; first < voxels; first += VOXELS_PER_STEP) {
        size_t count = MIN(voxels - first, VOXELS_PER_STEP);
        if (!image_read(image, values, count, error))
            return step_blame(file, error);
        fold(moments, first, values, count, 1);
    }
    moments->summary.images++;
    return image_finish(image, error) || step_blame(file, error);
}

static bool read_exactly(InputFile *file, void *buffer, size_t size, GError **error)
{
    ssize_t count = input_read_on(file, buffer, size, error);
    if (count >= 0 && (size_t)count < size)
        error_set(error, EIO, "the part is cut short");
    return (size_t)count == size || step_blame(file, error);
}

static bool fold_part(Moments *moments, InputFile *file, GError **error)
{
    Summary part;
    if (!read_exactly(file, &part, sizeof part, error))
        return false;
    if (part.version != PART_VERSION)
        return error_set(error, ENOTSUP, "%s is of another version of regionfs, or another byte order",
                         file->shown.key);
    part.first_key[KEY_BYTES_MAX] = '\0';
    if (!admit(moments, &part.shape, part.first_key, error))
        return false;
    g_autofree double *values = g_new(double, VOXELS_PER_READ);
    uint64_t voxels = moments->summary.shape.voxels;
    for (int is_squares = 0; is_squares <= moments->has_squares; is_squares++)
        for (uint64_t first = 0; first < voxels; first += VOXELS_PER_READ) {
            size_t count = MIN(voxels - first, VOXELS_PER_READ);
            if (!read_exactly(file, values, count * sizeof *values, error))
                return false;
            if (is_squares)
                add_to(moments->squares + first, values, count);
            else
                fold(moments, first, values, count, part.images);
        }
    moments->summary.images += part.images;
    return true;
}

static bool put_part(G_GNUC_UNUSED const Step *step, FILE *out, void *data, G_GNUC_UNUSED GError **error)
{
    const Moments *moments = data;
    fwrite(&moments->summary, sizeof moments->summary, 1, out);
    fwrite(moments->sums, sizeof(double), moments->summary.shape.voxels, out);
    if (moments->has_squares)
        fwrite(moments->squares, sizeof(double), moments->summary.shape.voxels, out);
    return true;
}

static bool put_result(G_GNUC_UNUSED const Step *step, FILE *out, void *data, GError **error)
{
    Moments *moments = data;
    const Summary *summary = &moments->summary;
    double *values = moments->sums, images = summary->images;
    /* The last term is NaN where a value was not finite, also for a single image. */
    for (uint64_t i = 0; i < summary->shape.voxels; i++)
        values[i] =
            moments->has_squares ? sqrt(moments->squares[i] / images) + 0 * values[i] : values[i] / images;
    g_autofree char *description = g_strdup_printf(
        "%s of %" PRIu64 " images", moments->has_squares ? "standard deviation" : "mean", summary->images);
    return image_save(out, &summary->shape, values, description, error);
}

static bool run(const Step *step, bool has_squares, GError **error)
{
    g_auto(Moments) moments = {.summary.version = PART_VERSION, .has_squares = has_squares};
    for (size_t i = 0; i < step->files->len; i++)
        if (!(step->is_reduce ? fold_part : fold_image)(&moments, step->files->pdata[i], error))
            return false;
    return step_write(step, step->is_final ? put_result : put_part, &moments, error);
}

bool builtin_nifti_mean(const Step *step, GError **error)
{
    return run(step, false, error);
}

bool builtin_nifti_std(const Step *step, GError **error)
{
    return run(step, true, error);
}
