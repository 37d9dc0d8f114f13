#include "tools/mount_request.h"

#include "base/error.h"
#include "base/heap.h"
#include "base/io.h"
#include "base/key.h"
#include "base/limits.h"
#include "base/size.h"
#include "base/suggest.h"
#include "table/tables.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum { WAIT_SECONDS_MAX = 86400 };

enum { OPTION_ENCRYPT, OPTION_KEY_FILE, OPTION_WAIT, OPTION_NODE, OPTION_LOG, OPTION_CACHE, OPTION_NONEMPTY };
const char *const mount_option_names[] = {
    [OPTION_ENCRYPT] = "encrypt=",
    [OPTION_KEY_FILE] = "key_file=",
    [OPTION_WAIT] = "cluster_wait=",
    [OPTION_NODE] = "node=",
    [OPTION_LOG] = "log=",
    [OPTION_CACHE] = "cache=",
    [OPTION_NONEMPTY] = "nonempty",
    /* The rest go to the kernel. */
    "allow_other",
    "ro",
    "rw",
    "noatime",
    "suid",
    "nosuid",
    "dev",
    "nodev",
    "exec",
    "noexec",
    NULL,
};

/* These are for mount(8) and systemd, or ask for what holds anyway. */
static const char *const idle_names[] = {
    "defaults", "auto",     "noauto",     "nofail", "_netdev",
    "user",     "users",    "nouser",     "owner",  "group",
    "comment",  "relatime", "nodiratime", "async",  "default_permissions",
    NULL,
};

static const char *keep(MountRequest *request, char *text)
{
    const char *kept = g_string_chunk_insert(request->text, text);
    g_free(text);
    return kept;
}

/* The daemon leaves its working directory. */
static const char *absolute(MountRequest *request, const char *path)
{
    char *real = realpath(path, NULL);
    return keep(request, real ? real : g_canonicalize_filename(path, NULL));
}

void mount_request_init(MountRequest *request, const char *store, const char *mount_point)
{
    *request = (MountRequest){.mount.kernel_options = "noatime", .text = g_string_chunk_new(256)};
    request->mount.store = tables_is_url(store) ? keep(request, g_strdup(store)) : absolute(request, store);
    request->mount.mount_point = absolute(request, mount_point);
}

void mount_request_clear(MountRequest *request)
{
    g_clear_pointer(&request->text, g_string_chunk_free);
}

static bool refuse_unknown(const char *name, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)mount_option_names);
    g_strv_builder_addv(builder, (const char **)idle_names);
    g_auto(GStrv) known = g_strv_builder_end(builder);
    for (char **each = known; *each; each++)
        g_strdelimit(*each, "=", '\0');
    const char *nearest = suggest_nearest(name, (const char *const *)known);
    if (nearest)
        return error_set(error, EINVAL, "unknown mount option \"%s\"; did you mean \"%s\"?", name, nearest);
    return error_set(error, EINVAL, "unknown mount option \"%s\"", name);
}

static bool set_wait(MountOptions *mount, const char *value, GError **error)
{
    guint64 seconds;
    if (!g_ascii_string_to_unsigned(value, 10, 1, WAIT_SECONDS_MAX, &seconds, NULL))
        return error_set(error, EINVAL, "cluster_wait takes 1 to %d seconds, not \"%s\"", WAIT_SECONDS_MAX,
                         value);
    mount->wait_seconds = seconds;
    return true;
}

static bool apply(MountRequest *request, size_t index, const char *name, const char *value, GError **error)
{
    MountOptions *mount = &request->mount;
    bool is_cluster = tables_is_url(mount->store);
    if (index == OPTION_ENCRYPT && is_cluster)
        return error_set(error, EINVAL, "a cluster is mounted with key_file=FILE, and its nodes encrypt");
    if ((index == OPTION_KEY_FILE || index == OPTION_WAIT || index == OPTION_NODE) && !is_cluster)
        return error_set(error, EINVAL, "the mount option %s is for a cluster, not a directory", name);
    switch (index) {
    case OPTION_ENCRYPT:
    case OPTION_KEY_FILE:
        mount->key_file = absolute(request, value);
        return true;
    case OPTION_WAIT:
        return set_wait(mount, value, error);
    case OPTION_NODE:
        mount->node = keep(request, g_strdup(value));
        return true;
    case OPTION_LOG:
        request->log = absolute(request, value);
        return true;
    case OPTION_CACHE:
        return size_parse(value, &mount->cache_bytes, error) &&
               (mount->cache_bytes >= CACHE_BYTES_MIN ||
                error_set(error, EINVAL, "the cache needs at least 8M"));
    case OPTION_NONEMPTY:
        request->may_hide_files = true;
        return true;
    default:
        mount->allow_other |= strcmp(name, "allow_other") == 0;
        if (strcmp(name, "ro") == 0 || strcmp(name, "rw") == 0)
            mount->read_only = name[1] == 'o';
        mount->kernel_options = keep(request, g_strjoin(",", mount->kernel_options, name, NULL));
        return true;
    }
}

