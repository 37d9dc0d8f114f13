/* An instance is the NAME in regionfs@NAME.service. All of its units read one file of settings. */
#pragma once

#include "tools/mount_request.h"

#define SETTINGS_DIRECTORY "/etc/regionfs"

typedef enum {
    SETTING_STORE,
    SETTING_ENCRYPT,
    SETTING_CLUSTER,
    SETTING_MOUNT_POINT,
    SETTING_OPTIONS,
    SETTING_BACKUP_DIRECTORY,
    SETTING_BACKUP_KEEP,
    SETTING_LISTEN,
    SETTING_NODE_NAME,
    SETTING_NODE_DIRECTORY,
    SETTING_NODE_CACHE,
    SETTING_CPUS,
    SETTING_MIPS,
    SETTING_BALANCER_INTERVAL,
    SETTING_CONSOLE_LISTEN,
    SETTING_CONSOLE_CERTIFICATE,
    SETTING_CONSOLE_PUBLISH_AS,
    SETTING_COUNT,
} Setting;

/* The example file and its manual page come from these too. */
typedef struct {
    const char *name;
    const char *pattern;  /* a regular expression for the whole value */
    const char *expected; /* the same in words */
    const char *standard; /* the default, in which NAME and HOSTNAME are filled in; or NULL */
    const char *example, *meaning;
} SettingRule;

extern const SettingRule setting_rules[SETTING_COUNT];

typedef struct {
    char *name, *file;
    char *values[SETTING_COUNT];   /* NULL where neither the file nor a default gives one */
    unsigned lines[SETTING_COUNT]; /* 0 where the file gives none */
} Instance;

/* Reads /etc/regionfs/NAME.conf, which may be missing. A name with a slash is the path of a file that may
 * not. Errors: EINVAL, naming the file and the line; those of reading. */
Instance *instance_load(const char *name, GError **error);
void instance_free(Instance *instance);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Instance, instance_free)

/* Errors: EINVAL if the setting has no value. */
bool instance_require(const Instance *instance, Setting setting, GError **error);

/* Puts the file and the setting's line before the message of `error`, and returns false. */
bool instance_blame(const Instance *instance, Setting setting, GError **error);

bool instance_is_encrypted(const Instance *instance);

/* Fills in all but the key. The caller clears `request`, even on failure. Errors: EINVAL. */
bool instance_mount_request(const Instance *instance, MountRequest *request, GError **error);
