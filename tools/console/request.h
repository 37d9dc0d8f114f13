/* One HTTP request, as its route's handler sees it. One thread uses it. */
#pragma once

#include "tools/console/gate.h"
#include "tools/console/pool.h"
#include "tools/console/sessions.h"

#include <microhttpd.h>

enum { PAGE_DEFAULT = 100, PAGE_MAX = 1000, QUERY_SECONDS = 10 };

/* What all requests share. */
typedef struct {
    char *mount;
    Pool *pool;
    Sessions *sessions;
    Gate queries;           /* SQL and images, which take this machine's own CPU and memory */
    const char *publish_as; /* the Unix user as whom anyone may read /data.json, or NULL */
    char *cookie_name;
    bool has_tls;
} Console;

/* It owns its members, but for `console` and `connection`. */
typedef struct {
    Console *console;
    struct MHD_Connection *connection;
    char *path;             /* still percent-encoded */
    GHashTable *arguments;  /* the query's, and the {placeholders} of the route's path */
    GPtrArray *query_names; /* which of those are the query's */
    json_t *body;           /* an object, which is empty if there was none */
    char *address;          /* the client's */

    Account *account; /* these two are NULL for a stranger */
    json_t *as;       /* as in Client */
    char *session;    /* its secret; NULL with a token */

    char *audit_user, *audit_detail; /* if set, in place of the account's name and the URL */
    struct MHD_Response *response;
    unsigned status;
} Request;

/* Sets `response`, or returns false. http_status() says what becomes of an error's code. */
typedef bool RouteHandler(Request *request, GError **error);

unsigned http_status(const GError *error);

void request_clear(Request *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

/* Reading. Strings are borrowed, and the errors are EINVAL. */

const char *request_header(const Request *request, const char *name); /* NULL if it is missing */
const char *request_text(const Request *request, const char *name);   /* "" if it is missing */

/* Leaves `*value` alone if the argument is missing. */
bool request_number(const Request *request, const char *name, size_t least, size_t most, size_t *value,
                    GError **error);

/* "offset" and "limit". */
typedef struct {
    size_t offset, limit;
} Page;
bool request_page(const Request *request, size_t usual_limit, Page *page, GError **error);

/* As json_unpack(), and a member that `format` does not name is an error too. */
bool request_unpack(const Request *request, GError **error, const char *format, ...);

/* A call to the daemon for the request's user. It takes over `arguments`. */
json_t *request_call(const Request *request, const char *name, json_t *arguments, GError **error);

/* Replying. Each takes over its JSON value, and returns false if that is NULL. */

bool reply_json(Request *request, json_t *value);
bool reply_bytes(Request *request, const char *media_type, Slice bytes); /* copies them */
bool reply_with(Request *request, const char *media_type, struct MHD_Response *response);
void reply_header(Request *request, const char *name, const char *format, ...) G_GNUC_PRINTF(3, 4);
void reply_failure(Request *request, const GError *error);

/* Makes a browser save the reply, whatever it holds. `name` is any bytes. */
void reply_as_download(Request *request, const char *name);

/* This request's URL with another value for one argument. The caller frees it. */
char *request_url_with(const Request *request, const char *argument, const char *value);

/* Adds "next" to an object: that URL, or null if `value` is NULL. */
bool reply_linked(Request *request, json_t *object, const char *argument, const char *value);

/* The same for an object that has a "total", and for one page of a whole array. */
bool reply_page(Request *request, json_t *object, Page page);
bool reply_page_of(Request *request, json_t *array, Page page);
