#include "tools/console/server.h"

#include "base/io.h"
#include "tools/console/audit.h"
#include "tools/console/routes.h"
#include "tools/console/secrets.h"

#include <netdb.h>
#include <string.h>

enum { QUERIES_AT_ONCE = 4 };
#define DISCARDED_BYTES_MAX (16 * MIB) /* of a body that is too long, before its sender is cut off */

struct Server {
    Console console;
    char *url;
    struct MHD_Daemon *daemon;
};

/* What has come of a request's body. */
typedef struct {
    GByteArray *bytes;
    uint64_t size; /* with what was discarded */
} Upload;

/* Reading a request */

static enum MHD_Result add_argument(void *data, G_GNUC_UNUSED enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    Request *request = data;
    if (*name && g_hash_table_insert(request->arguments, g_strdup(name),
                                     g_uri_unescape_string(value ? value : "", NULL)))
        g_ptr_array_add(request->query_names, g_strdup(name));
    return MHD_YES;
}

static char *address_of(struct MHD_Connection *connection)
{
    const struct sockaddr *peer =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    char host[NI_MAXHOST] = "";
    getnameinfo(peer, peer->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in),
                host, sizeof host, NULL, 0, NI_NUMERICHOST);
    return g_strdup(host);
}

static void request_init(Request *request, Console *console, struct MHD_Connection *connection,
                         const char *path)
{
    *request = (Request){.console = console,
                         .connection = connection,
                         .path = g_strdup(path),
                         .arguments = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                         .query_names = g_ptr_array_new_with_free_func(g_free),
                         .address = address_of(connection),
                         .status = MHD_HTTP_OK};
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_argument, request);
}

