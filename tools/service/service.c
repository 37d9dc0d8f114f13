/* Each action returns the exit status. The units start again after EXIT_FAILED, but not EXIT_WRONG_CALL. */
#include "base/error.h"
#include "base/log.h"
#include "tools/command.h"
#include "tools/service/setup.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* For what only an administrator can put right. A disk that is away may just be late. */
static int refuse(const GError *error)
{
    command_fail(error);
    return g_error_matches(error, RFS_ERROR, ENOMEDIUM) ? EXIT_FAILED : EXIT_WRONG_CALL;
}

static int judge(int status)
{
    static const int lasting[] = {EINVAL, EACCES, EPERM, ENOENT, ENOTDIR, ENODEV, ENOTSUP, EKEYREJECTED};
    for (size_t i = 0; status == EXIT_FAILED && i < G_N_ELEMENTS(lasting); i++)
        if (command_failure() == lasting[i])
            return EXIT_WRONG_CALL;
    return status;
}

static void add_option(GStrvBuilder *words, const char *option, const char *value)
{
    if (value)
        g_strv_builder_add_many(words, option, value, NULL);
}

/* Runs the command that `words` spell, as the unit's user. */
static int run_as_user(GStrvBuilder *words, bool reads_all)
{
    g_auto(GStrv) arguments = g_strv_builder_end(words);
    g_autoptr(GError) error = NULL;
    if (!setup_become_user(reads_all, &error))
        return refuse(error);
    return judge(command_run(command_named(arguments[0]), arguments));
}

static bool drop_privileges(GError **error)
{
    return setup_become_user(false, error);
}

typedef struct {
    const MountOptions *mount;
    bool is_done;
} Start;

static void announce(void *data)
{
    Start *start = data;
    start->is_done = true;
    g_message("mounted %s at %s", start->mount->store, start->mount->mount_point);
}

static bool prepare_mount(const Instance *instance, const MountRequest *request, GError **error)
{
    mode_t private = umask(S_IWGRP | S_IWOTH); /* everyone must be able to reach the mount point */
    bool prepared =
        mount_request_prepare(request, error) || instance_blame(instance, SETTING_MOUNT_POINT, error);
    umask(private);
    return prepared && setup_note_mount(instance->name, request->mount.mount_point, error);
}

static int run_mount(const Instance *instance)
{
    g_autoptr(GError) error = NULL;
    g_auto(MountRequest) request = {0};
    g_autofree char *key = NULL;
    bool has_key = instance->values[SETTING_CLUSTER] || instance_is_encrypted(instance);
    if (!(has_key ? (key = setup_key(instance, &error)) != NULL : setup_check_no_key(instance, &error)) ||
        !setup_directory(instance, SETTING_STORE, &error) || !setup_clear_mount(instance->name, &error) ||
        !instance_mount_request(instance, &request, &error) || !prepare_mount(instance, &request, &error))
        return refuse(error);
    request.mount.key_file = key;
    request.mount.drop_privileges = drop_privileges;
    request.mount.ready = announce;
    Start start = {.mount = &request.mount};
    request.mount.data = &start;
    if (mount_request_serve(&request, &error))
        return EXIT_DONE;
    /* Trying again would only compete for the store's lock with whoever repairs it. */
    bool is_damaged =
        instance->values[SETTING_STORE] && !start.is_done && g_error_matches(error, RFS_ERROR, EIO);
    return is_damaged ? refuse(error) : judge(command_fail(error));
}

static int run_node(const Instance *instance)
{
    char *const *values = instance->values;
    g_autoptr(GError) error = NULL;
    g_autofree char *key = NULL;
    if (!instance_require(instance, SETTING_CLUSTER, &error) ||
        !instance_require(instance, SETTING_LISTEN, &error) || !(key = setup_key(instance, &error)) ||
        !setup_directory(instance, SETTING_NODE_DIRECTORY, &error))
        return refuse(error);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "node", values[SETTING_NODE_DIRECTORY], "--key-file", key, NULL);
    add_option(words, "--cluster", values[SETTING_CLUSTER]);
    add_option(words, "--listen", values[SETTING_LISTEN]);
    add_option(words, "--name", values[SETTING_NODE_NAME]);
    add_option(words, "--cache", values[SETTING_NODE_CACHE]);
    add_option(words, "--cpus", values[SETTING_CPUS]);
    add_option(words, "--mips", values[SETTING_MIPS]);
    return run_as_user(words, false);
}

