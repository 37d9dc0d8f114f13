#include "tools/service/instance.h"

#define PATH "/.*", "a path that starts with /"
#define COUNT "0*[1-9][0-9]{0,8}", "a whole number, 1 or more"
#define NUMBER "(?=.*[1-9])[0-9]{0,6}(\\.[0-9]{1,3})?", "a number above 0, such as 8 or 2.5"
#define CACHE                                                                                                \
    "(?i)(([89]|[1-9][0-9]{1,6}) ?M|[1-9][0-9]{0,3}(\\.[0-9]+)? ?G)(i?B)?", "8M or more, such as 512M or "   \
                                                                            "1.5G"
#define PORT "([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])"
#define NO_WILDCARD "(?!0\\.0\\.0\\.0:|\\[::\\]:)"
#define ADDRESS "([\\w.-]+|\\[[\\w:.%]+\\]):" PORT

const SettingRule setting_rules[SETTING_COUNT] = {
    [SETTING_STORE] = {"store", PATH, "/var/lib/regionfs/NAME", "/data/lab-store",
                       "The directory that holds the data. One that is named here must exist, so that a "
                       "missing disk never passes for an empty store."},
    [SETTING_ENCRYPT] = {"encrypt", "(?i)yes|no|true|false|on|off|1|0", "yes or no", "no", "yes",
                         "Whether the store is encrypted with the key " SETTINGS_DIRECTORY "/NAME.key. "
                         "This is fixed when the store is created."},
    [SETTING_CLUSTER] = {"cluster", "etcd://" ADDRESS "(," ADDRESS ")*/[^/\\s]+",
                         "etcd://HOST:PORT[,...]/NAME", NULL,
                         "etcd://192.0.2.1:2379,192.0.2.2:2379,192.0.2.3:2379/lab",
                         "The cluster to mount in place of a store, and to join as a node or balancer. "
                         "Its key is " SETTINGS_DIRECTORY "/NAME.key."},
    [SETTING_MOUNT_POINT] = {"mount_point", PATH, "/srv/regionfs/NAME", "/lab",
                             "Where the mount appears. It is created if it is missing."},
    [SETTING_OPTIONS] = {"options", ".*", "mount options", NULL, "cache=1G,noexec",
                         "Mount options, as in regionfs-mount(1). allow_other is always on."},
    [SETTING_BACKUP_DIRECTORY] =
        {"backup_directory", PATH, NULL, "/backups/lab",
         "Where regionfs-backup@NAME.timer adds a generation every night. It must exist."},
    [SETTING_BACKUP_KEEP] = {"backup_keep", COUNT, NULL, "30",
                             "How many generations of the backup to keep. Without it, all are kept."},
    [SETTING_LISTEN] = {"listen", NO_WILDCARD ADDRESS, "HOST:PORT as other machines reach it", NULL,
                        "192.0.2.1:7460",
                        "The address at which the node listens, and at which others reach it."},
    [SETTING_NODE_NAME] =
        {"node_name", "[[:alnum:]][\\w.-]{0,62}",
         "up to 63 letters, digits, dots, hyphens and underscores, the first a letter or digit", "HOSTNAME",
         "rack1", "The node's name in the cluster. It never changes."},
    [SETTING_NODE_DIRECTORY] =
        {"node_directory", PATH, "/var/lib/regionfs/NAME.node", "/data/lab-node",
         "The directory that holds the node's copies. One that is named here must exist."},
    [SETTING_NODE_CACHE] = {"node_cache", CACHE, NULL, "1G",
                            "Memory for the node's database, as --cache in regionfs-node(1)."},
    [SETTING_CPUS] = {"cpus", NUMBER, NULL, "8", "The node's CPUs. Without it, they are counted."},
    [SETTING_MIPS] = {"mips", NUMBER, NULL, "5000",
                      "The speed of one CPU of the node. Without it, it is measured, which needs the sysctl "
                      "kernel.perf_event_paranoid at 2 or less. Debian starts it at 3."},
    [SETTING_BALANCER_INTERVAL] =
        {"balancer_interval", "0*[1-9][0-9]{0,3}", "1 to 9999 seconds", NULL, "60",
         "The seconds between the balancer's passes, as --interval in regionfs-balancer(1)."},
    [SETTING_CONSOLE_LISTEN] = {"console_listen", ADDRESS, "HOST:PORT", NULL, "0.0.0.0:7480",
                                "Where regionfs-console@NAME.service listens. Without it, on loopback at "
                                "port 7480."},
    [SETTING_CONSOLE_CERTIFICATE] = {"console_certificate", PATH, NULL, "/etc/regionfs/lab.pem",
                                     "A PEM file with the console's certificate, its chain and its private "
                                     "key. The user regionfs must be able to read it."},
    [SETTING_CONSOLE_PUBLISH_AS] = {"console_publish_as", "\\S+", "a Unix user", NULL, "nobody",
                                    "Gives /data.json to anyone, with the records that this user may read."},
};
