/* Nodes, regions and balancing. */
#include "tools/console/routes.h"

bool api_cluster(Request *request, GError **error)
{
    return reply_json(request, request_call(request, "console-overview", NULL, error));
}

bool api_regions(Request *request, GError **error)
{
    Page page;
    if (!request_page(request, PAGE_DEFAULT, &page, error))
        return false;
    json_t *arguments =
        json_pack("{s:I, s:I}", "offset", (json_int_t)page.offset, "limit", (json_int_t)page.limit);
    return reply_page(request, request_call(request, "console-region-map", arguments, error), page);
}

bool api_balance(Request *request, GError **error)
{
    int is_dry = false;
    if (!request_unpack(request, error, "{s?b}", "dry_run", &is_dry))
        return false;
    request->audit_detail = g_strdup(is_dry ? "dry run" : "");
    json_t *errand = json_pack("{s:s, s:b, s:b}", "errand", "balance", "dry_run", is_dry, "no_wait", true);
    return reply_json(request, request_call(request, "errand", errand, error));
}
