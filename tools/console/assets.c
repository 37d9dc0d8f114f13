/* The pages, built into the program as they are written. */
#include "tools/console/routes.h"

#define HTML "text/html; charset=utf-8"
#define SCRIPT "text/javascript; charset=utf-8"

/* clang-format off */
#define EACH_ASSET(X) \
    X(index_html, "pages/index.html", HTML) \
    X(style_css, "pages/style.css", "text/css; charset=utf-8") \
    X(icon_svg, "pages/icon.svg", "image/svg+xml") \
    X(account_js, "pages/account.js", SCRIPT) \
    X(admin_js, "pages/admin.js", SCRIPT) \
    X(api_js, "pages/api.js", SCRIPT) \
    X(cluster_js, "pages/cluster.js", SCRIPT) \
    X(dom_js, "pages/dom.js", SCRIPT) \
    X(flow_js, "pages/flow.js", SCRIPT) \
    X(jobs_js, "pages/jobs.js", SCRIPT) \
    X(main_js, "pages/main.js", SCRIPT) \
    X(record_js, "pages/record.js", SCRIPT) \
    X(search_js, "pages/search.js", SCRIPT) \
    X(sql_js, "pages/sql.js", SCRIPT) \
    X(tables_js, "pages/tables.js", SCRIPT) \
    X(openapi_yaml, "openapi.yaml", "text/yaml; charset=utf-8")

#define EMBED(symbol, file, type) \
    __asm__(".pushsection .rodata\n" \
            "asset_" #symbol ": .incbin \"tools/console/" file "\"\n" \
            ".byte 0\n" \
            ".popsection"); \
    extern const char asset_##symbol[] __attribute__((visibility("hidden")));
#define LIST(symbol, file, type) {file, type, asset_##symbol},
/* clang-format on */

EACH_ASSET(EMBED)

static const struct {
    const char *file, *media_type, *text;
} assets[] = {EACH_ASSET(LIST)};

static bool serve(Request *request, const char *file, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(assets); i++)
        if (g_str_equal(assets[i].file, file))
            return reply_bytes(request, assets[i].media_type,
                               slice_of(assets[i].text, strlen(assets[i].text)));
    return error_set(error, ENOENT, "there is no such file");
}

bool serve_page(Request *request, GError **error)
{
    return serve(request, "pages/index.html", error);
}

bool serve_asset(Request *request, GError **error)
{
    g_autofree char *file = g_strconcat("pages/", request_text(request, "name"), NULL);
    return serve(request, file, error);
}

bool serve_openapi(Request *request, GError **error)
{
    return serve(request, "openapi.yaml", error);
}
