/* NIfTI-1 and NIfTI-2 images in one file: .nii or .nii.gz, in either byte order. Voxels are read in order, so
 * memory does not grow with the image. One thread uses an Image at a time.
 *
 * Errors: the source's; EBADMSG for a file that is empty, truncated or no such image, or whose voxels are
 *         not real numbers. Messages leave naming the file to the caller. */
#pragma once

#include "tools/jobs/stream.h"

#include <stdint.h>
#include <stdio.h>

enum { IMAGE_RANK_MAX = 7, IMAGE_HEADER_BYTES = 540 };
#define IMAGE_VOXELS_MAX (UINT64_C(1) << 32)

typedef struct {
    uint64_t sizes[IMAGE_RANK_MAX]; /* x, which varies fastest, y, z, time...; 1 past the image's rank */
    uint64_t voxels;
    double spacing[3];
    double to_world[3][4];              /* the sform if it has one, else the qform */
    bool is_wide;                       /* its type has values that a float cannot hold */
    uint8_t header[IMAGE_HEADER_BYTES]; /* as stored, and zeros after a NIfTI-1 header */
} ImageShape;

typedef struct Image Image;

/* Reads the header. The source's `data` must outlive the image. */
Image *image_open(ByteSource source, GError **error);
void image_free(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

const ImageShape *image_shape(const Image *image); /* borrowed */

/* Reads the next `count` voxels, with the header's scaling applied. */
bool image_read(Image *image, double *values, size_t count, GError **error);

/* Reads to the end of the file, where gzip keeps its checksum. */
bool image_finish(Image *image, GError **error);

/* Errors: EBADMSG, saying how, unless both have the same sizes and lie alike in space. */
bool image_check_alike(const ImageShape *shape, const ImageShape *other, GError **error);

/* Writes a .nii.gz file with the geometry of `shape`, in doubles if that is wide and else in floats.
 * The caller checks `out` for failed writes. */
bool image_save(FILE *out, const ImageShape *shape, const double *values, const char *description,
                GError **error);
