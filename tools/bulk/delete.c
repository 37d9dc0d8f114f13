/* regionfs delete. The whole choice is made before anything goes, since --where may read cells that are to be
 * deleted, and a choice that fails halfway must delete nothing. */
#include "tools/command.h"

#include "base/io.h"
#include "base/key.h"
#include "base/log.h"
#include "tools/bulk/selection.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAMES_PER_CALL = 1000 };

static SelectionOptions chosen = {.with_directories = true, .with_unfinished = true};
static gboolean whole_column, all_columns, dry_run, as_json;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

typedef struct {
    Client *client;
    /* Each column's name and then its keys, with each directory after its content. A record is a letter, c, f
     * or d, and a text that ends with NUL. It is a file, so that memory does not limit a deletion. */
    FILE *list;
    uint64_t chosen, deleted, refused;

    char *column; /* of the next call */
    GByteArray *names;
    size_t name_count;
} Deletion;

static void deletion_clear(Deletion *deletion)
{
    g_free(deletion->column);
    g_byte_array_unref(deletion->names);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Deletion, deletion_clear)

/* The caller checks the file's error once, at the end. */
static void note(const Deletion *deletion, char kind, const char *text)
{
    fprintf(deletion->list, "%c%s%c", kind, text, '\0');
}

/* Notes the directories of the stack that `key` has left behind. */
static void leave_directories(const Deletion *deletion, GPtrArray *stack, const char *key)
{
    while (stack->len && !key_is_within(key, stack->pdata[stack->len - 1])) {
        note(deletion, 'd', stack->pdata[stack->len - 1]);
        g_ptr_array_remove_index(stack, stack->len - 1);
    }
}

static bool choose_in(Deletion *deletion, Selection *selection, const char *column, GError **error)
{
    selection_restart(selection, column);
    if (chosen.row || !all_columns) /* a subject need not be in every column */
        selection_review_key(selection);
    g_autoptr(GPtrArray) stack = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) cause = NULL;
    note(deletion, 'c', column);
    for (const ChosenRow *row; (row = selection_next(selection, &cause));) {
        leave_directories(deletion, stack, row->key);
        if (S_ISDIR(row->mode)) {
            g_ptr_array_add(stack, g_strdup(row->key));
            continue;
        }
        note(deletion, 'f', row->key);
        command_progress("%" PRIu64 " rows chosen", ++deletion->chosen);
    }
    leave_directories(deletion, stack, "");
    return !cause || error_move(error, &cause);
}

static bool is_in_condition(const char *column)
{
    return chosen.where && strcasestr(chosen.where, key_name(column));
}

/* The columns of the condition go last, so that a run after an interruption makes the same choice. */
static int deletion_order(const void *a, const void *b)
{
    return is_in_condition(*(char *const *)a) - is_in_condition(*(char *const *)b);
}

/* Another user's job keeps its output in such a column, and must not stop deletions for as long as it runs.
 */
static bool is_closed_staging(const char *table, const char *column)
{
    g_autofree char *path = g_build_filename(table, column, NULL);
    bool is_closed = *column == '.' && access(path, R_OK | X_OK) != 0;
    g_autofree char *shown = is_closed && all_columns ? log_printable(path) : NULL;
    if (shown)
        fprintf(stderr, "regionfs: %s is left as it is: you may not list it\n", shown);
    return is_closed;
}

static bool add_other_columns(const Client *client, GPtrArray *columns, GError **error)
{
    g_autofree char *table = key_parent(client->path);
    g_autofree char *path = g_build_filename(client->mount, table, NULL);
    g_autoptr(GDir) directory = g_dir_open(path, 0, error);
    for (const char *name; directory && (name = g_dir_read_name(directory));)
        if (strcmp(name, key_name(client->path)) != 0 && !is_closed_staging(path, name))
            g_ptr_array_add(columns, key_join(table, name));
    g_ptr_array_sort(columns, deletion_order);
    return directory != NULL;
}

static bool choose(Deletion *deletion, GError **error)
{
    Client *client = deletion->client;
    g_autoptr(Selection) selection = selection_open(client, client->path, &chosen, error);
    g_autoptr(GPtrArray) columns = g_ptr_array_new_null_terminated(1, g_free, true);
    g_ptr_array_add(columns, g_strdup(client->path));
    if (!selection || ((all_columns || chosen.skip) && !add_other_columns(client, columns, error)))
        return false;
    /* A mistyped key would leave unspared the very rows that it was meant for. */
    if (!selection_review_skip_list(selection, (const char *const *)columns->pdata))
        return error_set(error, EINVAL, "each line of %s must be a key of the table: a path below a column",
                         chosen.skip);
    if (!all_columns)
        return choose_in(deletion, selection, client->path, error);
    for (size_t i = 0; i < columns->len; i++)
        if (!choose_in(deletion, selection, columns->pdata[i], error))
            return false;
    return true;
}

static bool on_refusal(const json_t *item, G_GNUC_UNUSED Slice blob, void *data, G_GNUC_UNUSED GError **error)
{
    g_autoptr(GError) refusal = g_error_new(RFS_ERROR, EACCES, "%s", json_string_value(item));
    command_fail(refusal);
    ((Deletion *)data)->refused++;
    return true;
}

