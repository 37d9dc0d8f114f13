#include "base/key.h"
#include "tools/console/routes.h"
#include "tools/console/row_file.h"
#include "tools/flow/flow.h"

/* The flow is only read. Nothing here runs it. */
bool api_flow(Request *request, GError **error)
{
    g_autoptr(RowFile) file = row_file_open(request, error);
    if (!file)
        return false;
    if (file->size > FLOW_BYTES_MAX)
        return error_set(error, EFBIG, "%s is too large to be a flow", file->path);
    g_autofree char *text = g_malloc0(file->size + 1);
    if (row_file_read(file, 0, text, file->size, error) < 0)
        return false;
    g_autoptr(Flow) flow = flow_parse(slice_of(text, file->size), key_name(file->path), error);
    return flow && reply_json(request, flow_describe(flow));
}
