#include "tools/bulk/selection.h"

#include "base/error.h"
#include "base/key.h"
#include "base/log.h"
#include "tools/bulk/copy.h"
#include "tools/bulk/pager.h"
#include "tools/command.h"
#include "tools/key_list.h"
#include "tools/sql/bounds.h"
#include "tools/sql/where.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { SKIPPED_KEYS_MAX = 10000000 };

struct Selection {
    PageSource source;
    char *root; /* of the range */
    Bounds bounds;
    char *named; /* by --row or --prefix, or NULL */
    bool is_one_row;
    char *glob;
    GHashTable *skipped; /* keys; may be NULL */
    Where *where;
    bool with_parents, with_directories, with_unfinished;

    Pager *range;
    ChosenRow *chosen;  /* the first of `range`, once it has passed the tests */
    GPtrArray *parents; /* a Pager for each ancestor of a chosen row that may have files left */
    char *entered;      /* the last directory to get one, like all above it; or NULL */
    char *closed;       /* the first directory that could not be listed */
    size_t closed_count;
    bool has_told_doubt;
};

static bool is_set(const char *option)
{
    return option && *option;
}

static bool check_key(const char *name, const char *typed, bool may_be_empty, GError **error)
{
    g_autofree char *key = typed ? key_tidy(typed) : NULL;
    if (key && !*key && !may_be_empty)
        return error_set(error, EINVAL, "--%s is empty; give it a key, or leave it out", name);
    if (!key || key_validate(key, error))
        return true;
    g_prefix_error(error, "--%s: ", name);
    return false;
}

static bool check_filled(const char *name, const char *text, GError **error)
{
    return !text || *text || error_set(error, EINVAL, "--%s is empty; fill it in, or leave it out", name);
}

static char *tidy_bound(const char *typed)
{
    return key_tidy(typed ? typed : "");
}

bool selection_options_check(const SelectionOptions *options, GError **error)
{
    if (!!options->row + !!options->prefix + (options->start || options->stop) > 1)
        return error_set(error, EINVAL, "give only one of --row, --prefix, and --start with --stop");
    g_autofree char *start = tidy_bound(options->start), *stop = tidy_bound(options->stop);
    if (*stop && key_compare(start, stop) > 0)
        return error_set(error, EINVAL, "--start %s comes after --stop %s; keys sort byte by byte", start,
                         stop);
    if (options->glob && *options->glob == '/') /* as "$SUBJECT/..." does if the variable is empty */
        return error_set(error, EINVAL, "--glob %s starts with /, which no key does", options->glob);
    return check_key("row", options->row, false, error) &&
           check_key("prefix", options->prefix, false, error) &&
           check_key("start", options->start, true, error) && check_key("stop", options->stop, true, error) &&
           check_filled("glob", options->glob, error) && check_filled("skip", options->skip, error) &&
           check_filled("where", options->where, error);
}

bool selection_options_narrow(const SelectionOptions *options)
{
    g_autofree char *start = tidy_bound(options->start), *stop = tidy_bound(options->stop);
    g_autofree char *glob = tidy_bound(options->glob);
    return *start || *stop || is_set(options->row) || is_set(options->prefix) || glob[strspn(glob, "*")] ||
           is_set(options->where);
}

Client *selection_connect(const char *column, GError **error)
{
    g_autoptr(Client) client = client_connect(column, error);
    if (client && key_depth(client->path) != 2) {
        error_set(error, EINVAL, "%s is no column; name one as %s/TABLE/COLUMN, and a key with --prefix",
                  column, client->mount);
        return NULL;
    }
    return g_steal_pointer(&client);
}

/* Only keys that start with the text before its first wildcard can match a pattern. */
static void narrow_to_glob(Selection *selection)
{
    g_autofree char *plain = g_strndup(selection->glob, strcspn(selection->glob, "*?[\\"));
    g_autofree char *root = key_parent(plain);
    if (!key_validate(plain, NULL) && !(g_str_has_suffix(plain, "/") && key_validate(root, NULL)))
        return;
    bounds_narrow(&selection->bounds, BOUND_GLOB, plain);
    if (key_is_within(root, selection->root)) {
        g_free(selection->root);
        selection->root = g_steal_pointer(&root);
    }
}

