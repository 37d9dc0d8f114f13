#include "tools/console/accounts.h"

#include "registry/date.h"
#include "tools/console/secrets.h"
#include "tools/console/vault.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/file.h>

#define TOKEN_PREFIX "rfs_" /* then the user's name, "_" and a secret */

enum { ACCOUNT_VERSION = 1, NAME_CHARACTERS_MAX = 64, TOKEN_ID_DIGITS = 12, PASSWD_BYTES = 16384 };

const char *const role_names[] = {"anyone", "reader", "steward", "admin"};

void account_free(Account *account)
{
    g_free(account->name);
    g_free(account->unix_user);
    g_free(account->password_hash);
    json_decref(account->tokens);
    g_free(account);
}

static bool is_name(const char *name)
{
    return g_ascii_isalnum(*name) && strlen(name) <= NAME_CHARACTERS_MAX &&
           !name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS ".-_@")];
}

static bool no_such_user(const char *name, GError **error)
{
    return error_set(error, ENOENT, "there is no user \"%.100s\"", name);
}

static bool parse_role(const char *name, Role *role, GError **error)
{
    for (*role = ROLE_READER; *role <= ROLE_ADMIN; ++*role)
        if (g_ascii_strcasecmp(name, role_names[*role]) == 0)
            return true;
    return error_set(error, EINVAL, "the roles are reader, steward and admin, not \"%.100s\"", name);
}

static Account *decode(const char *name, json_t *stored, uid_t operator_uid, GError **error)
{
    const char *role_name, *unix_user;
    json_t *tokens;
    Role role;
    if (json_integer_value(json_object_get(stored, "version")) > ACCOUNT_VERSION) {
        error_set(error, ENOTSUP, VAULT_NAME "/users/%s has a newer format; upgrade regionfs", name);
        return NULL;
    }
    if (json_unpack(stored, "{s:s, s:s, s:o}", "role", &role_name, "unix_user", &unix_user, "tokens",
                    &tokens) != 0 ||
        !json_is_array(tokens) || !parse_role(role_name, &role, NULL)) {
        error_set(error, EIO, VAULT_NAME "/users/%s is damaged; remove the user, and add it again", name);
        return NULL;
    }
    Account account = {g_strdup(name),      role,
                       g_strdup(unix_user), g_strdup(json_string_value(json_object_get(stored, "password"))),
                       json_incref(tokens), operator_uid};
    return g_memdup2(&account, sizeof account);
}

static size_t read_some(void *buffer, size_t size, void *file)
{
    return (size_t)read(*(Fd *)file, buffer, size);
}

static Account *load(const Vault *vault, const char *name, GError **error)
{
    g_autofree char *path = g_strconcat("users/", name, NULL);
    g_autoptr(GError) cause = NULL;
    g_auto(Fd) file = is_name(name) ? vault_open_file(vault, path, O_RDONLY, &cause) : -1;
    if (file < 0) {
        if (!cause || error_code(cause) == ENOENT)
            no_such_user(name, error);
        else
            error_move(error, &cause);
        return NULL;
    }
    g_autoptr(json_t) stored = json_load_callback(read_some, &file, 0, NULL);
    return decode(name, stored, vault->operator_uid, error);
}

static bool save(const Vault *vault, const Account *account, GError **error)
{
    g_autoptr(json_t) stored = json_pack("{s:i, s:s, s:s, s:s?, s:O}", "version", ACCOUNT_VERSION, "role",
                                         role_names[account->role], "unix_user", account->unix_user,
                                         "password", account->password_hash, "tokens", account->tokens);
    g_autofree char *text = json_pretty(stored), *path = g_strconcat("users/", account->name, NULL);
    return vault_replace_file(vault, path, slice_of(text, strlen(text)), error);
}

/* A store that has no vault has no users. */
static bool open_for_user(Vault *vault, const char *mount, const char *name, bool create, GError **error)
{
    g_autoptr(GError) cause = NULL;
    return vault_open(vault, mount, create, &cause) ||
           (error_code(cause) == ENOENT ? no_such_user(name, error) : error_move(error, &cause));
}

/* Every change holds this lock, until the descriptor is closed. */
static Fd begin_change(Vault *vault, const char *mount, const char *name, bool create, GError **error)
{
    if (!open_for_user(vault, mount, name, create, error))
        return -1;
    g_auto(Fd) lock = vault_open_file(vault, "users/.lock", O_RDWR | O_CREAT, error);
    if (lock < 0 || flock(lock, LOCK_EX) == 0)
        return g_steal_fd(&lock);
    error_set_errno(error, "cannot lock the list of users");
    return -1;
}

