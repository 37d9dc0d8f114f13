#include "base/age.h"
#include "base/io.h"
#include "tools/command.h"
#include "tools/flow/follower.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

static char *since, *cursor_file, *keep;
static gboolean once, stop;

static const GOptionEntry options[] = {
    {"since", 0, 0, G_OPTION_ARG_FILENAME, &since, "Start after this cursor, or at the \"oldest\" change",
     "CURSOR"},
    {"cursor-file", 0, 0, G_OPTION_ARG_FILENAME, &cursor_file,
     "Start after the cursor in this file, and keep it up to date", "FILE"},
    {"once", 0, 0, G_OPTION_ARG_NONE, &once, "End after the changes so far", NULL},
    {"keep", 0, 0, G_OPTION_ARG_FILENAME, &keep, "Keep the table's changes this long; 7d at first", "AGE"},
    {"stop", 0, 0, G_OPTION_ARG_NONE, &stop, "Stop recording the table's changes, and delete them", NULL},
    {0},
};

static bool print_lines(G_GNUC_UNUSED const json_t *item, Slice lines, G_GNUC_UNUSED void *data,
                        GError **error)
{
    return !lines.size || (fwrite(lines.data, 1, lines.size, stdout) == lines.size && fflush(stdout) == 0) ||
           error_set_errno(error, "cannot write the changes");
}

static bool load_cursor(Follower *follower, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (since || !cursor_file)
        follower->cursor = g_strdup(since);
    else if (g_file_get_contents(cursor_file, &follower->cursor, NULL, &cause))
        g_strstrip(follower->cursor);
    return !cause || g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_NOENT) || error_move(error, &cause);
}

/* The cursor must not survive a power cut that the lines before it do not. A pipe cannot be synced. */
static bool save_cursor(const char *cursor, GError **error)
{
    if (!cursor_file)
        return true;
    if (fdatasync(STDOUT_FILENO) != 0 && errno != EINVAL && errno != EROFS)
        return error_set_errno(error, "cannot write the changes");
    g_autofree char *line = g_strconcat(cursor, "\n", NULL);
    return io_replace_file(cursor_file, slice_of(line, strlen(line)), 0666, error);
}

static bool take_turn(Follower *follower, GError **error)
{
    g_autofree char *before = g_strdup(follower->cursor);
    if (follower_poll(follower, print_lines, error))
        return g_strcmp0(before, follower->cursor) == 0 || save_cursor(follower->cursor, error);
    int code = error_code(*error);
    if (before && (code == ERANGE || code == ENODATA)) {
        g_autoptr(GError) cause = g_steal_pointer(error);
        error_set(error, code,
                  "cannot go on from the cursor %s: %s; watch again without it, then scan the table", before,
                  cause->message);
    } else if (before && code == EINVAL) {
        g_prefix_error(error, "\"%s\": ", before);
    }
    return false;
}

/* Returns false if the reader of standard output has gone, as `head` does. */
static bool rest(double seconds)
{
    return poll(&(struct pollfd){STDOUT_FILENO, 0, 0}, 1, (int)(seconds * 1000)) <= 0;
}

static bool follow(Follower *follower, const char *path, GError **error)
{
    bool is_from_now = !follower->cursor;
    if (!take_turn(follower, error) || (since && !save_cursor(follower->cursor, error)))
        return false;
    if (is_from_now)
        fprintf(stderr, "regionfs: watching %s from the cursor %s\n", path, follower->cursor);
    json_object_del(follower->request, "keep");
    json_object_del(follower->request, "is_first");
    while (!(once && follower->pause > 0) && rest(follower->pause))
        if (!take_turn(follower, error))
            return false;
    return true;
}

static bool keeps_cursor_in_sight(const Follower *follower)
{
    g_autofree char *directory = cursor_file ? g_path_get_dirname(cursor_file) : NULL;
    g_autoptr(Client) home = directory ? client_connect(directory, NULL) : NULL;
    return home && g_str_equal(home->mount, follower->client->mount) &&
           follower_sees(follower->client->path, home->path);
}

static int run(char **arguments)
{
    g_autoptr(GError) error = NULL;
    uint64_t seconds = 0;
    if (keep && !age_parse(keep, &seconds, &error))
        return command_wrong_call("--keep: %s", error->message);
    if (stop && (since || cursor_file || keep || once))
        return command_wrong_call("--stop goes with no other option");
    g_auto(Follower) follower = {0};
    if (!load_cursor(&follower, &error) || !follower_connect(&follower, arguments[0], &error))
        return command_fail(error);
    if ((stop || keep) && json_object_get(follower.request, "column"))
        return command_wrong_call("--%s is for a whole table, so name no column", stop ? "stop" : "keep");
    if (keeps_cursor_in_sight(&follower))
        return command_wrong_call("saving %s would be a change itself; keep it outside %s", cursor_file,
                                  arguments[0]);
    json_object_set_new(follower.request, "keep", json_integer((json_int_t)seconds));
    json_object_set_new(follower.request, "stop", json_boolean(stop));
    json_object_set_new(follower.request, "is_first", json_true());
    bool is_done = stop ? follower_poll(&follower, NULL, &error) : follow(&follower, arguments[0], &error);
    return is_done ? EXIT_DONE : command_fail(error);
}

const Command watch_command = {
    .name = "watch",
    .arguments = "MNT/TABLE[/COLUMN]",
    .summary = "Print committed changes as JSON Lines",
    .details =
        "Each line has op (put or delete), table, column, key, size, time and cursor. A family stands for\n"
        "its qualifiers too. A table's changes are recorded from its first watch on, whoever makes them,\n"
        "and kept for 7 days or 10 million changes. A cursor that is older than that is an error.\n"
        "Where a private directory has gone, op is rescan, and key is the directory to list again.\n"
        "\n"
        "Example:\n"
        "  regionfs watch mnt/study/image --cursor-file seen | jq -r .key",
    .options = options,
    .least = 1,
    .most = 1,
    .run = run,
};