static void set_range(Selection *selection, const SelectionOptions *options)
{
    const char *named = options->row ? options->row : options->prefix;
    g_autofree char *start = tidy_bound(named ? named : options->start);
    g_autofree char *stop = options->row ? key_after(start) : tidy_bound(options->stop);
    selection->named = named ? g_strdup(start) : NULL;
    selection->is_one_row = options->row != NULL;
    selection->root = named ? g_strdup(start) : key_ancestor(start, key_common_depth(start, stop));
    selection->bounds = (Bounds){g_strdup(start), *stop ? g_strdup(stop) : NULL};
    if (selection->glob)
        narrow_to_glob(selection);
}

static bool read_skip_list(Selection *selection, const char *path, GError **error)
{
    g_autoptr(GPtrArray) keys = key_list_read(path, SKIPPED_KEYS_MAX, error);
    if (!keys)
        return false;
    selection->skipped = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < keys->len; i++)
        g_hash_table_add(selection->skipped, g_steal_pointer(&keys->pdata[i]));
    return true;
}

static bool is_skipped(const Selection *selection, const char *key)
{
    g_autofree char *above = selection->skipped ? g_strdup(key) : NULL;
    for (char *end = above ? strchr(above, '\0') : NULL; end; end = strrchr(above, '/')) {
        *end = '\0';
        if (g_hash_table_contains(selection->skipped, above))
            return true;
    }
    return false;
}

static void note_closed(void *data, const char *key)
{
    Selection *selection = data;
    if (!is_skipped(selection, key) && selection->closed_count++ == 0)
        selection->closed = key_join(selection->source.column, key);
}

void selection_restart(Selection *selection, const char *column)
{
    g_free(selection->source.column);
    selection->source.column = g_strdup(column);
    g_clear_pointer(&selection->range, pager_free);
    KeyRange range = bounds_range(&selection->bounds);
    selection->range = pager_of_range(&selection->source, selection->root, range.start, range.stop);
    selection->chosen = NULL;
    g_ptr_array_set_size(selection->parents, 0);
    g_clear_pointer(&selection->entered, g_free);
}

Selection *selection_open(Client *client, const char *column, const SelectionOptions *options, GError **error)
{
    if (!selection_options_check(options, error))
        return NULL;
    g_autoptr(Selection) selection = g_new(Selection, 1);
    *selection = (Selection){
        .source = {client, NULL, options->with_values, note_closed, selection},
        .glob = options->glob ? key_tidy(options->glob) : NULL,
        .with_parents = options->with_parents,
        .with_directories = options->with_directories,
        .with_unfinished = options->with_unfinished,
        .parents = g_ptr_array_new_with_free_func((GDestroyNotify)pager_free),
    };
    set_range(selection, options);
    selection_restart(selection, column);
    g_autofree char *table = key_ancestor(column, 1);
    ChosenRow *first;
    if ((options->skip && !read_skip_list(selection, options->skip, error)) ||
        !pager_peek(selection->range, &first, error) ||
        (options->where && !(selection->where = where_open(client, table, options->where, error))))
        return NULL;
    return g_steal_pointer(&selection);
}

static void warn(const char *format, ...) G_GNUC_PRINTF(1, 2);
static void warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *shown = log_printable(text);
    command_progress_end();
    fprintf(stderr, "regionfs: %s\n", shown);
}

static bool names_something(const Client *client, const char *const *columns, const char *key)
{
    for (; *columns; columns++) {
        g_autofree char *path = g_build_filename(client->mount, *columns, key, NULL);
        struct stat status;
        if (lstat(path, &status) == 0 || (errno != ENOENT && errno != ENOTDIR))
            return true;
    }
    return false;
}

bool selection_review_skip_list(const Selection *selection, const char *const *columns)
{
    unsigned count = 0, strays = 0;
    g_autofree void **keys =
        selection->skipped ? g_hash_table_get_keys_as_array(selection->skipped, &count) : NULL;
    const char *first = NULL;
    for (unsigned i = 0; keys && i < count; i++)
        if (!names_something(selection->source.client, columns, keys[i]) &&
            (strays++ == 0 || key_compare(keys[i], first) < 0))
            first = keys[i];
    if (first)
        warn("--skip: there is no key \"%s\"; %u of the %u listed match nothing", first, strays, count);
    if (keys && !count)
        warn("--skip: the file lists no key");
    return !keys || (count && !strays);
}

void selection_review_key(const Selection *selection)
{
    const char *key = selection->named, *column = selection->source.column;
    g_autofree char *path = key ? g_build_filename(selection->source.client->mount, column, key, NULL) : NULL;
    struct stat status;
    bool exists = path && lstat(path, &status) == 0;
    if (exists && selection->is_one_row && S_ISDIR(status.st_mode))
        warn("--row: %s/%s is a directory; --prefix chooses the rows below it", column, key);
    else if (path && !exists && errno == ENOENT && !selection->is_one_row)
        warn("--prefix: there is no key \"%s\"; for keys that only start so, use --glob '%s*'", key, key);
}

