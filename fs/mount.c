#include "fs/mount.h"

#include "base/io.h"
#include "base/limits.h"
#include "base/random.h"
#include "base/service.h"
#include "cluster/client.h"
#include "fs/claims.h"
#include "fs/collector.h"
#include "fs/control.h"
#include "fs/expiry.h"
#include "fs/loop.h"
#include "fs/pending.h"
#include "fs/pulse.h"

#include <fcntl.h>
#include <fuse.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define READ_AHEAD_BYTES (2 * MIB)
enum { PENDING_INTERVAL_MS = 1000, CLAIMS_INTERVAL_MS = 1000, THREADS_MAX = 16, STOP_SECONDS = 10 };

/* A call that waits for a cluster or for a lock keeps its thread. They start only when all others are busy.
 */
enum { SHARED_THREADS_MAX = 2048 };

static void fs_init(void *fs, struct fuse_conn_info *connection)
{
    /* The kernel clears set-ID bits and truncates by separate requests, as it does for a disk. */
    connection->want &= ~(FUSE_CAP_HANDLE_KILLPRIV | FUSE_CAP_ATOMIC_O_TRUNC);
    /* If it sees every write, it need not watch times to keep its cache right. */
    if (!((const Filesystem *)fs)->is_shared)
        connection->want &= ~FUSE_CAP_AUTO_INVAL_DATA;
    connection->want |= connection->capable & (FUSE_CAP_POSIX_ACL | FUSE_CAP_DONT_MASK);
    connection->max_write = MIB;
    connection->max_readahead = READ_AHEAD_BYTES;
}

static struct fuse_lowlevel_ops all_operations(const Filesystem *fs)
{
    struct fuse_lowlevel_ops operations = {.init = fs_init};
    lookup_operations(&operations);
    attribute_operations(&operations);
    name_operations(&operations);
    listing_operations(&operations);
    open_operations(&operations);
    file_operations(&operations);
    xattr_operations(&operations);
    if (fs->is_shared)
        lock_operations(&operations);
    return operations;
}

static void release_kept(void *fs, const Node *node)
{
    leftovers_add(((Filesystem *)fs)->leftovers, node->table, node->id, node->home);
}

typedef struct {
    uint64_t id;
    uint32_t table;
    char *name;
} KnownTable;

static void note_table(void *known, const Node *node)
{
    g_array_append_vals(known, &(KnownTable){node->id, node->table, g_strdup(node->name)}, 1);
}

/* These notices wait for requests under way, so they come from a command's thread, with no lock held. */
static void forget_schemas(void *data)
{
    Filesystem *fs = data;
    g_autoptr(GArray) known = g_array_new(false, false, sizeof(KnownTable));
    nodes_each_table(fs->nodes, note_table, known);
    fuse_lowlevel_notify_inval_inode(fs->session, ROOT_INO, -1, 0);
    for (size_t i = 0; i < known->len; i++) {
        const KnownTable *table = &g_array_index(known, KnownTable, i);
        g_autoptr(Schema) schema = tables_schema(fs->services.tables, table->table, NULL);
        fuse_lowlevel_notify_inval_inode(fs->session, table->id, -1, 0);
        if (!schema)
            fuse_lowlevel_notify_inval_entry(fs->session, ROOT_INO, table->name, strlen(table->name));
        g_free(table->name);
    }
}

static char *option_list(const MountOptions *options)
{
    g_autofree char *source = g_strconcat("fsname=", options->store, NULL);
    char *list = NULL;
    fuse_opt_add_opt(&list, "default_permissions,subtype=regionfs");
    fuse_opt_add_opt_escaped(&list, source);
    fuse_opt_add_opt(&list, options->kernel_options);
    return list;
}

/* The kernel reads 128 KiB ahead unless root raises the limit, so for other users this does nothing.
 * Asking for no attribute sends no request to the mount, which is not answering yet. */
static void raise_read_ahead(const char *mount_point)
{
    struct statx status;
    if (statx(AT_FDCWD, mount_point, AT_STATX_DONT_SYNC, 0, &status) != 0 || status.stx_dev_major != 0)
        return;
    g_autofree char *path =
        g_strdup_printf("/sys/class/bdi/%u:%u/read_ahead_kb", status.stx_dev_major, status.stx_dev_minor);
    g_auto(Fd) setting = open(path, O_WRONLY | O_CLOEXEC);
    if (setting >= 0 && dprintf(setting, "%u", (unsigned)(READ_AHEAD_BYTES / KIB)) < 0)
        g_warning("cannot write %s: %s", path, g_strerror(errno));
}

/* Returns what libfuse is to mount: the mount point, or the descriptor of a mount that is made already. */
static char *mount_target(const MountOptions *options, GError **error)
{
    if (!options->drop_privileges)
        return g_strdup(options->mount_point);
    g_autofree char *list = option_list(options);
    int channel = fuse_open_channel(options->mount_point, list);
    if (channel < 0)
        error_set(error, EIO, "cannot mount at %s", options->mount_point);
    else
        raise_read_ahead(options->mount_point);
    return channel >= 0 && options->drop_privileges(error) ? g_strdup_printf("/dev/fd/%d", channel) : NULL;
}

static struct fuse_session *new_session(Filesystem *fs, const MountOptions *options)
{
    g_autofree char *list = option_list(options);
    char *words[] = {"regionfs", "-o", list};
    struct fuse_args arguments = FUSE_ARGS_INIT(G_N_ELEMENTS(words), words);
    struct fuse_lowlevel_ops operations = all_operations(fs);
    struct fuse_session *session = fuse_session_new(&arguments, &operations, sizeof operations, fs);
    fuse_opt_free_args(&arguments);
    return session;
}

