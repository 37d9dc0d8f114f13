#include "base/service.h"
#include "tools/client.h"
#include "tools/cluster/foreground.h"
#include "tools/command.h"
#include "tools/console/accounts.h"
#include "tools/console/query_process.h"
#include "tools/console/server.h"

#define LISTEN_DEFAULT "127.0.0.1:7480"

static char *listen_at, *certificate_file, *key_file, *publish_as;
static gboolean answers_query;

static const GOptionEntry options[] = {
    {"listen", 0, 0, G_OPTION_ARG_FILENAME, &listen_at, "Where to listen; " LISTEN_DEFAULT " by default",
     "HOST:PORT"},
    {"certificate", 0, 0, G_OPTION_ARG_FILENAME, &certificate_file,
     "Serve HTTPS with this PEM certificate and its chain", "FILE"},
    {"key-file", 0, 0, G_OPTION_ARG_FILENAME, &key_file, "Its private key, unless that is in the same file",
     "FILE"},
    {"publish-as", 0, 0, G_OPTION_ARG_FILENAME, &publish_as,
     "Give /data.json to anyone, with the records that this Unix user may read", "USER"},
    {QUERY_PROCESS_OPTION, 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &answers_query, NULL, NULL},
    {0},
};

static char *find_mount(const char *path, GError **error)
{
    g_autoptr(Client) client = client_connect_mount(path, error);
    g_autoptr(json_t) users = client ? accounts_describe_all(client->mount, error) : NULL;
    g_autoptr(json_t) publisher = users && publish_as ? unix_identity(publish_as, error) : NULL;
    if (!users || (publish_as && !publisher))
        return NULL;
    if (!json_array_size(users))
        g_message("nobody can log in yet; run regionfs user add %s NAME --role admin", client->mount);
    return g_strdup(client->mount);
}

static int run(char **arguments)
{
    if (answers_query)
        return query_process_main(arguments[0]);
    if (key_file && !certificate_file)
        return command_wrong_call("--key-file goes with --certificate");
    foreground_begin();
    g_autoptr(GError) error = NULL;
    g_autofree char *mount = find_mount(arguments[0], &error), *certificate = NULL, *key = NULL;
    if (!mount || (certificate_file &&
                   (!g_file_get_contents(certificate_file, &certificate, NULL, &error) ||
                    !g_file_get_contents(key_file ? key_file : certificate_file, &key, NULL, &error))))
        return command_fail(error);
    Server *server = server_start(
        &(ServerOptions){mount, listen_at ? listen_at : LISTEN_DEFAULT, certificate, key, publish_as},
        &error);
    if (!server)
        return command_fail(error);
    g_message("the console of %s is at %s", mount, server_url(server));
    service_status("Serving %s at %s", mount, server_url(server));
    service_ready();
    while (foreground_sleep(3600))
        continue;
    service_stopping();
    server_stop(server);
    return EXIT_DONE;
}

const Command console_command = {
    .name = "console",
    .arguments = "MNT",
    .summary = "Serve the registry, the tables and the cluster to browsers and scripts",
    .details =
        "It stays in the foreground. Run it as root or as the user who mounted the store. Everyone logs\n"
        "in as a user of `regionfs user`, and sees what that one's Unix user could see on the mount.\n"
        "\n"
        "  /                     the pages\n"
        "  /api/v1               the API; /api/v1/openapi.yaml describes it\n"
        "  /data.json            the registry, for other catalogs to harvest\n"
        "  /metrics, /healthz    for Prometheus and load balancers; they need no login\n"
        "\n"
        "Example:\n"
        "  regionfs user add mnt $USER --role admin\n"
        "  regionfs console mnt",
    .options = options,
    .least = 1,
    .most = 1,
    .run = run,
};
