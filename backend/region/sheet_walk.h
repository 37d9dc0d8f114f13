/* The cells of sheets as an audit shows them: among the other entries, and going on past damage. */
#pragma once

#include "region/records.h"

typedef struct SheetWalk SheetWalk;

/* Takes the arguments of records_walk(), and borrows them. */
SheetWalk *sheet_walk_new(const Records *records, KeyRange range, const Audit *audit);
void sheet_walk_free(SheetWalk *walk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SheetWalk, sheet_walk_free)

/* Shows the visitor the cells before `stop`, or with NULL all that are left. A sheet that cannot be read is a
 * gap. Fails only if the visitor does. */
bool sheet_walk_show(SheetWalk *walk, const Address *stop, GError **error);
