#include "base/log.h"
#include "base/trim.h"
#include "tools/client.h"
#include "tools/command.h"
#include "tools/console/accounts.h"
#include "tools/console/audit.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char *role, *unix_user, *label, *revoked;
static gboolean new_password, no_password, as_json;

static const GOptionEntry options[] = {
    {"role", 0, 0, G_OPTION_ARG_FILENAME, &role, "add, change: what the user may do; reader by default",
     "reader|steward|admin"},
    {"unix-user", 0, 0, G_OPTION_ARG_FILENAME, &unix_user,
     "add, change: whose permissions apply; NAME by default", "USER"},
    {"no-password", 0, 0, G_OPTION_ARG_NONE, &no_password, "add: the user will have only tokens", NULL},
    {"password", 0, 0, G_OPTION_ARG_NONE, &new_password, "change: ask for a new password", NULL},
    {"label", 0, 0, G_OPTION_ARG_FILENAME, &label, "token: what the new token is for", "TEXT"},
    {"revoke", 0, 0, G_OPTION_ARG_FILENAME, &revoked, "token: revoke this token instead", "ID"},
    {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "list: print the users as JSON", NULL},
    {0},
};

static char *read_password(GError **error)
{
    if (isatty(STDIN_FILENO)) {
        g_autofree char *first = g_strdup(getpass("Password: "));
        if (first && g_strcmp0(first, getpass("The same again: ")) == 0)
            return g_steal_pointer(&first);
        error_set(error, EINVAL, "the two passwords differ");
        return NULL;
    }
    g_autofree char *line = NULL;
    size_t room = 0;
    if (getline(&line, &room, stdin) < 0) {
        error_set(error, EINVAL, "standard input holds no password; give it one line, or add --no-password");
        return NULL;
    }
    const char *start = (const char *)trim_byte_order_mark(slice_of(line, strlen(line))).data;
    return g_strndup(start, strcspn(start, "\r\n"));
}

static bool record(const char *mount, const char *action, const char *name, const char *more)
{
    const struct passwd *self = getpwuid(geteuid());
    g_autofree char *detail = g_strjoin(" ", name, more, NULL);
    audit_record(mount, &(AuditEvent){self ? self->pw_name : "?", "command line", action, detail, 200});
    return true;
}

static bool put(const char *mount, const char *name, bool is_new, GError **error)
{
    g_autoptr(json_t) identity = is_new && !unix_user ? unix_identity(name, NULL) : json_null();
    if (!identity)
        return error_set(error, EINVAL,
                         "this machine has no Unix user \"%s\"; name one with --unix-user, such as nobody",
                         name);
    bool asks = is_new ? !no_password : new_password;
    /* A mistake is told before a password has been typed. */
    AccountSettings settings = {role, unix_user, .is_trial = true};
    g_autoptr(Account) tried = asks ? account_put(mount, name, is_new, &settings, error) : NULL;
    g_autofree char *password = tried ? read_password(error) : NULL;
    if (asks && !password)
        return false;
    settings = (AccountSettings){role, unix_user, .password = password};
    g_autoptr(Account) account = account_put(mount, name, is_new, &settings, error);
    g_autofree char *changes = account_settings_text(&settings);
    return account && record(mount, is_new ? "add_user" : "change_user", name, changes);
}

static bool add(const char *mount, const char *name, GError **error)
{
    return put(mount, name, true, error);
}

static bool change(const char *mount, const char *name, GError **error)
{
    return put(mount, name, false, error);
}

static bool drop(const char *mount, const char *name, GError **error)
{
    return account_remove(mount, name, error) && record(mount, "remove_user", name, NULL);
}

static const char *text_in(const json_t *object, const char *member)
{
    const char *text = json_string_value(json_object_get(object, member));
    return text ? text : "";
}

static bool token(const char *mount, const char *name, GError **error)
{
    if (revoked)
        return account_revoke_token(mount, name, revoked, error) &&
               record(mount, "revoke_user_token", name, revoked);
    g_autoptr(json_t) made = account_add_token(mount, name, label ? label : "", error);
    if (made)
        puts(text_in(made, "token"));
    return made && record(mount, "add_token", name, text_in(made, "id"));
}

static void print_user(const json_t *user)
{
    printf("%-20s %-8s %-16s %s\n", text_in(user, "name"), text_in(user, "role"), text_in(user, "unix_user"),
           json_is_true(json_object_get(user, "has_password")) ? "yes" : "no");
    const json_t *tokens = json_object_get(user, "tokens");
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        const json_t *each = json_array_get(tokens, i);
        g_autofree char *shown = log_printable(text_in(each, "label"));
        printf("  token %s  %s  %s\n", text_in(each, "id"), text_in(each, "created"), shown);
    }
}

static bool list(const char *mount, G_GNUC_UNUSED const char *name, GError **error)
{
    g_autoptr(json_t) users = accounts_describe_all(mount, error);
    if (users && as_json)
        command_print_json(users);
    else if (users)
        printf("%-20s %-8s %-16s %s\n", "NAME", "ROLE", "UNIX USER", "PASSWORD");
    for (size_t i = 0; !as_json && i < json_array_size(users); i++)
        print_user(json_array_get(users, i));
    return users != NULL;
}

typedef struct {
    const char *name;
    bool (*run)(const char *mount, const char *name, GError **error);
    const char *options[4];
} Action;

static const Action actions[] = {
    {"add", add, {"role", "unix-user", "no-password"}},
    {"change", change, {"role", "unix-user", "password"}},
    {"list", list, {"json"}},
    {"remove", drop, {NULL}},
    {"token", token, {"label", "revoke"}},
};

static int run_action(const Action *action, const char *path, const char *name)
{
    for (const GOptionEntry *option = options; option->long_name; option++) {
        bool is_given = option->arg == G_OPTION_ARG_NONE ? *(gboolean *)option->arg_data
                                                         : *(char **)option->arg_data != NULL;
        if (is_given && !g_strv_contains(action->options, option->long_name))
            return command_wrong_call("%s takes no --%s", action->name, option->long_name);
    }
    if ((action->run == list) != !name)
        return command_wrong_call(name ? "list takes no name" : "the user's name is missing");
    if (action->run == change && !role && !unix_user && !new_password)
        return command_wrong_call("say what to change: --role, --unix-user or --password");
    g_autoptr(GError) error = NULL;
    g_autoptr(Client) client = client_connect_mount(path, &error);
    return client && action->run(client->mount, name, &error) ? EXIT_DONE : command_fail(error);
}

static int run(char **arguments)
{
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++)
        if (g_str_equal(arguments[0], actions[i].name))
            return run_action(&actions[i], arguments[1], arguments[2]);
    return command_wrong_call("unknown action \"%s\"", arguments[0]);
}

const Command user_command = {
    .name = "user",
    .arguments = "add|change|list|remove|token MNT [NAME]",
    .summary = "Manage who may use the console",
    .details = "A reader searches, browses and downloads. A steward also saves weights, sees the registry's\n"
               "problems and cancels jobs. An admin also balances, manages users and reads the audit log.\n"
               "Whatever the role, the permissions of the Unix user apply.\n"
               "\n"
               "The password is asked for on a terminal, and is else the first line of standard input.\n"
               "token prints a new API token, which cannot be shown again. Changes hold at once.\n"
               "\n"
               "Example:\n"
               "  regionfs user add mnt harvester --unix-user nobody --no-password\n"
               "  regionfs user token mnt harvester --label 'nightly harvest'",
    .options = options,
    .least = 2,
    .most = 3,
    .run = run,
};
