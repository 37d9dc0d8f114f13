/* regionfs upload: the files of a manifest into a table. */
#include "tools/command.h"

#include "base/key.h"
#include "base/size.h"
#include "tools/bulk/copy.h"
#include "tools/bulk/store_file.h"
#include "tools/table_settings.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static TableSettings settings;
static char *manifest_path, *scheme_path, *from;
static gboolean overwrite, as_json;
static int threads = CREW_THREADS_DEFAULT;

/* The directory of the row that was looked for last. */
typedef struct {
    char *key;
    int fd;
    GError *error;
} Parent;

static void parent_clear(Parent *parent)
{
    g_free(parent->key);
    if (parent->fd >= 0)
        close(parent->fd);
    g_clear_error(&parent->error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parent, parent_clear)

static void parent_find(Parent *parent, int table, const char *path)
{
    g_autofree char *key = key_parent(path);
    if (g_strcmp0(key, parent->key) == 0)
        return;
    parent_clear(parent);
    parent->key = g_steal_pointer(&key);
    parent->fd = open_parent_beneath(table, path, false, &parent->error);
}

/* Finds which rows exist, and which cannot be written. Returns how many of the first have another size. */
static uint64_t compare_with_table(Manifest *manifest, int table)
{
    g_auto(Parent) parent = {.fd = -1};
    uint64_t differing = 0;
    for (size_t i = 0; i < manifest->rows->len; i++) {
        ManifestRow *row = &g_array_index(manifest->rows, ManifestRow, i);
        g_autofree char *path = key_join(row->column, row->key);
        struct stat status;
        parent_find(&parent, table, path);
        row->exists = parent.fd >= 0 && fstatat(parent.fd, key_name(path), &status, AT_SYMLINK_NOFOLLOW) == 0;
        if (parent.error && error_code(parent.error) != ENOENT)
            listing_complain(&manifest->listing, row->line, "in the table, %s", parent.error->message);
        else if (parent.fd >= 0 && !row->exists && errno != ENOENT)
            listing_complain(&manifest->listing, row->line, "in the table, %s: %s", path, g_strerror(errno));
        else if (row->exists && !S_ISREG(status.st_mode) && (overwrite || S_ISDIR(status.st_mode)))
            listing_complain(&manifest->listing, row->line, "in the table, %s exists and is no regular file",
                             path);
        differing += row->exists && (uint64_t)status.st_size != row->size;
    }
    return differing;
}

static int open_table(const Client *client, GError **error)
{
    g_autofree char *path = g_build_filename(client->mount, client->path, NULL);
    int table = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (table < 0)
        error_set_errno(error, "cannot open %s", path);
    return table;
}

/* Cuts made beforehand spare the splits, and let a cluster's balancer spread the table while it is empty. */
static bool create_table(Client *client, const Manifest *manifest, json_t *request, GError **error)
{
    SplitRule rule;
    if (!table_settings_rule(&settings, &rule, error))
        return false;
    g_autoptr(GPtrArray) cuts = settings.pre_split ? NULL : manifest_cuts(manifest, rule);
    if (cuts)
        table_request_set_cuts(request, cuts);
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) result = table_request_send(client, "create", request, &cause);
    g_auto(Fd) theirs = error_code(cause) == EEXIST ? open_table(client, NULL) : -1;
    return result || theirs >= 0 || error_move(error, &cause);
}

/* Only the table's owner may alter it, so that is asked only for a setting that differs. */
static bool alter_table(Client *client, json_t *request, GError **error)
{
    g_autoptr(json_t) table = table_request_send(client, "show", request, error);
    bool differs = false;
    for (const char *const *name = (const char *const[]){"split", "region_size", "keep_together", NULL};
         *name; name++)
        differs |= json_object_get(request, *name) &&
                   !json_equal(json_object_get(request, *name), json_object_get(table, *name));
    if (json_object_del(request, "pre_split") == 0)
        fprintf(stderr,
                "regionfs: the table exists, so --pre-split is left out; `table alter` takes it too\n");
    g_autoptr(json_t) result = table && differs ? table_request_send(client, "alter", request, error) : NULL;
    return table && (result || !differs);
}

static bool add_columns(const Manifest *manifest, int table, GError **error)
{
    for (GTreeNode *each = g_tree_node_first(manifest->columns); each; each = g_tree_node_next(each)) {
        const char *name = g_tree_node_key(each);
        if (mkdirat(table, name, ACCESSPERMS) != 0 && errno != EEXIST)
            return error_set_errno(error, "cannot add the column %s", name);
    }
    return true;
}

/* Returns the table's descriptor once nothing is known to stand in the way, or -1. */
static int prepare_table(Client *client, Manifest *manifest, json_t *request, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_auto(Fd) table = open_table(client, &cause);
    if (table < 0 && error_code(cause) != ENOENT) {
        error_move(error, &cause);
        return -1;
    }
    uint64_t differing = table < 0 ? 0 : compare_with_table(manifest, table);
    g_autofree char *path = g_build_filename(client->mount, client->path, NULL);
    if (!listing_check(&manifest->listing, error) || !manifest_check_spelling(manifest, path, error)) {
        g_prefix_error(error, "nothing was written: ");
        return -1;
    }
    if (differing && !overwrite)
        fprintf(stderr,
                "regionfs: of the rows that exist and are skipped, %" PRIu64
                " had another size than the file; "
                "--overwrite replaces them\n",
                differing);
    bool is_ready = table >= 0 ? alter_table(client, request, error)
                               : create_table(client, manifest, request, error) &&
                                     (table = open_table(client, error)) >= 0;
    return is_ready && add_columns(manifest, table, error) ? g_steal_fd(&table) : -1;
}

