/* The state directory has the copy in files/, and in `loaded` a line for each file that has been loaded: its
 * size, time and escaped name. A line is added once the file's rows are durable, so a crash can only make a
 * load repeat, which changes nothing. */
#include "tools/load/mirror.h"

#include "base/hash.h"
#include "base/io.h"
#include "base/key.h"
#include "tools/command.h"
#include "tools/load/file.h"
#include "tools/load/stop.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

typedef struct {
    Loader *loader;
    const Format *format;
    const MirrorOptions *options;
    char *shown_url; /* without the password */
    char *copy, *list_path;
    int list; /* locked */
    uint64_t list_size;
    GHashTable *loaded; /* the list's lines */
    uint64_t *failures;
} Mirror;

static void mirror_clear(Mirror *mirror)
{
    g_free(mirror->shown_url);
    g_free(mirror->copy);
    g_free(mirror->list_path);
    g_hash_table_unref(mirror->loaded);
    if (mirror->list >= 0)
        close(mirror->list);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Mirror, mirror_clear)

static GUri *parse_url(const char *url)
{
    return g_uri_parse(url, G_URI_FLAGS_HAS_PASSWORD | G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED, NULL);
}

bool mirror_check(const MirrorOptions *options, GError **error)
{
    g_autoptr(GUri) uri = parse_url(options->url);
    if (!uri || !g_strv_contains((const char *const[]){"ftp", "ftps", "sftp", NULL}, g_uri_get_scheme(uri)) ||
        !g_uri_get_host(uri) || !*g_uri_get_host(uri))
        return error_set(error, EINVAL,
                         "--mirror takes a URL such as ftp://HOST/DIRECTORY or sftp://USER@HOST/DIRECTORY");
    const char *const words[] = {options->url, options->state, options->glob};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (words[i] && strpbrk(words[i], "\r\n"))
            return error_set(error, EINVAL, "lftp cannot take a line break in --mirror, --state or --glob");
    return options->interval > 0 || error_set(error, EINVAL, "--interval takes a number of seconds above 0");
}

static char *default_state(const char *shown_url, const char *target)
{
    g_autofree char *absolute = g_canonicalize_filename(target, NULL);
    g_autofree char *both = g_strconcat(shown_url, "\n", absolute, NULL);
    return g_strdup_printf("%s/regionfs/mirror/%016" PRIx64, g_get_user_state_dir(),
                           hash_bytes(slice_of(both, strlen(both)), 0));
}