Account *account_read(const char *mount, const char *name, GError **error)
{
    g_auto(Vault) vault = VAULT_CLOSED;
    return open_for_user(&vault, mount, name, false, error) ? load(&vault, name, error) : NULL;
}

/* Its index, or -1. */
static int find_token(const Account *account, const char *member, const char *value)
{
    for (size_t i = 0; i < json_array_size(account->tokens); i++) {
        const char *known = json_string_value(json_object_get(json_array_get(account->tokens, i), member));
        if (known && secret_equal(known, value))
            return (int)i;
    }
    return -1;
}

Account *account_of_token(const char *mount, const char *token, GError **error)
{
    const char *start = g_str_has_prefix(token, TOKEN_PREFIX) ? token + strlen(TOKEN_PREFIX) : "";
    const char *end = strrchr(start, '_');
    g_autofree char *name = g_strndup(start, end ? end - start : 0), *digest = secret_digest(token);
    g_autoptr(GError) cause = NULL;
    g_autoptr(Account) account = account_read(mount, name, &cause);
    if (account && find_token(account, "digest", digest) >= 0)
        return g_steal_pointer(&account);
    if (account || error_code(cause) == ENOENT)
        error_set(error, ENOKEY, "the token is not valid, or has been revoked");
    else
        error_move(error, &cause);
    return NULL;
}

json_t *account_describe(const Account *account)
{
    json_t *tokens = json_deep_copy(account->tokens);
    for (size_t i = 0; i < json_array_size(tokens); i++)
        json_object_del(json_array_get(tokens, i), "digest");
    return json_pack("{s:s, s:s, s:s, s:b, s:o}", "name", account->name, "role", role_names[account->role],
                     "unix_user", account->unix_user, "has_password", account->password_hash != NULL,
                     "tokens", tokens);
}

json_t *accounts_describe_all(const char *mount, GError **error)
{
    g_auto(Vault) vault = VAULT_CLOSED;
    g_autoptr(GError) cause = NULL;
    g_autoptr(GPtrArray) names =
        vault_open(&vault, mount, false, &cause) ? vault_list(&vault, "users", &cause) : NULL;
    g_autoptr(json_t) all = json_array();
    for (unsigned i = 0; names && i < names->len && (!cause || error_code(cause) == ENOENT); i++) {
        g_clear_error(&cause);
        g_autoptr(Account) account = load(&vault, names->pdata[i], &cause);
        if (account)
            json_array_append_new(all, account_describe(account));
    }
    if (!cause || error_code(cause) == ENOENT)
        return g_steal_pointer(&all);
    error_move(error, &cause);
    return NULL;
}

json_t *unix_identity(const char *unix_user, GError **error)
{
    struct passwd entry, *found = NULL;
    g_autofree char *strings = g_malloc(PASSWD_BYTES);
    if (getpwnam_r(unix_user, &entry, strings, PASSWD_BYTES, &found) != 0 || !found) {
        error_set(error, EINVAL, "this machine has no Unix user \"%.100s\"", unix_user);
        return NULL;
    }
    int count = 64;
    g_autofree gid_t *groups = NULL;
    do
        groups = g_renew(gid_t, groups, count);
    while (getgrouplist(entry.pw_name, entry.pw_gid, groups, &count) < 0);
    json_t *identity = json_pack("[I, I]", (json_int_t)entry.pw_uid, (json_int_t)entry.pw_gid);
    for (int i = 0; i < count; i++)
        json_array_append_new(identity, json_integer(groups[i]));
    return identity;
}

bool identity_is_operator(const json_t *identity, uid_t operator_uid)
{
    json_int_t uid = json_integer_value(json_array_get(identity, 0));
    return uid == 0 || uid == operator_uid;
}

json_t *account_identity(const Account *account, GError **error)
{
    g_autoptr(json_t) identity = unix_identity(account->unix_user, error);
    if (identity && account->role != ROLE_ADMIN && identity_is_operator(identity, account->operator_uid)) {
        error_set(error, EINVAL,
                  "the Unix user %s can read the whole store, the audit log too, so only an admin may act as "
                  "it; choose another, such as \"nobody\"",
                  account->unix_user);
        return NULL;
    }
    return g_steal_pointer(&identity);
}

static Account *make_account(const Vault *vault, const char *name, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Account) existing = load(vault, name, &cause);
    Account blank = {.role = ROLE_READER, .operator_uid = vault->operator_uid};
    if (existing) {
        error_set(error, EEXIST, "there is a user \"%s\" already", name);
    } else if (error_code(cause) != ENOENT) {
        error_move(error, &cause);
    } else {
        blank.name = g_strdup(name);
        blank.unix_user = g_strdup(name);
        blank.tokens = json_array();
        return g_memdup2(&blank, sizeof blank);
    }
    return NULL;
}