/* Threads inherit the mask, which keeps these signals for the thread that runs the loop. */
static void mask_stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

static bool answer_requests(Filesystem *fs, const MountOptions *options, GError **error)
{
    if (fuse_set_signal_handlers(fs->session) != 0 || fuse_session_mount(fs->session, fs->target) != 0)
        return error_set(error, EIO, "cannot mount at %s", options->mount_point);
    if (!options->drop_privileges)
        raise_read_ahead(options->mount_point);
    Worker *flusher = worker_start("pending", PENDING_INTERVAL_MS, pending_store_all, fs);
    Worker *tender = fs->is_shared ? worker_start("claims", CLAIMS_INTERVAL_MS, claims_tend_all, fs) : NULL;
    Expiry *expiry = options->read_only ? NULL : expiry_start(&fs->services);
    Worker *collector = options->read_only ? NULL
                                           : worker_start("collector", COLLECTOR_INTERVAL_MS, collector_run,
                                                          fs->services.tables);
    options->ready(options->data);
    Watchdog *watchdog = watchdog_start(pulse_probe, &(Pulse){.fs = fs});
    service_status("Serving %s at %s", options->store, options->mount_point);
    service_ready();
    sigset_t waiting;
    sigemptyset(&waiting);
    int result = loop_run(fs->session, fs->is_shared ? SHARED_THREADS_MAX : THREADS_MAX, &waiting);
    service_stopping();
    service_status("Closing %s", options->store);
    patience_limit_all(STOP_SECONDS);
    watchdog_stop(watchdog);
    g_clear_pointer(&expiry, expiry_stop);
    worker_stop(collector);
    worker_stop(flusher);
    worker_stop(tender);
    handles_release_all(fs);
    fuse_session_unmount(fs->session);
    /* A mount that ends while a request is being read is reported as aborted. */
    return result >= 0 || result == -ECONNABORTED ||
           error_set(error, -result, "the kernel's connection failed: %s", g_strerror(-result));
}

static bool serve(Filesystem *fs, Control *control, const MountOptions *options, GError **error)
{
    fs->services.filesystem = fs;
    fs->is_shared = tables_cluster(fs->services.tables) != NULL;
    fs->wait_seconds = options->wait_seconds ? options->wait_seconds : WAIT_SECONDS_DEFAULT;
    if (!(fs->session = new_session(fs, options)))
        return error_set(error, EINVAL, "libfuse refused the mount options");
    fs->leftovers = leftovers_start(fs->services.tables);
    fs->nodes = nodes_new(release_kept, fs);
    fs->dirty = g_hash_table_new(NULL, NULL);
    fs->watched = g_hash_table_new(NULL, NULL);
    fs->handles = g_hash_table_new(NULL, NULL);
    fs->view_seed = random_bits();
    clock_gettime(CLOCK_REALTIME, &fs->started);
    for (size_t i = 0; i < TREE_LOCKS; i++)
        shared_lock_init(&fs->tree_locks[i]);

    control_start(control, &(Call){.services = &fs->services, .forget_schemas = forget_schemas, .data = fs});
    bool served = answer_requests(fs, options, error);
    control_stop(control);
    fuse_remove_signal_handlers(fs->session);
    fuse_session_destroy(fs->session);
    nodes_free(fs->nodes);
    leftovers_stop(fs->leftovers);
    g_hash_table_unref(fs->dirty);
    g_hash_table_unref(fs->watched);
    g_hash_table_unref(fs->handles);
    return served;
}

/* Without its root a mount would answer nothing, not even the command that ends it. */
static bool check_root(Tables *tables, const char *store, GError **error)
{
    g_autoptr(Entry) root = row_get(tables, &(RowRef){.path = {ROOT_TABLE, TABLE_COLUMN, ""}}, error);
    if (!root)
        g_prefix_error(error, "%s is damaged, so restore a backup: ", store);
    return root != NULL;
}

static bool open_and_serve(Control *control, const MountOptions *options, const char *target, GError **error)
{
    g_autofree char *user = g_strconcat("mounted at ", options->mount_point, NULL);
    StoreOptions store = {.create = !options->read_only,
                          .is_cached_above = true,
                          .key_file = options->key_file,
                          .user = user,
                          .cache_bytes = options->cache_bytes,
                          .wait_seconds = options->wait_seconds};
    Filesystem fs = {.services = {.store = options->store,
                                  .key_file = options->key_file,
                                  .socket = control_name(control),
                                  .read_only = options->read_only},
                     .target = target};
    service_status("Opening %s", options->store);
    if (!(fs.services.tables = tables_open(options->store, &store, error)))
        return false;
    Cluster *cluster = tables_cluster(fs.services.tables);
    if (cluster)
        cluster_set_own_node(cluster, options->node ? options->node : g_get_host_name());
    if (cluster && !atlas_settings(cluster_atlas(cluster)).encrypted)
        fs.services.key_file = NULL; /* it only protects the network */
    bool served = check_root(fs.services.tables, options->store, error) &&
                  (fs.services.registry = registry_open(fs.services.tables, error)) &&
                  serve(&fs, control, options, error);
    g_clear_pointer(&fs.services.registry, registry_close);
    return tables_close(fs.services.tables, served ? error : NULL) && served;
}

bool mount_serve(const MountOptions *options, GError **error)
{
    mask_stop_signals();
    g_autofree char *target = mount_target(options, error);
    Control *control = target ? control_open(options->allow_other, error) : NULL;
    if (!control)
        return false;
    g_autoptr(GError) cause = NULL;
    bool served = open_and_serve(control, options, target, &cause);
    control_close(control, cause);
    return served || error_move(error, &cause);
}