static bool is_embedded(const Client *client)
{
    g_autofree char *path = g_build_filename(client->mount, ".regionfs/nodes", NULL);
    g_autoptr(json_t) nodes = json_load_file(path, 0, NULL);
    return json_array_size(nodes) == 1 &&
           g_strcmp0(json_string_value(json_object_get(json_array_get(nodes, 0), "name")), "local") == 0;
}

static CopyCounts store_all(Client *client, const Manifest *manifest, int table)
{
    bool has_one_disk = is_embedded(client);
    g_autoptr(Twins) twins = twins_new(client, table, manifest, overwrite, has_one_disk);
    Mutex turn = PTHREAD_MUTEX_INITIALIZER;
    Uploader uploader = {manifest, table, twins, overwrite, has_one_disk ? &turn : NULL};
    Crew *crew = crew_start(threads, manifest->rows->len, store_file, &uploader);
    for (size_t i = 0; i < manifest->rows->len; i++)
        if (!crew_add(crew, &g_array_index(manifest->rows, ManifestRow, i)))
            break;
    return crew_finish(crew);
}

static void report(CopyCounts counts, uint64_t listed)
{
    uint64_t failed = listed - counts.copied - counts.unchanged - counts.skipped; /* or were never tried */
    g_autofree char *bytes = size_text(counts.bytes);
    g_autoptr(json_t) json = json_pack("{s:I,s:I,s:I,s:I,s:I,s:I}", "uploaded", (json_int_t)counts.copied,
                                       "duplicates", (json_int_t)counts.duplicates, "unchanged",
                                       (json_int_t)counts.unchanged, "skipped", (json_int_t)counts.skipped,
                                       "failed", (json_int_t)failed, "bytes", (json_int_t)counts.bytes);
    if (as_json)
        command_print_json(json);
    else
        printf("%" PRIu64 " uploaded (%" PRIu64 " duplicates, %s written), %" PRIu64 " unchanged, %" PRIu64
               " skipped, %" PRIu64 " failed\n",
               counts.copied, counts.duplicates, bytes, counts.unchanged, counts.skipped, failed);
}

static int run(char **arguments)
{
    g_autoptr(GError) error = NULL;
    if (!manifest_path)
        return command_wrong_call("--manifest is missing");
    g_autoptr(json_t) request =
        crew_check_threads(threads, &error) ? table_request_new(&settings, &error) : NULL;
    if (!request)
        return command_wrong_call("%s", error->message);
    g_autoptr(Client) client = client_connect_table(arguments[0], &error);
    g_autoptr(Manifest) manifest = client ? manifest_read(manifest_path, from, &error) : NULL;
    if (!manifest || (scheme_path && !manifest_add_scheme(manifest, scheme_path, &error)) ||
        (settings.pre_split && !table_request_read_cuts(request, settings.pre_split, &error)))
        return command_fail(error);
    g_auto(Fd) table = prepare_table(client, manifest, request, &error);
    if (table < 0)
        return command_fail(error);
    CopyCounts counts = store_all(client, manifest, table);
    if (fsync(table) != 0)
        error_set_errno(&error, "cannot make the upload durable");
    report(counts, manifest->rows->len);
    return error ? command_fail(error) : counts.failed ? EXIT_FAILED : EXIT_DONE;
}

const Command upload_command = {
    .name = "upload",
    .arguments = "MNT/TABLE --manifest FILE",
    .summary = "Store the files that a manifest lists",
    .details =
        "A manifest is a TSV or CSV of path, key, family and qualifier, and a scheme one of family and "
        "qualifier. The table and its columns are created as needed. Nothing is written unless the whole "
        "manifest is sound. Run it again to finish an upload that was interrupted.\n\nExample:\n"
        "  find ds003 -type f -printf '%p\\t%p\\timage\\n' >files.tsv\n"
        "  regionfs upload mnt/study --manifest files.tsv",
    .options =
        (const GOptionEntry[]){
            {"manifest", 0, 0, G_OPTION_ARG_FILENAME, &manifest_path,
             "The files to store; - for standard input", "FILE"},
            {"scheme", 0, 0, G_OPTION_ARG_FILENAME, &scheme_path, "More columns for the table to have",
             "FILE"},
            {"from", 0, 0, G_OPTION_ARG_FILENAME, &from, "Where the manifest's relative paths start", "DIR"},
            {"overwrite", 0, 0, G_OPTION_ARG_NONE, &overwrite, "Replace rows that exist, if they differ",
             NULL},
            SPLIT_OPTION_ENTRIES(settings),
            CREW_OPTION_ENTRY(threads),
            {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print the counts as JSON", NULL},
            G_OPTION_ENTRY_NULL,
        },
    .least = 1,
    .most = 1,
    .run = run,
};
