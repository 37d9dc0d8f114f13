/* regionfs retrieve: the chosen rows out of a column. */
#include "tools/command.h"

#include "base/key.h"
#include "base/size.h"
#include "tools/bulk/copy.h"
#include "tools/bulk/destinations.h"
#include "tools/bulk/fetch_file.h"
#include "tools/bulk/selection.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static SelectionOptions chosen;
static char *target_path, *destinations_path;
static gboolean as_json;
static int threads = CREW_THREADS_DEFAULT;

static int open_column(const Client *client, GError **error)
{
    g_autofree char *path = g_build_filename(client->mount, client->path, NULL);
    int column = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (column < 0)
        error_set_errno(error, "cannot open %s", path);
    return column;
}

/* Copies made inside the column would be chosen in their turn, without end. */
static int open_target(const Client *client, GError **error)
{
    g_autoptr(Client) inside = client_connect(target_path, NULL);
    if (inside && strcmp(inside->mount, client->mount) == 0 && key_is_within(inside->path, client->path)) {
        error_set(error, EINVAL, "%s is inside the column itself; cp copies there", target_path);
        return -1;
    }
    int target = g_mkdir_with_parents(target_path, ACCESSPERMS) == 0
                     ? open(target_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                     : -1;
    if (target < 0)
        error_set_errno(error, "cannot make the directory %s", target_path);
    return target;
}

/* A regionfs mount hears only of the second. */
static bool make_durable(int directory, const char *name, GError **error)
{
    return (directory >= 0 && syncfs(directory) == 0 && (fsync(directory) == 0 || errno == EINVAL)) ||
           error_set_errno(error, "cannot make the copies in %s durable", name);
}

static void make_directory(const Retriever *retriever, const char *key, GError **error)
{
    g_autofree char *inside = key_join(key, ".");
    g_auto(Fd) directory = make_parent_like(retriever->target, inside, retriever->column, error);
    if (directory < 0)
        g_prefix_error(error, "cannot make the directory %s: ", key);
}

static bool retrieve_to_directory(Client *client, Selection *selection, int column, CopyCounts *counts,
                                  GError **error)
{
    g_auto(Fd) target = open_target(client, error);
    if (target < 0)
        return false;
    Retriever retriever = {column, target};
    Crew *crew = crew_start(threads, 0, fetch_file, &retriever);
    g_autoptr(GError) cause = NULL, later = NULL;
    for (const ChosenRow *row; (row = selection_next(selection, &cause));) {
        if (S_ISDIR(row->mode))
            make_directory(&retriever, row->key, later ? NULL : &later);
        else if (!crew_add(crew, fetch_new(row->key, row->mode, NULL)))
            break;
    }
    *counts = crew_finish(crew);
    return make_durable(target, target_path, error) && (!cause || error_move(error, &cause)) &&
           (!later || error_move(error, &later));
}

static void check_is_row(Destinations *destinations, Destination *destination, int column)
{
    g_auto(Fd) parent = open_parent_beneath(column, destination->key, false, NULL);
    struct stat status;
    if (parent < 0 || fstatat(parent, key_name(destination->key), &status, AT_SYMLINK_NOFOLLOW) != 0)
        listing_complain(&destinations->listing, destination->line, "there is no row %s that you can reach",
                         destination->key);
    else if (S_ISDIR(status.st_mode))
        listing_complain(&destinations->listing, destination->line, "%s is a directory; list its rows",
                         destination->key);
    else
        destination->mode = status.st_mode;
}

static bool make_all_durable(const Destinations *destinations, GError **error)
{
    g_autoptr(GHashTable) devices = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < destinations->all->len; i++) {
        const Destination *destination = destinations->all->pdata[i];
        g_autofree char *parent = g_path_get_dirname(destination->path);
        struct stat status;
        if (!destination->is_chosen || stat(parent, &status) != 0 ||
            !g_hash_table_add(devices, GSIZE_TO_POINTER(status.st_dev)))
            continue;
        g_auto(Fd) directory = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (!make_durable(directory, parent, error))
            return false;
    }
    return true;
}

/* Without a selection, a few listed rows need no pass over the column. */
static bool choose_listed(Selection *selection, const Destinations *destinations, GError **error)
{
    bool takes_all = !selection_options_narrow(&chosen) && !chosen.skip;
    for (size_t i = 0; i < destinations->all->len; i++)
        ((Destination *)destinations->all->pdata[i])->is_chosen = takes_all;
    g_autoptr(GError) cause = NULL;
    uint64_t unlisted = 0;
    size_t left = takes_all ? 0 : destinations->all->len;
    for (const ChosenRow *row; !takes_all && (row = selection_next(selection, &cause));) {
        Destination *destination = g_hash_table_lookup(destinations->by_key, row->key);
        unlisted += !destination;
        left -= destination != NULL;
        if (destination)
            destination->is_chosen = true;
    }
    if (unlisted && selection_options_narrow(&chosen))
        fprintf(stderr, "regionfs: %" PRIu64 " of the chosen rows had no destination\n", unlisted);
    return !cause || !left || error_move(error, &cause);
}

