/* What every subcommand shares. */
#pragma once

#include "base/error.h"
#include "base/json.h"

#define PROGRAM_SUMMARY "A filesystem that is a data registry and an image store"
#define PROGRAM_EXAMPLE                                                                                      \
    "  regionfs mount store mnt\n  regionfs import mnt data.json\n  ls mnt/search/flood+insurance"

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_WRONG_CALL = 2 };

/* --help, the manual pages and the completion all come from these. Lines of `details` that are indented keep
 * their layout, and "a|b|c" in `arguments` or in an option's placeholder lists words to complete. */
typedef struct {
    const char *name;
    const char *arguments;        /* as in the usage line */
    const char *summary;          /* one line */
    const char *details;          /* the rest of --help, ending with an example */
    const GOptionEntry *options;  /* may be NULL; use G_OPTION_ARG_FILENAME, which keeps bytes as typed */
    int least, most;              /* the number of arguments; `most` is -1 for any */
    int (*run)(char **arguments); /* returns the exit status; `arguments` ends with NULL */
} Command;

/* Parses `arguments`, which start with the command's name, and runs it. Returns the exit status. */
int command_run(const Command *command, char **arguments);

/* The option that `argument` names, as "--NAME" or "--NAME=VALUE", or NULL. */
const GOptionEntry *command_option_in(const GOptionEntry *options, const char *argument);

/* Each prints to standard error and returns the exit status. */
int command_fail(const GError *error);
int command_wrong_call(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The errno value of the last error given to command_fail(), or 0. */
int command_failure(void);

/* main() checks standard output once, at the end. */
void command_print_json(const json_t *value);

/* Rewrites one line of standard error, if that is a terminal, a few times a second. */
void command_progress(const char *format, ...) G_GNUC_PRINTF(1, 2);
void command_progress_end(void);

/* Every command, in the groups of the overview. Each list ends with NULL. */
extern const Command *const *const command_groups[];

/* Each returns NULL if there is none. */
const Command *command_at(size_t index);
const Command *command_named(const char *name);

extern const Command mount_command, unmount_command, table_command, regions_command, keygen_command,
    import_command, search_command, rerank_command, check_command, scrub_command, backup_command,
    restore_command, service_command;
extern const Command upload_command, retrieve_command, scan_command, delete_command, move_command,
    load_command, sql_command;
extern const Command job_command, flow_command, watch_command, console_command, user_command;
extern const Command cluster_command, node_command, balancer_command, nodes_command, health_command,
    balance_command, drain_command, forget_command, capacity_command;
