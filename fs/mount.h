/* The daemon of one mount. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *store, *mount_point; /* absolute paths, or the URL of a cluster */
    const char *key_file;            /* of an encrypted store, or of the cluster */
    unsigned wait_seconds;           /* for a cluster that does not answer; 0 for the default */
    const char *node;                /* the cluster's node on this machine; NULL for the host's name */
    const char *kernel_options;      /* such as "allow_other,ro" */
    uint64_t cache_bytes;
    bool allow_other, read_only;
    /* If set, the mount is made first and this is called, so that the store is opened without root. The
     * mount then outlasts the daemon, and root must take it away. */
    bool (*drop_privileges)(GError **error);
    void (*ready)(void *data); /* called once the mount exists, just before it starts to answer */
    void *data;
} MountOptions;

/* Opens the store, and serves it until it is unmounted or SIGINT, SIGTERM or SIGHUP comes. Call it before
 * the process has other threads. Returns false if it could not mount, or could not close the store. */
bool mount_serve(const MountOptions *options, GError **error);
