/* Reads rows from the daemon, a page at a time. One thread uses a pager at a time. */
#pragma once

#include "tools/bulk/selection.h"

/* What the pagers of one selection share. It outlives them. */
typedef struct {
    Client *client;
    char *column; /* TABLE/COLUMN */
    bool with_values;
    void (*on_closed)(void *data, const char *key); /* a directory that cannot be listed was left out */
    void *data;
} PageSource;

typedef struct Pager Pager;

/* The rows and directories at or below `root`, from `start` up to `stop`; or those directly inside `root`.
 * The keys are copied. */
Pager *pager_of_range(const PageSource *source, const char *root, const char *start, const char *stop);
Pager *pager_of_directory(const PageSource *source, const char *root);
void pager_free(Pager *pager);

/* Sets `*row` to the first row that has not been taken, or to NULL at the end. A row stays borrowed until the
 * first peek after it is taken. */
bool pager_peek(Pager *pager, ChosenRow **row, GError **error);
void pager_take(Pager *pager);
