#include "fs/meter.h"

#include "base/metrics.h"

#include <linux/fuse.h>

#define FAMILY "operation_duration_seconds"

enum {
    OTHER,
    LOOKUP,
    STAT,
    SET_ATTRIBUTES,
    LIST,
    OPEN,
    CREATE,
    READ,
    WRITE,
    CLOSE,
    SYNC,
    RENAME,
    REMOVE,
    KINDS
};

static const char *const kind_names[KINDS] = {
    [OTHER] = "other",   [LOOKUP] = "lookup", [STAT] = "stat",     [SET_ATTRIBUTES] = "setattr",
    [LIST] = "list",     [OPEN] = "open",     [CREATE] = "create", [READ] = "read",
    [WRITE] = "write",   [CLOSE] = "close",   [SYNC] = "sync",     [RENAME] = "rename",
    [REMOVE] = "remove",
};

static const uint8_t kind_by_opcode[] = {
    [FUSE_LOOKUP] = LOOKUP, [FUSE_GETATTR] = STAT,     [FUSE_SETATTR] = SET_ATTRIBUTES,
    [FUSE_READDIR] = LIST,  [FUSE_READDIRPLUS] = LIST, [FUSE_OPEN] = OPEN,
    [FUSE_CREATE] = CREATE, [FUSE_MKDIR] = CREATE,     [FUSE_MKNOD] = CREATE,
    [FUSE_LINK] = CREATE,   [FUSE_SYMLINK] = CREATE,   [FUSE_READ] = READ,
    [FUSE_WRITE] = WRITE,   [FUSE_FLUSH] = CLOSE,      [FUSE_FSYNC] = SYNC,
    [FUSE_FSYNCDIR] = SYNC, [FUSE_RENAME] = RENAME,    [FUSE_RENAME2] = RENAME,
    [FUSE_UNLINK] = REMOVE, [FUSE_RMDIR] = REMOVE,
};

static Histogram durations[KINDS];

void meter_operation(uint32_t opcode, gint64 start)
{
    histogram_add(&durations[opcode < sizeof kind_by_opcode ? kind_by_opcode[opcode] : OTHER],
                  g_get_monotonic_time() - start);
}

void meter_put_metrics(GString *out)
{
    metrics_put_heading(out, FAMILY, "histogram", "Requests that the kernel has made of the mount.");
    for (size_t kind = 0; kind < KINDS; kind++) {
        g_autofree char *labels = g_strdup_printf("operation=\"%s\"", kind_names[kind]);
        metrics_put_histogram(out, FAMILY, labels, &durations[kind]);
    }
}