/* No form can send this media type, and another site's script may not. That protects the login too. */
static bool parse_body(Request *request, const Upload *upload, GError **error)
{
    if (upload->size > BODY_BYTES_MAX)
        return error_set(error, E2BIG, "a body may have at most %d KiB", (int)(BODY_BYTES_MAX / KIB));
    if (!upload->size)
        return (request->body = json_object());
    const char *type = request_header(request, MHD_HTTP_HEADER_CONTENT_TYPE);
    if (!type || !g_regex_match_simple("^application/json *(;|$)", type, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return error_set(error, EMEDIUMTYPE, "send the body with Content-Type: application/json");
    json_error_t cause;
    request->body = json_loadb((const char *)upload->bytes->data, upload->bytes->len, 0, &cause);
    if (!request->body) /* its text would quote the body, which may hold a password */
        return error_set(error, EINVAL, "the body is not JSON, at line %d, column %d", cause.line,
                         cause.column);
    return json_is_object(request->body) || error_set(error, EINVAL, "the body is no JSON object");
}

/* Who asks */

static bool identify(Request *request, const Route *route, GError **error)
{
    Console *console = request->console;
    const char *authorization = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (authorization && g_ascii_strncasecmp(authorization, "Bearer ", strlen("Bearer ")) == 0)
        return (request->account =
                    account_of_token(console->mount, authorization + strlen("Bearer "), error));
    const char *secret =
        MHD_lookup_connection_value(request->connection, MHD_COOKIE_KIND, console->cookie_name);
    g_autoptr(GError) cause = NULL;
    if (secret && (request->account = sessions_find(console->sessions, secret, &cause)))
        request->session = g_strdup(secret);
    if (cause && (route->role != ROLE_ANYONE || error_code(cause) != ENOKEY))
        return error_move(error, &cause);
    return request->account || route->role == ROLE_ANYONE ||
           error_set(error, ENOKEY, "log in, or send a token as Authorization: Bearer TOKEN");
}

/* A browser sends its cookie whichever site asks it to, but never a token. */
static bool check_csrf(const Request *request, const Route *route, GError **error)
{
    if (!request->session || g_str_equal(route->method, "GET"))
        return true;
    const char *given = request_header(request, "X-CSRF-Token");
    g_autofree char *expected = session_csrf_token(request->session);
    return (given && secret_equal(given, expected)) ||
           error_set(error, EACCES, "a change needs the session's csrf_token in X-CSRF-Token");
}

static bool admit(Request *request, const Route *route, GError **error)
{
    /* The others must answer while the store, which holds the users, does not. */
    if (route->role == ROLE_ANYONE && route->run != api_session && route->run != api_harvest)
        return true;
    if (!identify(request, route, error) || !check_csrf(request, route, error))
        return false;
    if (!request->account)
        return true;
    if (request->account->role < route->role)
        return error_set(error, EACCES, "this takes the role %s, and yours is %s", role_names[route->role],
                         role_names[request->account->role]);
    g_autoptr(GError) cause = NULL;
    return (request->as = account_identity(request->account, &cause)) ||
           error_set(error, EACCES, "%s", cause->message);
}

/* Answering */

static char *describe_arguments(const Request *request)
{
    static const char *const placeholders[] = {"record", "path", "table", "column", "name", "id", "task"};
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(placeholders); i++)
        if (*request_text(request, placeholders[i]))
            g_string_append_printf(text, "%s%s", text->len ? " " : "",
                                   request_text(request, placeholders[i]));
    for (unsigned i = 0; i < request->query_names->len; i++) {
        const char *name = request->query_names->pdata[i];
        g_string_append_printf(text, "%s%s=%s", text->len ? " " : "", name, request_text(request, name));
    }
    return g_string_free(text, false);
}

/* Strangers leave no line but for a password that was checked, so they cannot fill the store. */
static void keep_record(const Request *request, const Route *route)
{
    const char *user = request->account ? request->account->name : request->audit_user;
    if (!user || !(route->is_audited || request->status == MHD_HTTP_FORBIDDEN))
        return;
    g_autofree char *arguments = describe_arguments(request);
    AuditEvent event = {user, request->address, route->name,
                        request->audit_detail ? request->audit_detail : arguments, request->status};
    if (!audit_record(request->console->mount, &event))
        count_audit_failure();
}

static void add_safeguards(Request *request)
{
    reply_header(request, "Content-Security-Policy",
                 "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'none'; "
                 "frame-ancestors 'none'; require-trusted-types-for 'script'");
    reply_header(request, "X-Content-Type-Options", "nosniff");
    reply_header(request, "Cross-Origin-Resource-Policy", "same-origin");
    reply_header(request, "Referrer-Policy", "no-referrer");
    reply_header(request, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
}

static enum MHD_Result answer(Console *console, struct MHD_Connection *connection, const char *path,
                              const char *method, const Upload *upload)
{
    gint64 start = g_get_monotonic_time();
    g_auto(Request) request = {0};
    request_init(&request, console, connection, path);
    g_autoptr(GString) allowed = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    const Route *route = route_find(&request, method, allowed, &error);
    if (!route || !admit(&request, route, &error) || !route_check_arguments(route, &request, &error) ||
        !parse_body(&request, upload, &error) || !route->run(&request, &error)) {
        if (!error)
            error_set(&error, EIO, "the reply cannot be written as JSON");
        reply_failure(&request, error);
    }
    if (request.status == MHD_HTTP_METHOD_NOT_ALLOWED)
        reply_header(&request, MHD_HTTP_HEADER_ALLOW, "%s", allowed->str);
    if (request.status == MHD_HTTP_INTERNAL_SERVER_ERROR)
        g_warning("%s %s: %s", method, path, error ? error->message : "");
    if (route)
        keep_record(&request, route);
    add_safeguards(&request);
    /* In chunks, the library would send the last one even here, and spoil the connection's next reply. */
    if (route && route->run == api_harvest && g_str_equal(method, "HEAD"))
        MHD_set_response_options(request.response, MHD_RF_HTTP_1_0_COMPATIBLE_STRICT, MHD_RO_END);
    route_count(route, request.status, g_get_monotonic_time() - start);
    return MHD_queue_response(connection, request.status, request.response);
}

/* It is called once with the head, then with each part of the body, then once more. */
static enum MHD_Result on_request(void *console, struct MHD_Connection *connection, const char *path,
                                  const char *method, G_GNUC_UNUSED const char *version, const char *part,
                                  size_t *size, void **state)
{
    Upload *upload = *state;
    if (!upload) {
        *state = upload = g_memdup2(&(Upload){g_byte_array_new(), 0}, sizeof *upload);
        const char *length =
            MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_CONTENT_LENGTH);
        if (!length || g_ascii_strtoull(length, NULL, 10) <= DISCARDED_BYTES_MAX)
            return MHD_YES;
        upload->size = DISCARDED_BYTES_MAX;
    } else if (*size) {
        if ((upload->size += *size) <= BODY_BYTES_MAX)
            g_byte_array_append(upload->bytes, (const uint8_t *)part, *size);
        *size = 0;
        return upload->size <= DISCARDED_BYTES_MAX ? MHD_YES : MHD_NO;
    }
    return answer(console, connection, path, method, upload);
}

static void on_request_end(G_GNUC_UNUSED void *data, G_GNUC_UNUSED struct MHD_Connection *connection,
                           void **state, G_GNUC_UNUSED enum MHD_RequestTerminationCode code)
{
    g_autofree Upload *upload = g_steal_pointer(state);
    if (upload)
        g_byte_array_unref(upload->bytes);
}

/* The library's own decoding would end a path at %00, and not tell / from %2F. */
static size_t leave_encoded(G_GNUC_UNUSED void *data, G_GNUC_UNUSED struct MHD_Connection *connection,
                            char *text)
{
    return strlen(text);
}

/* Starting and stopping */

typedef struct addrinfo Addresses;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Addresses, freeaddrinfo)

