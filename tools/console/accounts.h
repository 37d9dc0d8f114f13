/* The console's users, a file each in the vault. Every call reads the store, so a change holds at once, in
 * every console. Safe from any thread and process. The caller frees every result.
 * Errors: those of vault_open(); ENOENT for an unknown user; EINVAL for a bad value. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* Each may do all that those before it may. */
typedef enum { ROLE_ANYONE, ROLE_READER, ROLE_STEWARD, ROLE_ADMIN } Role;
extern const char *const role_names[];

enum { TOKENS_MAX = 100, LABEL_BYTES_MAX = 200 };

typedef struct {
    char *name;
    Role role;
    char *unix_user;
    char *password_hash; /* NULL for a user who has only tokens */
    json_t *tokens;      /* [{"id", "label", "created", "digest"}] */
    uid_t operator_uid;  /* the daemon's user, when it was read */
} Account;

void account_free(Account *account);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Account, account_free)

Account *account_read(const char *mount, const char *name, GError **error);

/* Errors: ENOKEY unless the token is valid. */
Account *account_of_token(const char *mount, const char *token, GError **error);

/* Without its secrets. */
json_t *account_describe(const Account *account);
json_t *accounts_describe_all(const char *mount, GError **error);

/* The numbers of a Unix user, for Client.as. Errors: EINVAL if there is no such user. */
json_t *unix_identity(const char *unix_user, GError **error);
bool identity_is_operator(const json_t *identity, uid_t operator_uid);

/* Errors: also EINVAL if that is an operator, who can read the vault, and the account is no admin's. */
json_t *account_identity(const Account *account, GError **error);

/* NULL leaves a setting as it is. A new user is a reader with no password, and the Unix user of that name. */
typedef struct {
    const char *role, *unix_user, *password;
    bool is_trial; /* check all, and save nothing */
} AccountSettings;

/* For the audit log, so without the password. */
char *account_settings_text(const AccountSettings *settings);

/* Errors: EEXIST if `is_new` and the name is taken. */
Account *account_put(const char *mount, const char *name, bool is_new, const AccountSettings *settings,
                     GError **error);
bool account_remove(const char *mount, const char *name, GError **error);

/* Returns {"id", "label", "created", "token"}. The token itself is not kept. */
json_t *account_add_token(const char *mount, const char *name, const char *label, GError **error);
bool account_revoke_token(const char *mount, const char *name, const char *id, GError **error);
