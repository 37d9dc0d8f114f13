/* Keeping up with a directory on an FTP or SFTP server: lftp copies it, and each new file is loaded once. */
#pragma once

#include "tools/load/format.h"

/* The options as they were typed. */
typedef struct {
    char *url;
    char *state; /* the directory of the copy and of the list of loaded files; NULL for one of its own */
    char *glob;  /* NULL for every file */
    double interval;
    gboolean once;
} MirrorOptions;

/* Errors: EINVAL. */
bool mirror_check(const MirrorOptions *options, GError **error);

/* Runs until stop_is_wanted(), or for one round. A file or a round that fails is told of and counted in
 * `*failures`. `target` tells apart the lists of loads from one URL. Errors: those that end a load. */
bool mirror_run(Loader *loader, const Format *format, const MirrorOptions *options, const char *target,
                uint64_t *failures, GError **error);