/* Fills in the URL, and the cookie's name: a browser would share that between the consoles of one host. */
static Fd open_listener(Server *server, const char *address, GError **error)
{
    g_autofree char *uri = g_strconcat("http://", address, NULL), *host = NULL;
    int port;
    if (strchr(address, '/') || !g_uri_split_network(uri, G_URI_FLAGS_NONE, NULL, &host, &port, NULL) ||
        !*host || port < 0) {
        error_set(error, EINVAL, "\"%s\" is not HOST:PORT, such as 127.0.0.1:7480", address);
        return -1;
    }
    g_autofree char *given_port = g_strdup_printf("%d", port);
    g_autoptr(Addresses) at = NULL;
    int status = getaddrinfo(host, given_port, &(Addresses){.ai_socktype = SOCK_STREAM}, &at);
    if (status != 0) {
        error_set(error, EINVAL, "cannot find the host of %s: %s", address, gai_strerror(status));
        return -1;
    }
    g_auto(Fd) listener = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, at->ai_addr, at->ai_addrlen) != 0 || listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, at->ai_addr, &at->ai_addrlen) != 0) {
        error_set_errno(error, "cannot listen at %s", address);
        return -1;
    }
    char number[NI_MAXHOST] = "", service[NI_MAXSERV] = "";
    getnameinfo(at->ai_addr, at->ai_addrlen, number, sizeof number, service, sizeof service,
                NI_NUMERICHOST | NI_NUMERICSERV);
    if (!server->console.has_tls && !g_str_has_prefix(number, "127.") && !g_str_equal(number, "::1"))
        g_warning("without --certificate, passwords and data cross the network unencrypted");
    server->url = g_uri_join(G_URI_FLAGS_NONE, server->console.has_tls ? "https" : "http", NULL, host,
                             (int)g_ascii_strtoll(service, NULL, 10), "/", NULL, NULL);
    server->console.cookie_name = g_strconcat("regionfs_", service, NULL);
    return g_steal_fd(&listener);
}

static bool start_daemon(Server *server, const ServerOptions *options, GError **error)
{
    int listener = open_listener(server, options->listen, error); /* the library closes it */
    if (listener < 0)
        return false;
    bool has_tls = server->console.has_tls;
    struct MHD_OptionItem tls[] = {
        {has_tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, (char *)options->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (char *)options->key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END, 0, NULL},
    };
    server->daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | (has_tls ? MHD_USE_TLS : 0), 0, NULL,
        NULL, on_request, &server->console, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
        CONNECTIONS_MAX, MHD_OPTION_PER_IP_CONNECTION_LIMIT, CONNECTIONS_PER_ADDRESS,
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        (size_t)HEAD_BYTES_MAX, MHD_OPTION_NOTIFY_COMPLETED, on_request_end, NULL,
        MHD_OPTION_UNESCAPE_CALLBACK, leave_encoded, NULL, MHD_OPTION_ARRAY, tls, MHD_OPTION_END);
    if (!server->daemon && has_tls)
        return error_set(error, EINVAL,
                         "cannot use the certificate: it and its key must be PEM, belong together, and have "
                         "no passphrase");
    return server->daemon || error_set_errno(error, "cannot start the server");
}

Server *server_start(const ServerOptions *options, GError **error)
{
    Server *server = g_new0(Server, 1);
    server->console = (Console){.mount = g_strdup(options->mount),
                                .pool = pool_new(options->mount),
                                .sessions = sessions_new(options->mount),
                                .queries = {QUERIES_AT_ONCE, .what = "queries"},
                                .publish_as = options->publish_as,
                                .has_tls = options->certificate != NULL};
    if (!start_daemon(server, options, error))
        g_clear_pointer(&server, server_stop);
    return server;
}

const char *server_url(const Server *server)
{
    return server->url;
}

void server_stop(Server *server)
{
    g_clear_pointer(&server->daemon, MHD_stop_daemon);
    pool_free(server->console.pool);
    sessions_free(server->console.sessions);
    g_free(server->console.mount);
    g_free(server->console.cookie_name);
    g_free(server->url);
    g_free(server);
}
