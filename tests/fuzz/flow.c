/* Any bytes give an error that names the file, or steps that come after those that they depend on. */
#include "tools/flow/flow.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Flow) flow = flow_parse(slice_of(data, size), "file", &error);
    if (!flow) {
        g_assert(g_str_has_prefix(error->message, "file"));
        return 0;
    }
    for (size_t i = 0; i < flow->steps->len; i++) {
        const FlowStep *step = flow->steps->pdata[i];
        for (size_t j = 0; j < step->after->len; j++)
            g_assert(((const FlowStep *)step->after->pdata[j])->index < i);
    }
    g_autoptr(json_t) description = flow_describe(flow);
    g_autofree char *drawing = flow_draw(flow);
    g_assert(description && g_utf8_validate(drawing, -1, NULL));
    return 0;
}
