/* SHA-256 of each row, in lines that `sha256sum -c` reads. */
#include "tools/jobs/builtin.h"
#include "tools/jobs/digest.h"

static bool put_checksum(const Step *step, InputFile *file, FILE *out, GError **error)
{
    g_autofree char *digest = digest_of(input_source(file), error);
    if (!digest)
        return false;
    g_autoptr(GString) name = g_string_new(file->shown.key);
    unsigned escapes = g_string_replace(name, "\\", "\\\\", 0);
    escapes += g_string_replace(name, "\n", "\\n", 0);
    escapes += g_string_replace(name, "\r", "\\r", 0);
    if (step->is_cell)
        fprintf(out, "%s\n", digest);
    else
        fprintf(out, "%s%s  %s\n", escapes ? "\\" : "", digest, name->str);
    return true;
}

static bool put_part(InputFile *file, FILE *out, GError **error)
{
    g_autofree char *block = g_malloc(MIB);
    ssize_t count;
    while ((count = input_read_on(file, block, MIB, error)) > 0)
        fwrite(block, 1, count, out);
    return count == 0;
}

static bool put_all(const Step *step, FILE *out, G_GNUC_UNUSED void *data, GError **error)
{
    for (size_t i = 0; i < step->files->len && !ferror(out); i++) {
        InputFile *file = step->files->pdata[i];
        if (step->is_reduce ? !put_part(file, out, error) : !put_checksum(step, file, out, error))
            return step_blame(file, error);
    }
    return true;
}

bool builtin_checksum(const Step *step, GError **error)
{
    return step_write(step, put_all, NULL, error);
}