static bool add_option(MountRequest *request, const char *option, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(option, "=", 2);
    const char *name = parts[0], *value = parts[1];
    if (g_strv_contains(idle_names, name) || g_ascii_strncasecmp(name, "x-", 2) == 0)
        return true;
    if (strcmp(name, "remount") == 0)
        return error_set(error, EINVAL, "a mount's options cannot change; unmount it and mount it again");
    g_autofree char *with_value = g_strconcat(name, "=", NULL);
    for (size_t i = 0; mount_option_names[i]; i++) {
        bool takes_value = strcmp(mount_option_names[i], with_value) == 0;
        if (!takes_value && strcmp(mount_option_names[i], name) != 0)
            continue;
        if (takes_value ? !value || !*value : value != NULL)
            return error_set(error, EINVAL, "the mount option %s takes %s value", name,
                             takes_value ? "a" : "no");
        return apply(request, i, name, value, error);
    }
    return refuse_unknown(name, error);
}

bool mount_request_add(MountRequest *request, const char *options, GError **error)
{
    g_auto(GStrv) list = g_strsplit(options, ",", -1);
    for (char **option = list; *option; option++)
        if (*g_strstrip(*option) && !add_option(request, *option, error))
            return false;
    return true;
}

static bool check_fuse_device(GError **error)
{
    g_auto(Fd) device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (device >= 0)
        return true;
    if (errno == EACCES)
        return error_set(error, errno, "you may not open /dev/fuse; have root run chmod 666 /dev/fuse");
    return error_set(error, ENODEV,
                     "/dev/fuse is missing or cannot be opened (%s); run modprobe fuse, or start the "
                     "container with --device /dev/fuse --cap-add SYS_ADMIN",
                     g_strerror(errno));
}

static bool is_automount_trigger(const char *path)
{
    struct statfs filesystem;
    return statfs(path, &filesystem) == 0 && filesystem.f_type == AUTOFS_SUPER_MAGIC;
}

static bool check_empty(const MountRequest *request, GError **error)
{
    const char *path = request->mount.mount_point;
    g_autoptr(GDir) directory = g_dir_open(path, 0, error);
    if (!directory || !g_dir_read_name(directory))
        return directory != NULL;
    if (!request->may_hide_files)
        return error_set(error, EBUSY,
                         "%s is not empty, and a mount would hide its files; name an empty directory", path);
    g_warning("%s is not empty: its files are not in the store, and stay hidden while that is mounted", path);
    return true;
}

static bool check_mount_point(const MountRequest *request, GError **error)
{
    const char *store = request->mount.store, *path = request->mount.mount_point;
    if (strcmp(path, "/") == 0 || key_is_within(store, path) || key_is_within(path, store))
        return error_set(error, EINVAL,
                         "the store and the mount point must lie apart, neither inside the other");
    struct statx status;
    if (statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC, STATX_TYPE, &status) != 0) {
        if (errno == ENOTCONN)
            return error_set(error, EBUSY,
                             "%s is busy with a mount whose daemon has ended; run regionfs unmount %s", path,
                             path);
        return (errno == ENOENT && g_mkdir_with_parents(path, ACCESSPERMS) == 0) ||
               error_set_errno(error, "cannot use %s as the mount point", path);
    }
    if (!(status.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return check_empty(request, error);
    return is_automount_trigger(path) ||
           error_set(
               error, EBUSY,
               "%s is busy: something is already mounted there; unmount that, or name another directory",
               path);
}

bool mount_request_prepare(const MountRequest *request, GError **error)
{
    return check_fuse_device(error) && check_mount_point(request, error);
}

bool mount_request_serve(const MountRequest *request, GError **error)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    heap_tune();
    return mount_serve(&request->mount, error);
}
