/* The console's HTTP server: it reads a request, finds out who asks, runs the route and keeps the record. */
#pragma once

#include "base/error.h"
#include "base/limits.h"

enum { CONNECTIONS_MAX = 512, CONNECTIONS_PER_ADDRESS = 256, IDLE_SECONDS = 30 };
#define BODY_BYTES_MAX (256 * KIB)
#define HEAD_BYTES_MAX (128 * KIB) /* the URL and the headers */

/* All is borrowed until the server stops. */
typedef struct {
    const char *mount;             /* absolute */
    const char *listen;            /* HOST:PORT; with port 0 the kernel picks one */
    const char *certificate, *key; /* as PEM text, or both NULL for no TLS */
    const char *publish_as;        /* as in Console */
} ServerOptions;

typedef struct Server Server;

/* Each connection gets a thread. Errors: EINVAL for a bad address, certificate or key; those of bind(). */
Server *server_start(const ServerOptions *options, GError **error);

const char *server_url(const Server *server); /* borrowed */

/* Waits for the requests under way. */
void server_stop(Server *server);
