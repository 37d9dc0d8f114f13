/* SELECTION: the options with which commands choose rows of a column, and an iterator over those rows. */
#pragma once

#include "tools/client.h"

#include <time.h>

/* NULL is an option that was not given, and with none every row is chosen. */
typedef struct {
    char *row;
    char *start, *stop;
    char *prefix;          /* a subtree: sub-1 does not take in sub-10 */
    char *glob;            /* for the whole key; a star matches slashes too */
    char *skip;            /* the file of a key list, whose rows and subtrees are left out */
    char *where;           /* see tools/sql/where.h */
    gboolean with_parents; /* also the files directly inside each ancestor of a chosen row */

    /* These are for the command to set. */
    bool with_directories; /* give the chosen directories too */
    bool with_unfinished;  /* and the files that an upload has not finished */
    bool with_values;      /* fill in `value` */
} SelectionOptions;

/* Entries for a command's GOptionEntry array. `options` is a static SelectionOptions. */
/* clang-format off */
#define SELECTION_OPTION_ENTRIES(options) \
    {"row", 0, 0, G_OPTION_ARG_FILENAME, &(options).row, "Choose this row", "KEY"}, \
    {"start", 0, 0, G_OPTION_ARG_FILENAME, &(options).start, "Choose the rows from this key on", "KEY"}, \
    {"stop", 0, 0, G_OPTION_ARG_FILENAME, &(options).stop, "Choose the rows before this key", "KEY"}, \
    {"prefix", 0, 0, G_OPTION_ARG_FILENAME, &(options).prefix, "Choose this key and all below it", "KEY"}, \
    {"glob", 0, 0, G_OPTION_ARG_FILENAME, &(options).glob, \
     "Only keys that match; * matches / too", "PATTERN"}, \
    {"skip", 0, 0, G_OPTION_ARG_FILENAME, &(options).skip, \
     "Leave out each key in FILE, one a line, and all below it", "FILE"}, \
    {"where", 0, 0, G_OPTION_ARG_FILENAME, &(options).where, \
     "Only rows whose cells, or their nearest ancestor's, meet this condition", "SQL"}, \
    {"with-parents", 0, 0, G_OPTION_ARG_NONE, &(options).with_parents, \
     "Add the files directly inside each ancestor, as BIDS tools need", NULL}
/* clang-format on */

/* Checks what needs no mount, so a failure is a wrong call. Errors: EINVAL, ENAMETOOLONG. */
bool selection_options_check(const SelectionOptions *options, GError **error);

/* Whether some option narrows the choice to less than the whole column. */
bool selection_options_narrow(const SelectionOptions *options);

/* Like client_connect(), for commands that take MNT/TABLE/COLUMN. */
Client *selection_connect(const char *column, GError **error);

/* A row's name and attributes. Its bytes are read through the mount, at MOUNT/TABLE/COLUMN/KEY. */
typedef struct {
    const char *key;
    uint32_t mode; /* with the type: a row may be a symbolic link or a special file */
    uint64_t size;
    struct timespec mtime;
    Slice value;         /* of a readable file of up to 64 KiB; else its `data` is NULL */
    bool is_parent_file; /* only --with-parents has added it */
} ChosenRow;

/* One thread uses a selection at a time. */
typedef struct Selection Selection;

/* `column` is "TABLE/COLUMN", as in the path of a Client. The rows are those that the client's user can list,
 * and are read a page at a time, so changes made meanwhile may or may not show.
 *
 * Ownership: `options` is copied. `client` is borrowed until selection_free(), and is free for other calls
 *            between those of the selection.
 * Errors:    those of selection_options_check(); ENOENT and EACCES for the column; a bad skip list or
 *            condition. Each names its cause. */
Selection *selection_open(Client *client, const char *column, const SelectionOptions *options,
                          GError **error);

/* The next row in key order, borrowed until the next call. NULL at the end, or with an error.
 * If a directory in the range or a cell of the condition was closed to the user, all other rows come first,
 * and then EACCES names it. At the end it warns of text that the condition compared with a number. */
const ChosenRow *selection_next(Selection *selection, GError **error);

/* Starts again, in another column of the same table. The skip list, which may have been a pipe, is kept. */
void selection_restart(Selection *selection, const char *column);

/* Warns of keys in the skip list that name nothing in any of these columns (TABLE/COLUMN, ending with NULL).
 * Returns false if there are any, or no keys at all. It looks through the mount, as this process's user. */
bool selection_review_skip_list(const Selection *selection, const char *const *columns);

/* Likewise warns if, in the current column, --prefix names nothing or --row a directory. */
void selection_review_key(const Selection *selection);

void selection_free(Selection *selection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selection, selection_free)
