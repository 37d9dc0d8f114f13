#include "tools/jobs/builtin.h"

static const Builtin builtins[] = {
    {"nifti-mean", "mean.nii.gz", false, builtin_nifti_mean},
    {"nifti-std", "std.nii.gz", false, builtin_nifti_std},
    {"checksum", "SHA256SUMS", true, builtin_checksum},
    {"sort", "sorted.txt", true, builtin_sort},
};

const Builtin *builtin_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(builtins); i++)
        if (g_str_equal(builtins[i].name, name))
            return &builtins[i];
    return NULL;
}

bool step_write(const Step *step, bool (*fill)(const Step *, FILE *, void *data, GError **), void *data,
                GError **error)
{
    FILE *out = fopen(step->path, "wxe");
    if (!out)
        return error_set_errno(error, "cannot create %s", step->path);
    g_autofree char *buffer = g_malloc(MIB);
    setvbuf(out, buffer, _IOFBF, MIB);
    bool filled = fill(step, out, data, error) && ((fflush(out) == 0 && !ferror(out)) ||
                                                   error_set_errno(error, "cannot write %s", step->path));
    return fclose(out) == 0 ? filled : filled && error_set_errno(error, "cannot write %s", step->path);
}

bool step_blame(const InputFile *file, GError **error)
{
    g_prefix_error(error, "%s: ", file->shown.key);
    return false;
}