static bool send_names(Deletion *deletion, bool is_last, GError **error)
{
    if (!deletion->column)
        return true;
    g_autoptr(json_t) request = json_pack("{s:o,s:b,s:b}", "column", json_exact(deletion->column), "dry_run",
                                          dry_run, "sync", is_last);
    g_autoptr(json_t) count = client_call(deletion->client, "delete", request,
                                          slice_of_array(deletion->names), on_refusal, deletion, error);
    deletion->deleted += json_integer_value(count);
    g_byte_array_set_size(deletion->names, 0);
    deletion->name_count = 0;
    command_progress("%" PRIu64 " of %" PRIu64 " rows", deletion->deleted, deletion->chosen);
    return count != NULL;
}

static void print_row(const char *column, const char *key)
{
    g_autofree char *name = key_join(all_columns ? key_name(column) : "", key);
    g_autofree char *shown = log_printable(name);
    command_progress_end();
    puts(shown);
}

static bool take_record(Deletion *deletion, char kind, const char *text, GError **error)
{
    if ((kind == 'c' || deletion->name_count == NAMES_PER_CALL) && !send_names(deletion, false, error))
        return false;
    if (kind == 'c') {
        g_free(deletion->column);
        deletion->column = g_strdup(text);
        return true;
    }
    if (kind == 'f' && dry_run && !as_json)
        print_row(deletion->column, text);
    put_u8(deletion->names, kind == 'd');
    put_string(deletion->names, text);
    deletion->name_count++;
    return true;
}

static bool delete_listed(Deletion *deletion, GError **error)
{
    if (fflush(deletion->list) != 0 || ferror(deletion->list) || fseek(deletion->list, 0, SEEK_SET) != 0)
        return error_set_errno(error, "nothing was deleted: cannot write a temporary file");
    g_autofree char *record = NULL;
    for (size_t room = 0; getdelim(&record, &room, '\0', deletion->list) > 0;)
        if (!take_record(deletion, *record, record + 1, error))
            return false;
    return ferror(deletion->list) ? error_set_errno(error, "cannot read a temporary file")
                                  : send_names(deletion, true, error);
}

static void report(const Deletion *deletion)
{
    command_progress_end();
    g_autoptr(json_t) counts = json_pack("{s:I,s:I,s:b}", "deleted", (json_int_t)deletion->deleted, "refused",
                                         (json_int_t)deletion->refused, "dry_run", dry_run);
    if (as_json)
        command_print_json(counts);
    else
        printf("%s %" PRIu64 " row%s\n", dry_run ? "would delete" : "deleted", deletion->deleted,
               deletion->deleted == 1 ? "" : "s");
}

static bool check_call(GError **error)
{
    bool is_narrow = selection_options_narrow(&chosen);
    if (!selection_options_check(&chosen, error))
        return false;
    if (chosen.with_parents)
        return error_set(error, EINVAL, "--with-parents would delete files that the other rows need");
    if (whole_column && is_narrow)
        return error_set(error, EINVAL, "--all is for the whole column, and takes no option but --skip");
    return whole_column || is_narrow ||
           error_set(error, EINVAL,
                     "no option narrows the choice, so nothing was deleted; the whole column needs --all");
}

static FILE *open_list(GError **error)
{
    Fd fd = io_open_scratch(error);
    FILE *list = fd < 0 ? NULL : fdopen(fd, "w+");
    if (fd >= 0 && !list) {
        error_set_errno(error, "cannot open a temporary file");
        close(fd);
    }
    return list;
}

static int run(char **arguments)
{
    g_autoptr(GError) error = NULL;
    if (!check_call(&error))
        return command_wrong_call("%s", error->message);
    g_autoptr(Client) client = selection_connect(arguments[0], &error);
    g_autoptr(FILE) list = client ? open_list(&error) : NULL;
    g_auto(Deletion) deletion = {.client = client, .list = list, .names = g_byte_array_new()};
    if (!list || !choose(&deletion, &error)) {
        g_prefix_error(&error, "nothing was deleted: ");
        return command_fail(error);
    }
    delete_listed(&deletion, &error);
    report(&deletion);
    return error ? command_fail(error) : deletion.refused ? EXIT_FAILED : EXIT_DONE;
}

const Command delete_command = {
    .name = "delete",
    .arguments = "MNT/TABLE/COLUMN",
    .summary = "Delete the chosen rows",
    .details =
        "A chosen directory goes too, if it is then empty. There is no undo, so try --dry-run first.\n\n"
        "Example:\n  regionfs delete mnt/study/image --prefix ds003/sub-01 --all-columns",
    .options =
        (const GOptionEntry[]){
            SELECTION_OPTION_ENTRIES(chosen),
            {"all", 0, 0, G_OPTION_ARG_NONE, &whole_column, "Choose the whole column", NULL},
            {"all-columns", 0, 0, G_OPTION_ARG_NONE, &all_columns,
             "Make the choice in every column of the table", NULL},
            {"dry-run", 0, 0, G_OPTION_ARG_NONE, &dry_run, "List the rows, and delete nothing", NULL},
            {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print the counts as JSON", NULL},
            G_OPTION_ENTRY_NULL,
        },
    .least = 1,
    .most = 1,
    .run = run,
};
