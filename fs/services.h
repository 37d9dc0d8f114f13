/* What a mount's virtual directories and commands work on. It outlives them all. */
#pragma once

#include "registry/registry.h"

typedef struct {
    Tables *tables;
    Registry *registry;
    const char *store;    /* the store's directory */
    const char *key_file; /* NULL unless the store is encrypted */
    const char *socket;   /* the commands' socket */
    bool read_only;
    struct Filesystem *filesystem; /* for those who change rows behind the kernel's back */
} Services;