void selection_free(Selection *selection)
{
    g_ptr_array_unref(selection->parents);
    pager_free(selection->range);
    g_clear_pointer(&selection->where, where_free);
    g_clear_pointer(&selection->skipped, g_hash_table_unref);
    g_free(selection->source.column);
    g_free(selection->root);
    bounds_clear(&selection->bounds);
    g_free(selection->named);
    g_free(selection->glob);
    g_free(selection->entered);
    g_free(selection->closed);
    g_free(selection);
}

static bool is_eligible(const Selection *selection, const ChosenRow *row, bool with_directories)
{
    return (with_directories || !S_ISDIR(row->mode)) && !is_skipped(selection, row->key) &&
           (selection->with_unfinished || !g_str_has_suffix(row->key, UNFINISHED_UPLOAD));
}

static void enter_parents(Selection *selection, const char *key)
{
    unsigned first = selection->entered ? key_common_depth(selection->entered, key) + 1 : 0;
    for (unsigned depth = first, end = key_depth(key); depth < end; depth++) {
        g_free(selection->entered);
        selection->entered = key_ancestor(key, depth);
        g_ptr_array_add(selection->parents, pager_of_directory(&selection->source, selection->entered));
    }
}

/* Leaves `chosen` NULL at the end of the range. */
static bool find_chosen(Selection *selection, GError **error)
{
    for (ChosenRow *row; !selection->chosen;) {
        if (!pager_peek(selection->range, &row, error))
            return false;
        if (!row)
            return true;
        pager_take(selection->range);
        bool holds = is_eligible(selection, row, selection->with_directories) &&
                     (!selection->glob || fnmatch(selection->glob, row->key, 0) == 0);
        if (holds && selection->where && !where_holds(selection->where, row->key, &holds, error))
            return false;
        if (holds && selection->with_parents)
            enter_parents(selection, row->key);
        selection->chosen = holds ? row : NULL;
    }
    return true;
}

static bool peek_file(const Selection *selection, Pager *directory, ChosenRow **file, GError **error)
{
    for (; pager_peek(directory, file, error); pager_take(directory))
        if (!*file || is_eligible(selection, *file, false))
            return true;
    return false;
}

/* Finds the least key among the ancestors' files that are left. `*file` is NULL if there is none. */
static bool find_parent_file(Selection *selection, Pager **directory, ChosenRow **file, GError **error)
{
    *file = NULL;
    for (size_t i = selection->parents->len; i > 0; i--) {
        ChosenRow *head;
        if (!peek_file(selection, selection->parents->pdata[i - 1], &head, error))
            return false;
        if (!head) {
            g_ptr_array_remove_index(selection->parents, i - 1);
        } else if (!*file || key_compare(head->key, (*file)->key) < 0) {
            *directory = selection->parents->pdata[i - 1];
            *file = head;
        }
    }
    return true;
}

static void review_end(Selection *selection, GError **error)
{
    const char *hidden = selection->where ? where_first_hidden(selection->where) : NULL;
    const char *doubt = selection->where && !selection->has_told_doubt ? where_doubt(selection->where) : NULL;
    if (doubt)
        warn("--where: %s", doubt);
    selection->has_told_doubt |= doubt != NULL;
    if (selection->closed)
        error_set(error, EACCES, "you may not list %s%s, so the choice is not whole; --skip leaves it out",
                  selection->closed, selection->closed_count > 1 ? " and other directories" : "");
    else if (hidden)
        error_set(error, EACCES,
                  "the condition needs %s, which you may not read, so the choice is not whole; "
                  "--skip leaves its rows out",
                  hidden);
}

const ChosenRow *selection_next(Selection *selection, GError **error)
{
    Pager *directory = NULL;
    ChosenRow *file;
    if (!find_chosen(selection, error) || !find_parent_file(selection, &directory, &file, error))
        return NULL;
    int order = !file ? 1 : selection->chosen ? key_compare(file->key, selection->chosen->key) : -1;
    if (order <= 0)
        pager_take(directory);
    if (order < 0) {
        file->is_parent_file = true;
        return file;
    }
    if (!selection->chosen)
        review_end(selection, error);
    return g_steal_pointer(&selection->chosen);
}
