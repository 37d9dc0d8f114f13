/* Key templates, such as "{salt:16}/{time:%Y/%m/%d}/{host}-{line}". docs/load.md lists what they take.
 * One thread uses a template at a time. */
#pragma once

#include "base/bytes.h"
#include "registry/date.h"

typedef struct Template Template;

/* Errors: EINVAL. */
Template *template_parse(const char *text, DateOrder order, GError **error);
void template_free(Template *recipe);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Template, template_free)

/* The fields that it reads, ending with NULL. Borrowed. */
const char *const *template_fields(const Template *recipe);

/* The keys at which to cut a table so that each salt has a region. There are none unless only fixed text
 * comes before the salt. The caller frees them. */
GStrv template_salt_cuts(const Template *recipe);

/* `values` has one for each of template_fields(). The key is borrowed until the next call, and may still be
 * no valid key. Errors: EINVAL or EDOM, for a value that is empty or not of the kind that the template says.
 */
const char *template_expand(Template *recipe, const Slice *values, const char *file, uint64_t line,
                            GError **error);
