/* Telling the kernel of changes to rows that did not pass through it. Without this it would go on showing
 * the names, missing names, attributes and pages that it has cached. */
#pragma once

#include "fs/services.h"

/* Call it after rows at or below `root` were created, replaced or removed, and before answering the command,
 * also after a failure halfway. The root's ancestors are covered, and TABLE_COLUMN stands for every column.
 * Once it returns, look-ups and opens see the change. A file that is open may show old bytes until it is
 * opened again. For new tables and columns, see `forget_schemas` in fs/control.h.
 *
 * It visits every inode that the kernel has, so call it once for a batch and not for each row.
 * Locking: it waits for requests under way, so hold no lock, and never call it from a FUSE handler. */
void notice_rows_changed(const Services *services, const RowPath *root);

/* Cheaper, for one row that is no longer in the directory `parent` under `name`. `is_gone` says that it is
 * a file with no other name, and not open. A directory's name must always be dropped, since an open with
 * O_PATH asks the daemon nothing.
 * Locking: as above, but with `is_gone` it rarely waits. */
void notice_name_lost(const Services *services, uint64_t parent, const char *name, uint64_t ino,
                      bool is_gone);
