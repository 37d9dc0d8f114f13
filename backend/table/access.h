/* The one decision of what a user may do, for every road that the kernel does not check. */
#pragma once

#include "table/row.h"

#include <unistd.h>

typedef struct {
    uid_t uid;
    gid_t gid;
    const gid_t *groups; /* supplementary; borrowed */
    size_t group_count;
} Caller;

bool caller_is_in_group(const Caller *caller, gid_t group);

/* Root and the daemon's own user, who could read the store's files anyway. */
bool caller_is_operator(const Caller *caller);

/* Remembers the directories that it has checked, so keep it for one request only, on one thread.
 * It borrows `tables` and `caller`. */
typedef struct Access Access;

Access *access_new(Tables *tables, const Caller *caller);
void access_free(Access *access);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Access, access_free)

/* Whether the caller may search every directory from the mount's root down to `path`, and do `want`
 * (R_OK, W_OK and X_OK, or F_OK) there, by modes, groups and ACLs. Root passes without a read.
 * Errors: EACCES, ENOENT. */
bool access_check(Access *access, const RowPath *path, int want, GError **error);

/* The same for an entry that a scan has given. The directories above it are for the caller to check. */
bool access_check_entry(const Access *access, const RowPath *path, const Entry *entry, int want,
                        GError **error);

/* Whether the caller may remove or replace the name `path`: the sticky bit counts. */
bool access_check_removal(Access *access, const RowPath *path, GError **error);

/* Whether the caller can reach `path` and owns it. Errors: EPERM too. */
bool access_check_owner(Access *access, const RowPath *path, GError **error);
