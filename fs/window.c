#include "fs/window.h"

#include "base/io.h"
#include "base/key.h"
#include "base/limits.h"

#include <fuse.h>
#include <fuse_lowlevel.h>
#include <glib-unix.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#define READ_AHEAD_BYTES MIB
enum { CACHE_SECONDS = 86400 };

struct Window {
    GHashTable *files;       /* by key */
    GHashTable *directories; /* from a key to the names in it */
    WindowReader read;
    void *data;
    struct timespec opened;
    struct fuse *fuse;
    Fd stop;
    GThread *thread;
};

/* The kernel asks an ordinary user's mount for only 128 KiB at a time, so each open file reads ahead. */
typedef struct {
    const WindowFile *file;
    uint64_t start, end;
    char *bytes;
} OpenFile;

static Window *this_window(void)
{
    return fuse_get_context()->private_data;
}

static void *window_init(G_GNUC_UNUSED struct fuse_conn_info *connection, struct fuse_config *config)
{
    config->entry_timeout = config->negative_timeout = config->attr_timeout = CACHE_SECONDS;
    config->kernel_cache = true;
    return this_window();
}

static int window_getattr(const char *path, struct stat *status, G_GNUC_UNUSED struct fuse_file_info *info)
{
    const Window *window = this_window();
    const WindowFile *file = g_hash_table_lookup(window->files, path + 1);
    if (!file && !g_hash_table_contains(window->directories, path + 1))
        return -ENOENT;
    *status = file ? file->status
                   : (struct stat){.st_mode = S_IFDIR | 0755,
                                   .st_uid = getuid(),
                                   .st_gid = getgid(),
                                   .st_atim = window->opened,
                                   .st_mtim = window->opened,
                                   .st_ctim = window->opened};
    status->st_nlink = 1;
    return 0;
}

static int window_readdir(const char *path, void *listing, fuse_fill_dir_t fill, G_GNUC_UNUSED off_t offset,
                          G_GNUC_UNUSED struct fuse_file_info *info,
                          G_GNUC_UNUSED enum fuse_readdir_flags flags)
{
    const GPtrArray *names = g_hash_table_lookup(this_window()->directories, path + 1);
    fill(listing, ".", NULL, 0, 0);
    fill(listing, "..", NULL, 0, 0);
    for (size_t i = 0; i < names->len; i++)
        fill(listing, names->pdata[i], NULL, 0, 0);
    return 0;
}

static int window_readlink(const char *path, char *text, size_t size)
{
    const WindowFile *file = g_hash_table_lookup(this_window()->files, path + 1);
    g_strlcpy(text, file->link, size);
    return 0;
}

static int window_open_file(const char *path, struct fuse_file_info *info)
{
    OpenFile *open = g_new0(OpenFile, 1);
    open->file = g_hash_table_lookup(this_window()->files, path + 1);
    info->fh = GPOINTER_TO_SIZE(open);
    info->noflush = true;
    return 0;
}

static int window_read(G_GNUC_UNUSED const char *path, char *buffer, size_t size, off_t offset,
                       struct fuse_file_info *info)
{
    const Window *window = this_window();
    OpenFile *open = GSIZE_TO_POINTER(info->fh);
    uint64_t start = offset, rest = MAX(open->file->status.st_size - offset, 0);
    if (!(size = MIN(size, rest)))
        return 0;
    if (start < open->start || start + size > open->end) {
        bool goes_on = start > open->start && start <= open->end;
        size_t wanted = goes_on ? MIN(MAX(size, READ_AHEAD_BYTES), rest) : size;
        g_free(open->bytes);
        open->bytes = g_malloc(wanted);
        open->start = open->end = start;
        if (!window->read(open->file, start, open->bytes, wanted, window->data))
            return -EIO;
        open->end += wanted;
    }
    memcpy(buffer, open->bytes + (start - open->start), size);
    return size;
}

static int window_release(G_GNUC_UNUSED const char *path, struct fuse_file_info *info)
{
    OpenFile *open = GSIZE_TO_POINTER(info->fh);
    g_free(open->bytes);
    g_free(open);
    return 0;
}

static const struct fuse_operations operations = {
    .init = window_init,
    .getattr = window_getattr,
    .readdir = window_readdir,
    .readlink = window_readlink,
    .open = window_open_file,
    .read = window_read,
    .release = window_release,
};

static GPtrArray *add_directory(Window *window, const char *key);

static void add_name(Window *window, const char *key)
{
    g_autofree char *parent = key_parent(key);
    g_ptr_array_add(add_directory(window, parent), g_strdup(key_name(key)));
}

static GPtrArray *add_directory(Window *window, const char *key)
{
    GPtrArray *names = g_hash_table_lookup(window->directories, key);
    if (names)
        return names;
    names = g_ptr_array_new_with_free_func(g_free);
    g_hash_table_insert(window->directories, g_strdup(key), names);
    if (*key)
        add_name(window, key);
    return names;
}

/* libfuse's own loop would go on for as long as some stray process has a file open. */
static void *serve(void *data)
{
    const Window *window = data;
    struct fuse_session *session = fuse_get_session(window->fuse);
    struct pollfd events[] = {{window->stop, POLLIN, 0}, {fuse_session_fd(session), POLLIN, 0}};
    struct fuse_buf request = {0};
    g_unix_set_fd_nonblocking(events[1].fd, true, NULL);
    while (!events[0].revents && !fuse_session_exited(session))
        if (poll(events, G_N_ELEMENTS(events), -1) > 0 && fuse_session_receive_buf(session, &request) > 0)
            fuse_session_process_buf(session, &request);
    free(request.mem);
    return NULL;
}

Window *window_open(const char *mount_point, const GPtrArray *files, WindowReader read, void *data,
                    GError **error)
{
    g_autoptr(Window) window = g_new(Window, 1);
    *window = (Window){
        .files = g_hash_table_new(g_str_hash, g_str_equal),
        .directories =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
        .read = read,
        .data = data,
        .stop = eventfd(0, EFD_CLOEXEC),
    };
    clock_gettime(CLOCK_REALTIME, &window->opened);
    add_directory(window, "");
    for (size_t i = 0; i < files->len; i++) {
        WindowFile *file = files->pdata[i];
        if (g_hash_table_insert(window->files, (char *)file->key, file))
            add_name(window, file->key);
    }
    char *words[] = {"regionfs", "-o", "ro,auto_unmount,fsname=input,subtype=regionfs-job"};
    struct fuse_args arguments = FUSE_ARGS_INIT(G_N_ELEMENTS(words), words);
    window->fuse = fuse_new(&arguments, &operations, sizeof operations, window);
    fuse_opt_free_args(&arguments);
    if (window->stop < 0 || !window->fuse || fuse_mount(window->fuse, mount_point) != 0) {
        error_set(error, EIO, "cannot mount the task's input at %s; --copy-inputs needs no mount",
                  mount_point);
        return NULL;
    }
    window->thread = g_thread_new("window", serve, window);
    return g_steal_pointer(&window);
}

void window_close(Window *window)
{
    if (window->thread) {
        eventfd_write(window->stop, 1);
        g_thread_join(window->thread);
        fuse_unmount(window->fuse);
    }
    g_clear_pointer(&window->fuse, fuse_destroy);
    if (window->stop >= 0)
        close(window->stop);
    g_hash_table_unref(window->files);
    g_hash_table_unref(window->directories);
    g_free(window);
}
