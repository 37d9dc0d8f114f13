/* Creating, changing and dropping tables and columns. See table/tables.h for errors and locking. */
#pragma once

#include "table/names.h"

/* `directory` gives the owner and mode. `split` may be NULL for the defaults.
 * Errors: EEXIST, also for a name that is reserved in the root; EINVAL for a bad name or rule. */
bool table_create(Tables *tables, const char *name, const SplitRule *split, const NewRow *directory,
                  GError **error);

bool table_set_split_rule(Tables *tables, uint32_t table, const SplitRule *split, GError **error);

/* Starts the feed of table/feed.h, or changes for how long it keeps events. With 0 it stops recording. */
bool table_set_feed(Tables *tables, uint32_t table, uint64_t seconds, GError **error);

/* Cuts the table at each key, for good: these cuts never merge. `keys` ends with NULL. */
bool table_pre_split(Tables *tables, uint32_t table, const char *const *keys, GError **error);

/* With `replace`, an empty table of that name is dropped first. Errors: EPERM for the registry. */
bool table_rename(Tables *tables, uint32_t table, const char *name, bool replace, GError **error);

/* Errors: ENOTEMPTY if it has columns, unless `with_rows`; EPERM for the registry. */
bool table_drop(Tables *tables, uint32_t table, bool with_rows, GError **error);

/* Errors: EEXIST; EINVAL unless the name is FAMILY or FAMILY:QUALIFIER; EMLINK past COLUMNS_MAX;
 * EPERM in the registry, whose columns are fixed. */
bool column_create(Tables *tables, uint32_t table, const char *name, const NewRow *directory, GError **error);
bool column_rename(Tables *tables, uint32_t table, uint32_t column, const char *name, bool replace,
                   GError **error);

/* Applies to bytes written from now on. */
bool column_set_codec(Tables *tables, uint32_t table, uint32_t column, Codec codec, GError **error);

/* Only records the setting; a mount's daemon removes the old cells. Errors: EPERM in the registry. */
bool column_set_ttl(Tables *tables, uint32_t table, uint32_t column, uint64_t seconds, GError **error);

/* Errors: ENOTEMPTY. */
bool column_drop(Tables *tables, uint32_t table, uint32_t column, GError **error);

/* Errors: EINVAL or ENAMETOOLONG, as column_create() would give. */
bool column_name_validate(const char *name, GError **error);