/* The copy loses what the server no longer has, so it must not be a directory that holds anything else. */
static bool open_state(Mirror *mirror, const char *target, GError **error)
{
    const char *given = mirror->options->state;
    g_autofree char *state =
        given ? g_canonicalize_filename(given, NULL) : default_state(mirror->shown_url, target);
    mirror->copy = g_build_filename(state, "files", NULL);
    mirror->list_path = g_build_filename(state, "loaded", NULL);
    if (g_file_test(mirror->copy, G_FILE_TEST_EXISTS) && !g_file_test(mirror->list_path, G_FILE_TEST_EXISTS))
        return error_set(error, EEXIST, "%s is not a mirror's copy; give --state a directory of its own",
                         mirror->copy);
    if (g_mkdir_with_parents(state, 0700) != 0 ||
        (mirror->list = open(mirror->list_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0 ||
        g_mkdir_with_parents(mirror->copy, 0700) != 0)
        return error_set_errno(error, "cannot write to %s", state);
    if (flock(mirror->list, LOCK_EX | LOCK_NB) != 0)
        return error_set(error, EBUSY, "another load is using %s", state);
    g_autofree char *text = NULL;
    if (!io_sync_directory(state, error) || !g_file_get_contents(mirror->list_path, &text, NULL, error))
        return false;
    for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        g_hash_table_add(mirror->loaded, g_strndup(line, end + 1 - line));
        mirror->list_size = end + 1 - text;
    }
    return true;
}

static void append_word(GString *script, const char *word)
{
    g_string_append(script, " \"");
    for (; *word; word++)
        g_string_append_printf(script, "%s%c", *word == '"' || *word == '\\' ? "\\" : "", *word);
    g_string_append_c(script, '"');
}

/* It goes to lftp's standard input, where other users cannot see a password. */
static GString *write_script(const Mirror *mirror)
{
    GString *script = g_string_new("set cmd:fail-exit yes\nset net:max-retries 2\nset net:timeout 60\n"
                                   "set net:reconnect-interval-base 1\nset xfer:use-temp-file yes\n"
                                   "set xfer:temp-file-name .in.*\nopen");
    append_word(script, mirror->options->url);
    g_string_append(script, "\nmirror --delete --no-perms --no-symlinks");
    if (mirror->options->glob) {
        g_string_append(script, " --include-glob");
        append_word(script, mirror->options->glob);
    }
    g_string_append(script, " .");
    append_word(script, mirror->copy);
    return g_string_append(script, "\n");
}

static void end_with_parent(G_GNUC_UNUSED void *data)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static bool await_lftp(GPid child, GError **error)
{
    int status = 0;
    for (pid_t ended; (ended = waitpid(child, &status, stop_is_wanted() ? 0 : WNOHANG)) != child;) {
        if (ended < 0)
            return error_set_errno(error, "cannot wait for lftp");
        stop_await(0.05);
        if (stop_is_wanted())
            kill(child, SIGKILL);
    }
    return status == 0 || stop_is_wanted() || error_set(error, EREMOTEIO, "lftp could not copy all of it");
}

/* Errors: EREMOTEIO if another round may do better. */
static bool run_lftp(const Mirror *mirror, GError **error)
{
    g_autoptr(GString) script = write_script(mirror);
    g_auto(Fd) input = memfd_create("lftp-script", MFD_CLOEXEC);
    if (input < 0)
        return error_set_errno(error, "cannot write lftp's commands");
    if (!io_write_at(input, slice_of(script->str, script->len), 0, "lftp's commands", error))
        return false;
    GPid child;
    g_autoptr(GError) cause = NULL;
    if (!g_spawn_async_with_fds(NULL, (char *[]){"lftp", "-f", "/dev/stdin", NULL}, NULL,
                                G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL,
                                end_with_parent, NULL, &child, input, -1, -1, &cause))
        return error_set(error, ENOENT, "--mirror needs the package lftp: %s", cause->message);
    return await_lftp(child, error);
}

static bool load_if_new(Mirror *mirror, const char *name, const char *path, const struct stat *status,
                        GError **error)
{
    g_autofree char *escaped = g_strescape(name, NULL);
    g_autofree char *line =
        g_strdup_printf("%jd %jd %s\n", (intmax_t)status->st_size, (intmax_t)status->st_mtime, escaped);
    if (g_hash_table_contains(mirror->loaded, line))
        return true;
    g_autoptr(GError) cause = NULL;
    bool is_whole = false;
    loader_start_file(mirror->loader, name);
    if (!file_read(mirror->loader, mirror->format, path, &is_whole, &cause)) {
        if (loader_has_failed(mirror->loader))
            return error_move(error, &cause);
        command_fail(cause);
    }
    if (!loader_flush(mirror->loader, error))
        return false;
    g_hash_table_add(mirror->loaded, g_strdup(line));
    /* It stays off the list, so that a run with better options tries it again. */
    if (cause || !is_whole) {
        ++*mirror->failures;
        return true;
    }
    Slice bytes = slice_of(line, strlen(line));
    if (!io_write_at(mirror->list, bytes, mirror->list_size, mirror->list_path, error))
        return false;
    mirror->list_size += bytes.size;
    return fdatasync(mirror->list) == 0 || error_set_errno(error, "cannot write %s", mirror->list_path);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Names that start with a dot are unfinished uploads and downloads. */
static bool load_directory(Mirror *mirror, const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(mirror->copy, directory, NULL);
    g_autoptr(GDir) listing = g_dir_open(path, 0, error);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (*name != '.')
            g_ptr_array_add(names, key_join(directory, name));
    g_ptr_array_sort(names, compare_names);
    for (size_t i = 0; i < names->len && !stop_is_wanted(); i++) {
        const char *name = names->pdata[i];
        g_autofree char *inside = g_build_filename(mirror->copy, name, NULL);
        struct stat status;
        if (lstat(inside, &status) != 0)
            return error_set_errno(error, "cannot read %s", inside);
        if ((S_ISDIR(status.st_mode) && !load_directory(mirror, name, error)) ||
            (S_ISREG(status.st_mode) && !load_if_new(mirror, name, inside, &status, error)))
            return false;
    }
    return listing != NULL;
}

bool mirror_run(Loader *loader, const Format *format, const MirrorOptions *options, const char *target,
                uint64_t *failures, GError **error)
{
    g_autoptr(GUri) uri = parse_url(options->url);
    g_auto(Mirror) mirror = {.loader = loader,
                             .format = format,
                             .options = options,
                             .shown_url = g_uri_to_string_partial(uri, G_URI_HIDE_PASSWORD),
                             .list = -1,
                             .loaded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                             .failures = failures};
    if (!open_state(&mirror, target, error))
        return false;
    for (; !stop_is_wanted(); stop_await(options->interval)) {
        g_autoptr(GError) cause = NULL;
        if (!run_lftp(&mirror, &cause) && error_code(cause) != EREMOTEIO)
            return error_move(error, &cause);
        if (cause)
            origin_print((Origin){mirror.shown_url, 0}, "%s", cause->message);
        *failures += cause != NULL;
        if (!load_directory(&mirror, "", error))
            return false;
        if (options->once)
            break;
    }
    return true;
}
