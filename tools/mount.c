#include "base/io.h"
#include "base/log.h"
#include "table/tables.h"
#include "tools/command.h"
#include "tools/mount_request.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

static gboolean foreground;
static char **option_lists;
static int ready_pipe = -1; /* from a daemon in the background to the command that waits */

/* A cluster's mount has no directory of its own. */
static char *default_log_of(const MountOptions *mount)
{
    if (!tables_is_url(mount->store))
        return g_build_filename(mount->store, "log", NULL);
    g_autofree char *directory = g_build_filename(g_get_user_state_dir(), "regionfs", NULL);
    g_autofree char *name = g_strdelimit(g_strconcat(mount->mount_point + 1, ".log", NULL), "/", '-');
    g_mkdir_with_parents(directory, S_IRWXU); /* a failure shows when the log is opened */
    return g_build_filename(directory, name, NULL);
}

/* Returns whether standard error now leads to a log. */
static bool start_log(const MountRequest *request)
{
    if (!request->log && (foreground || log_is_journal()))
        return true;
    g_autofree char *file = request->log ? g_strdup(request->log) : default_log_of(&request->mount);
    g_autoptr(GError) error = NULL;
    if (!log_to_file(file, &error))
        g_warning("%s", error->message);
    return !error;
}

/* Until now, errors have gone to the terminal of the command that waits. The daemon has also stayed in its
 * process group, since autofs makes every other group wait for the mount. */
static void detach(void *request)
{
    bool is_logging = start_log(request);
    if (foreground)
        return;
    g_auto(Fd) nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    g_auto(Fd) ready = g_steal_fd(&ready_pipe);
    if (setsid() < 0 || dup2(nowhere, STDIN_FILENO) < 0 || dup2(nowhere, STDOUT_FILENO) < 0 ||
        (!is_logging && dup2(nowhere, STDERR_FILENO) < 0) || chdir("/") != 0 || write(ready, "", 1) != 1)
        g_warning("cannot leave the terminal: %s", g_strerror(errno));
}

static int serve(MountRequest *request)
{
    request->mount.ready = detach;
    request->mount.data = request;
    g_autoptr(GError) error = NULL;
    return mount_request_serve(request, &error) ? EXIT_DONE : command_fail(error);
}

static bool wait_until_mounted(const char *mount_point, int ready, pid_t daemon, GError **error)
{
    char byte;
    struct stat status;
    if (read(ready, &byte, 1) == 1)
        return stat(mount_point, &status) == 0 || error_set_errno(error, "%s does not answer", mount_point);
    int ending = 0;
    if (waitpid(daemon, &ending, 0) == daemon && WIFSIGNALED(ending))
        error_set(error, EIO, "the daemon died: %s", g_strsignal(WTERMSIG(ending)));
    return false; /* else it has said why itself */
}

static int serve_in_background(MountRequest *request)
{
    int ends[2];
    pid_t daemon = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    g_autoptr(GError) error = NULL;
    if (daemon < 0) {
        error_set_errno(&error, "cannot start the daemon");
        return command_fail(error);
    }
    if (daemon == 0) {
        /* A script's other descriptors would keep its pipes and locks open for as long as the mount lasts. */
        ready_pipe = dup2(ends[1], STDERR_FILENO + 1);
        closefrom(STDERR_FILENO + 2);
        fcntl(ready_pipe, F_SETFD, FD_CLOEXEC);
        return serve(request);
    }
    close(ends[1]);
    g_auto(Fd) ready = ends[0];
    if (wait_until_mounted(request->mount.mount_point, ready, daemon, &error))
        return EXIT_DONE;
    return error ? command_fail(error) : EXIT_FAILED;
}

static int run(char **arguments)
{
    if (!*arguments[0] || !*arguments[1])
        return command_wrong_call("the store and the mount point each need a name");
    g_auto(MountRequest) request;
    mount_request_init(&request, arguments[0], arguments[1]);
    g_autoptr(GError) error = NULL;
    for (char **list = option_lists; list && *list; list++)
        if (!mount_request_add(&request, *list, &error))
            return command_wrong_call("%s", error->message);
    if (tables_is_url(request.mount.store) && !request.mount.key_file)
        return command_wrong_call("a cluster needs its key: add -o key_file=FILE");
    if (!mount_request_prepare(&request, &error))
        return command_fail(error);
    return foreground ? serve(&request) : serve_in_background(&request);
}

const Command mount_command = {
    .name = "mount",
    .arguments = "STORE MNT",
    .summary = "Mount a store or a cluster at MNT",
    .details =
        "STORE is a directory, which is created if it is new, or etcd://HOST:PORT[,...]/NAME.\n"
        "It returns once the mount answers. The mount options are:\n"
        "  allow_other           let other users in, as far as modes and ACLs allow\n"
        "  encrypt=FILE          encrypt a new store, or open an encrypted one, with this key\n"
        "  key_file=FILE         the key of a cluster\n"
        "  cluster_wait=SECONDS  how long a call waits for a cluster before it fails with EIO (60)\n"
        "  node=NAME             the node on this machine, whose copies serve reads (the host's name)\n"
        "  cache=SIZE            memory for the database's cache (96M)\n"
        "  log=FILE              where the daemon logs\n"
        "  nonempty              mount even if that hides files in MNT\n"
        "  ro, rw, noatime, suid, nosuid, dev, nodev, exec, noexec   as for mount(8)\n\n"
        "Without log=, it logs to standard error with -f, to the journal if systemd started it, and\n"
        "else to STORE/log or, for a cluster, under ~/.local/state/regionfs.\n"
        "`mount -t regionfs` and /etc/fstab take the same options, and nofail, _netdev and their like.\n\n"
        "Examples:\n"
        "  regionfs mount ~/lab-store ~/lab\n"
        "  mount -t regionfs -o allow_other /data/lab-store /mnt/lab",
    .options =
        (const GOptionEntry[]){
            {"foreground", 'f', 0, G_OPTION_ARG_NONE, &foreground, "Stay in the foreground until unmounted",
             NULL},
            {"options", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &option_lists,
             "Mount options, separated by commas", "OPTIONS"},
            G_OPTION_ENTRY_NULL,
        },
    .least = 2,
    .most = 2,
    .run = run,
};