static bool retrieve_to_list(Selection *selection, int column, CopyCounts *counts, GError **error)
{
    g_autoptr(Destinations) destinations = destinations_read(destinations_path, error);
    for (size_t i = 0; destinations && i < destinations->all->len; i++)
        check_is_row(destinations, destinations->all->pdata[i], column);
    if (!destinations || !listing_check(&destinations->listing, error)) {
        g_prefix_error(error, "nothing was written: ");
        return false;
    }
    g_autoptr(GError) cause = NULL;
    choose_listed(selection, destinations, &cause);
    Retriever retriever = {column, -1};
    Crew *crew = crew_start(threads, 0, fetch_file, &retriever);
    for (size_t i = 0; i < destinations->all->len; i++) {
        const Destination *each = destinations->all->pdata[i];
        if (each->is_chosen && !crew_add(crew, fetch_new(each->key, each->mode, each->path)))
            break;
    }
    *counts = crew_finish(crew);
    return make_all_durable(destinations, error) && (!cause || error_move(error, &cause));
}

static void report(CopyCounts counts)
{
    g_autofree char *bytes = size_text(counts.bytes);
    g_autoptr(json_t) json = json_pack("{s:I,s:I,s:I,s:I}", "retrieved", (json_int_t)counts.copied,
                                       "unchanged", (json_int_t)counts.unchanged, "failed",
                                       (json_int_t)counts.failed, "bytes", (json_int_t)counts.bytes);
    if (as_json)
        command_print_json(json);
    else
        printf("%" PRIu64 " retrieved (%s written), %" PRIu64 " unchanged, %" PRIu64 " failed\n",
               counts.copied, bytes, counts.unchanged, counts.failed);
}

static int run(char **arguments)
{
    g_autoptr(GError) error = NULL;
    if (!target_path == !destinations_path || (target_path && !*target_path))
        return command_wrong_call("give either --to DIR or --destinations FILE");
    if (!crew_check_threads(threads, &error) || !selection_options_check(&chosen, &error))
        return command_wrong_call("%s", error->message);
    /* A whole subtree keeps its empty directories. With a filter, most would be those that it emptied. */
    chosen.with_directories = target_path && !chosen.row && !chosen.glob && !chosen.where;
    g_autoptr(Client) client = selection_connect(arguments[0], &error);
    g_autoptr(Selection) selection = client ? selection_open(client, client->path, &chosen, &error) : NULL;
    g_auto(Fd) column = selection ? open_column(client, &error) : -1;
    if (column < 0)
        return command_fail(error);
    selection_review_skip_list(selection, (const char *const[]){client->path, NULL});
    selection_review_key(selection);
    CopyCounts counts = {0};
    bool is_whole = target_path ? retrieve_to_directory(client, selection, column, &counts, &error)
                                : retrieve_to_list(selection, column, &counts, &error);
    bool has_any = counts.copied || counts.unchanged || counts.failed;
    if (is_whole && !has_any && chosen.row)
        error_set(&error, ENOENT, "%s has no row %s", client->path, chosen.row);
    if (has_any || !error)
        report(counts);
    return error ? command_fail(error) : counts.failed ? EXIT_FAILED : EXIT_DONE;
}

const Command retrieve_command = {
    .name = "retrieve",
    .arguments = "MNT/TABLE/COLUMN",
    .summary = "Copy the chosen rows out, and verify them",
    .details =
        "Files at the destination are replaced if they differ, so it can be run again after an "
        "interruption. The file of --destinations is a TSV or CSV of key and destination.\n\nExample:\n"
        "  regionfs retrieve mnt/study/image --where \"meta:age > 30\" --with-parents --to cohort",
    .options =
        (const GOptionEntry[]){
            SELECTION_OPTION_ENTRIES(chosen),
            {"to", 0, 0, G_OPTION_ARG_FILENAME, &target_path, "Put each row at its key below DIR", "DIR"},
            {"destinations", 0, 0, G_OPTION_ARG_FILENAME, &destinations_path,
             "Put each listed row at its own path", "FILE"},
            CREW_OPTION_ENTRY(threads),
            {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print the counts as JSON", NULL},
            G_OPTION_ENTRY_NULL,
        },
    .least = 1,
    .most = 1,
    .run = run,
};
