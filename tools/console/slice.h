/* A picture of a NIfTI image. */
#pragma once

#include "tools/jobs/image.h"

enum { SLICE_VOXELS_MAX = 2048 * 2048 };

/* The middle slice of the first volume as a grey PNG, for the caller to unref. For an axial image, the
 * subject's right is on the right, and the front at the top.
 * Errors: those of image_read(); EFBIG past SLICE_VOXELS_MAX. */
GByteArray *slice_draw(Image *image, GError **error);
