/* MNT/.console: the table that holds the console's users and its audit log. Being a table, it is backed up,
 * encrypted and shared by a cluster like any other. Only operators may enter it. */
#pragma once

#include "base/error.h"
#include "base/io.h"

#define VAULT_NAME ".console"

typedef struct {
    Fd directory;
    uid_t operator_uid; /* the daemon's user */
    gid_t operator_gid;
} Vault;
#define VAULT_CLOSED ((Vault){.directory = -1})

/* An open vault keeps the mount busy, so close it soon.
 * Errors: ENOTCONN if nothing is mounted there; EACCES unless this process is an operator's, and the table
 *         too; ENOENT if it is missing and `create` is false. */
bool vault_open(Vault *vault, const char *mount, bool create, GError **error);
void vault_close(Vault *vault);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Vault, vault_close)

/* `path` is "users/NAME" or "audit/NAME", and `flags` are open()'s. Returns -1 on failure. */
Fd vault_open_file(const Vault *vault, const char *path, int flags, GError **error);

/* Atomic and durable. */
bool vault_replace_file(const Vault *vault, const char *path, Slice content, GError **error);
bool vault_remove_file(const Vault *vault, const char *path, GError **error);

/* The names in a column that do not start with a dot, in order. The caller frees the array. */
GPtrArray *vault_list(const Vault *vault, const char *column, GError **error);