static int run_balancer(const Instance *instance)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *key = NULL;
    if (!instance_require(instance, SETTING_CLUSTER, &error) || !(key = setup_key(instance, &error)))
        return refuse(error);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "balancer", instance->values[SETTING_CLUSTER], "--key-file", key, NULL);
    add_option(words, "--interval", instance->values[SETTING_BALANCER_INTERVAL]);
    return run_as_user(words, false);
}

static int run_console(const Instance *instance)
{
    char *const *values = instance->values;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "console", values[SETTING_MOUNT_POINT], NULL);
    add_option(words, "--listen", values[SETTING_CONSOLE_LISTEN]);
    add_option(words, "--certificate", values[SETTING_CONSOLE_CERTIFICATE]);
    add_option(words, "--publish-as", values[SETTING_CONSOLE_PUBLISH_AS]);
    return run_as_user(words, false);
}

/* This and the backup must reach the daemon's socket whatever the mode of the mount's root. */
static int run_scrub(const Instance *instance)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "scrub", instance->values[SETTING_MOUNT_POINT], NULL);
    return run_as_user(words, true);
}

static int run_backup(const Instance *instance)
{
    char *const *values = instance->values;
    g_autoptr(GError) error = NULL;
    if (!instance_require(instance, SETTING_BACKUP_DIRECTORY, &error) ||
        !setup_directory(instance, SETTING_BACKUP_DIRECTORY, &error))
        return refuse(error);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "backup", values[SETTING_MOUNT_POINT], values[SETTING_BACKUP_DIRECTORY],
                            NULL);
    add_option(words, "--keep", values[SETTING_BACKUP_KEEP]);
    return run_as_user(words, true);
}

static int run_show(const Instance *instance)
{
    g_autoptr(GError) error = NULL;
    g_auto(MountRequest) request = {0};
    if (!instance_mount_request(instance, &request, &error))
        return refuse(error);
    for (Setting setting = 0; setting < SETTING_COUNT; setting++) {
        g_autofree char *value = instance->values[setting] ? log_printable(instance->values[setting]) : NULL;
        if (value)
            printf("%s = %s%s\n", setting_rules[setting].name, value,
                   instance->lines[setting] ? "" : "  # default");
    }
    return EXIT_DONE;
}

/* After a crash the dead mount stays until the next start, so that nothing is written beneath it meanwhile.
 */
static int run_clear(const char *name)
{
    static const char *const crashes[] = {"signal", "core-dump", "watchdog", "oom-kill", NULL};
    const char *result = g_getenv("SERVICE_RESULT");
    g_autoptr(GError) error = NULL;
    return (result && g_strv_contains(crashes, result)) || setup_clear_mount(name, &error)
               ? EXIT_DONE
               : command_fail(error);
}

static int run(char **arguments)
{
    static const struct {
        const char *name;
        int (*run)(const Instance *instance);
    } actions[] = {{"show", run_show},         {"mount", run_mount}, {"node", run_node},
                   {"balancer", run_balancer}, {"scrub", run_scrub}, {"backup", run_backup},
                   {"console", run_console}};
    if (strcmp(arguments[0], "show") != 0 && strchr(arguments[1], '/'))
        return command_wrong_call("only show takes a file; give the NAME of " SETTINGS_DIRECTORY
                                  "/NAME.conf");
    if (strcmp(arguments[0], "clear") == 0)
        return run_clear(arguments[1]);
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++) {
        if (strcmp(arguments[0], actions[i].name) != 0)
            continue;
        g_autoptr(GError) error = NULL;
        g_autoptr(Instance) instance = instance_load(arguments[1], &error);
        return instance ? actions[i].run(instance) : refuse(error);
    }
    return command_wrong_call("unknown action \"%s\"", arguments[0]);
}

const Command service_command = {
    .name = "service",
    .arguments = "show|mount|node|balancer|console|scrub|backup|clear NAME",
    .summary = "Check the settings of systemd units, or do a unit's work",
    .details =
        "show checks " SETTINGS_DIRECTORY "/NAME.conf, or the file at a path, and prints its settings with\n"
        "their defaults. regionfs.conf(5) describes them. The other actions are what the units run:\n"
        "  mount, clear   regionfs@NAME.service, when it starts and after it stops\n"
        "  node           regionfs-node@NAME.service\n"
        "  balancer       regionfs-balancer@NAME.service\n"
        "  console        regionfs-console@NAME.service\n"
        "  scrub, backup  regionfs-scrub@NAME.timer, regionfs-backup@NAME.timer\n\n"
        "Each starts as root and becomes $USER. It exits with 2 where starting again would not help.\n\n"
        "Example:\n  regionfs service show lab && systemctl restart regionfs@lab",
    .least = 2,
    .most = 2,
    .run = run,
};