static bool apply(Account *account, const AccountSettings *settings, GError **error)
{
    if (settings->role && !parse_role(settings->role, &account->role, error))
        return false;
    if (settings->unix_user) {
        g_free(account->unix_user);
        account->unix_user = g_utf8_make_valid(settings->unix_user, -1);
    }
    g_autoptr(json_t) identity = account_identity(account, error);
    if (!identity || !settings->password)
        return identity != NULL;
    g_free(account->password_hash);
    return (account->password_hash = password_hash(settings->password, error));
}

char *account_settings_text(const AccountSettings *settings)
{
    GString *text = g_string_new(NULL);
    if (settings->role)
        g_string_append_printf(text, "role=%s ", settings->role);
    if (settings->unix_user)
        g_string_append_printf(text, "unix_user=%s ", settings->unix_user);
    g_string_append(text, settings->password ? "(new password)" : "");
    return g_strchomp(g_string_free(text, false));
}

Account *account_put(const char *mount, const char *name, bool is_new, const AccountSettings *settings,
                     GError **error)
{
    if (is_new && !is_name(name)) {
        error_set(error, EINVAL,
                  "\"%.100s\" cannot name a user: use up to %d lower-case letters, digits and . - _ @, the "
                  "first a letter or digit",
                  name, NAME_CHARACTERS_MAX);
        return NULL;
    }
    g_auto(Vault) vault = VAULT_CLOSED;
    g_auto(Fd) lock = begin_change(&vault, mount, name, is_new, error);
    if (lock < 0)
        return NULL;
    g_autoptr(Account) account = is_new ? make_account(&vault, name, error) : load(&vault, name, error);
    return account && apply(account, settings, error) && (settings->is_trial || save(&vault, account, error))
               ? g_steal_pointer(&account)
               : NULL;
}

bool account_remove(const char *mount, const char *name, GError **error)
{
    g_auto(Vault) vault = VAULT_CLOSED;
    g_auto(Fd) lock = begin_change(&vault, mount, name, false, error);
    g_autofree char *path = g_strconcat("users/", name, NULL);
    if (lock >= 0 && (!is_name(name) || (faccessat(vault.directory, path, F_OK, 0) != 0 && errno == ENOENT)))
        return no_such_user(name, error);
    return lock >= 0 && vault_remove_file(&vault, path, error);
}

json_t *account_add_token(const char *mount, const char *name, const char *label, GError **error)
{
    g_auto(Vault) vault = VAULT_CLOSED;
    g_auto(Fd) lock = begin_change(&vault, mount, name, false, error);
    g_autoptr(Account) account = lock < 0 ? NULL : load(&vault, name, error);
    if (!account)
        return NULL;
    if (json_array_size(account->tokens) >= TOKENS_MAX || strlen(label) > LABEL_BYTES_MAX) {
        error_set(error, EINVAL, "a user may have %d tokens, and a label %d bytes", TOKENS_MAX,
                  LABEL_BYTES_MAX);
        return NULL;
    }
    g_autofree char *secret = secret_new(), *token = g_strconcat(TOKEN_PREFIX, name, "_", secret, NULL);
    g_autofree char *digest = secret_digest(token), *now = date_format(g_get_real_time() / G_USEC_PER_SEC);
    g_autoptr(json_t) shown = json_pack("{s:s#, s:o, s:s}", "id", digest, TOKEN_ID_DIGITS, "label",
                                        json_text(label), "created", now);
    json_t *kept = json_copy(shown);
    json_object_set_new(kept, "digest", json_string(digest));
    json_array_append_new(account->tokens, kept);
    json_object_set_new(shown, "token", json_string(token));
    return save(&vault, account, error) ? g_steal_pointer(&shown) : NULL;
}

bool account_revoke_token(const char *mount, const char *name, const char *id, GError **error)
{
    g_auto(Vault) vault = VAULT_CLOSED;
    g_auto(Fd) lock = begin_change(&vault, mount, name, false, error);
    g_autoptr(Account) account = lock < 0 ? NULL : load(&vault, name, error);
    if (!account)
        return false;
    int index = find_token(account, "id", id);
    if (index < 0)
        return error_set(error, ENOENT, "%s has no token with the ID \"%.100s\"", name, id);
    json_array_remove(account->tokens, index);
    return save(&vault, account, error);
}
