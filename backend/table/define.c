/* A table or a column exists once the row with its attributes does. The schema gains it before that row is
 * written and loses it after the row is deleted, so opening can clear away what a crash left in between. */
#include "table/define.h"

#include "base/limits.h"
#include "table/content.h"
#include "table/internal.h"
#include "table/reserved.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static const char *const RESERVED_NAMES[] = {"search", ".regionfs", NULL};
static const RowPath ROOT = {ROOT_TABLE, TABLE_COLUMN, ""};

static bool name_validate(const char *name, GError **error)
{
    if (!*name || strchr(name, '/'))
        return error_set(error, EINVAL, "\"%s\" is no name: it is empty or has a slash", name);
    return key_validate(name, error);
}

bool column_name_validate(const char *name, GError **error)
{
    const char *colon = strchr(name, ':');
    if (colon && (colon == name || !colon[1]))
        return error_set(error, EINVAL, "\"%s\" is no column: write FAMILY or FAMILY:QUALIFIER", name);
    return name_validate(name, error);
}

static bool rule_validate(const SplitRule *split, GError **error)
{
    return split->region_bytes >= REGION_BYTES_MIN ||
           error_set(error, EINVAL, "a region size of %" PRIu64 " bytes is under the least, 4 KiB",
                     split->region_bytes);
}

static bool check_not_fixed(uint32_t table, GError **error)
{
    return table >= FIRST_USER_TABLE || error_set(error, EPERM, "the registry and its columns are fixed");
}

static bool save_schema(Tables *tables, Schema *schema, GError **error)
{
    if (!tables->catalog->put_schema(tables->catalog, schema, error))
        return false;
    tables_cache_schema(tables, schema->id, schema);
    return true;
}

static Schema *copy_schema(Tables *tables, uint32_t table, GError **error)
{
    g_autoptr(Schema) schema = tables_schema(tables, table, error);
    return schema ? schema_copy(schema) : NULL;
}

static Column *require_column(const Schema *schema, uint32_t id, GError **error)
{
    Column *column = schema ? schema_column(schema, id) : NULL;
    if (schema && !column)
        error_set(error, ENOENT, "the column is gone");
    return column;
}

static RowPath parent_of(uint32_t table, uint32_t column)
{
    return column == TABLE_COLUMN ? ROOT : (RowPath){table, TABLE_COLUMN, ""};
}

/* The change itself has been made, so a time that cannot be set is no failure. */
static void touch_parent(Tables *tables, uint32_t table, uint32_t column)
{
    RowRef parent = {.path = parent_of(table, column)};
    entry_free(row_set_attributes(tables, &parent, SET_MTIME, &(Entry){.mtime = time_now()}, NULL));
}

typedef struct {
    uint32_t column;
    const NewRow *row;
} Top;

static bool plan_top(Change *change, void *data, GError **error)
{
    const Top *top = data;
    RowRef above = {.path = parent_of(change->table, top->column)};
    g_autoptr(Entry) parent = change->table == ROOT_TABLE ? NULL : row_get(change->tables, &above, error);
    g_auto(Slot) slot = {.path = {change->table, top->column, ""}};
    NewRow directory = *top->row;
    directory.mode = S_IFDIR | (directory.mode & ALLPERMS);
    if ((!parent && change->table != ROOT_TABLE) ||
        !slot_create(change, &slot, &directory, above.path.table, parent, error))
        return false;
    change_use_reserve(change);
    slot_save(change, &slot);
    return true;
}

/* Adds the table or column that `schema` has gained. Until its row exists, other threads do not see it. */
static bool add_top(Tables *tables, Schema *schema, uint32_t column, const NewRow *directory, GError **error)
{
    if (!tables->catalog->put_schema(tables->catalog, schema, error) ||
        !change_run(tables, schema->id, plan_top, &(Top){column, directory}, error))
        return false;
    tables_cache_schema(tables, schema->id, schema);
    touch_parent(tables, schema->id, column);
    return true;
}

static bool check_room(Tables *tables, GError **error)
{
    DiskSpace space;
    return tables_space(tables, &space, error) &&
           (space.free_bytes || error_set(error, ENOSPC, "the disk is full"));
}

static bool check_table_name(const char *name, bool is_daemons, GError **error)
{
    if (g_strv_contains(RESERVED_NAMES, name) || (!is_daemons && g_str_equal(name, JOBS_TABLE)))
        return error_set(error, EEXIST, "the name \"%s\" is reserved in the root", name);
    return name_validate(name, error);
}

bool table_create(Tables *tables, const char *name, const SplitRule *split, const NewRow *directory,
                  GError **error)
{
    g_auto(Turn) turn = {0};
    if (!turn_take(&turn, tables, error))
        return false;
    g_autoptr(Schema) existing = tables_schema_named(tables, name, NULL);
    if (existing)
        return error_set(error, EEXIST, "the table \"%s\" exists", name);
    uint64_t id;
    if (!check_table_name(name, directory->uid == geteuid(), error) ||
        (split && !rule_validate(split, error)) ||
        !tables->catalog->take_numbers(tables->catalog, COUNTER_TABLE, 1, &id, error))
        return false;
    if (id >= UINT32_MAX - 1)
        return error_set(error, ENOSPC, "the store has used up its table numbers");
    g_autoptr(Schema) schema = schema_new(id, name);
    if (split)
        schema->split = *split;
    return add_top(tables, schema, TABLE_COLUMN, directory, error);
}

bool table_set_split_rule(Tables *tables, uint32_t table, const SplitRule *split, GError **error)
{
    g_auto(Turn) turn = {0};
    if (!turn_take(&turn, tables, error))
        return false;
    g_autoptr(Schema) schema = copy_schema(tables, table, error);
    if (!schema || !rule_validate(split, error))
        return false;
    schema->split = *split;
    return save_schema(tables, schema, error);
}

static uint64_t next_term(const Schema *schema)
{
    return MAX((uint64_t)g_get_real_time(), schema->feed.term + 1);
}

bool table_set_feed(Tables *tables, uint32_t table, uint64_t seconds, GError **error)
{
    g_auto(Turn) turn = {0};
    if (!turn_take(&turn, tables, error))
        return false;
    g_autoptr(Schema) schema = copy_schema(tables, table, error);
    if (!schema)
        return false;
    schema->feed = (FeedRule){seconds, schema->feed.seconds ? schema->feed.term : next_term(schema)};
    return save_schema(tables, schema, error);
}

bool table_pre_split(Tables *tables, uint32_t table, const char *const *keys, GError **error)
{
    g_auto(Turn) turn = {0};
    if (!turn_take(&turn, tables, error))
        return false;
    for (; *keys; keys++)
        if (!key_validate(*keys, error) || !check_room(tables, error) ||
            (**keys && !tables->catalog->pin_cut(tables->catalog, table, *keys, error)))
            return false;
    return true;
}

static bool remove_table(Tables *tables, uint32_t table, GError **error)
{
    bool removed = tables->catalog->remove_table(tables->catalog, table, error);
    g_autoptr(RegionMap) left = tables->catalog->region_map(tables->catalog, table, false, NULL);
    if (!left) { /* also if only the deletion of its records failed */
        tables_cache_schema(tables, table, NULL);
        observer_tell_schema(tables, table);
        touch_parent(tables, table, TABLE_COLUMN);
    }
    return removed;
}

static bool drop_table(Tables *tables, uint32_t table, bool with_rows, GError **error)
{
    g_autoptr(Schema) schema = tables_schema(tables, table, error);
    if (!schema || !check_not_fixed(table, error))
        return false;
    if (schema->columns->len && !with_rows)
        return error_set(error, ENOTEMPTY, "the table \"%s\" has columns", schema->name);
    return remove_table(tables, table, error);
}

bool table_drop(Tables *tables, uint32_t table, bool with_rows, GError **error)
{
    g_auto(Turn) turn = {0};
    return turn_take(&turn, tables, error) && drop_table(tables, table, with_rows, error);
}

static bool save_renamed(Tables *tables, Schema *schema, char **field, const char *name, uint32_t column,
                         GError **error)
{
    g_free(*field);
    *field = g_strdup(name);
    if (!save_schema(tables, schema, error))
        return false;
    observer_tell_schema(tables, schema->id);
    touch_parent(tables, schema->id, column);
    return true;
}

bool table_rename(Tables *tables, uint32_t table, const char *name, bool replace, GError **error)
{
    g_auto(Turn) turn = {0};
    if (!turn_take(&turn, tables, error))
        return false;
    g_autoptr(Schema) schema = copy_schema(tables, table, error);
    g_autoptr(Schema) existing = tables_schema_named(tables, name, NULL);
    if (!schema || !check_not_fixed(table, error) || !check_table_name(name, false, error))
        return false;
    if (g_str_equal(schema->name, JOBS_TABLE))
        return error_set(error, EPERM, "the table of jobs cannot be renamed");
    if (existing && !replace)
        return error_set(error, EEXIST, "the table \"%s\" exists", name);
    if (existing && existing->id != table && !drop_table(tables, existing->id, false, error))
        return false;
    return save_renamed(tables, schema, &schema->name, name, TABLE_COLUMN, error);
}

bool column_create(Tables *tables, uint32_t table, const char *name, const NewRow *directory, GError **error)
{
    g_auto(Turn) turn = {0};
    if (!turn_take(&turn, tables, error))
        return false;
    g_autoptr(Schema) schema = copy_schema(tables, table, error);
    if (!schema)
        return false;
    if (schema_column_named(schema, name))
        return error_set(error, EEXIST, "the column \"%s\" exists", name);
    if (schema->columns->len >= COLUMNS_MAX)
        return error_set(error, EMLINK, "a table may have at most %d columns", COLUMNS_MAX);
    return check_not_fixed(table, error) && column_name_validate(name, error) && check_room(tables, error) &&
           add_top(tables, schema, schema_add_column(schema, name)->id, directory, error);
}

static bool plan_column_removal(Change *change, void *data, GError **error)
{
    g_auto(Slot) slot = {0};
    if (!slot_find(change, data, &slot, error) || !directory_check_empty(change->tables, data, error))
        return false;
    if (!slot.entry)
        return true;
    change_use_reserve(change);
    slot_delete_name(change, &slot.path);
    return slot_drop_link(change, &slot, false, error);
}

static bool drop_column(Tables *tables, uint32_t table, uint32_t column, GError **error)
{
    g_autoptr(Schema) schema = copy_schema(tables, table, error);
    if (!require_column(schema, column, error) || !check_not_fixed(table, error) ||
        !change_run(tables, table, plan_column_removal, &(RowPath){table, column, ""}, error))
        return false;
    schema_remove_column(schema, column);
    if (!save_schema(tables, schema, error))
        return false;
    observer_tell_schema(tables, table);
    touch_parent(tables, table, column);
    return true;
}

bool column_drop(Tables *tables, uint32_t table, uint32_t column, GError **error)
{
    g_auto(Turn) turn = {0};
    return turn_take(&turn, tables, error) && drop_column(tables, table, column, error);
}

bool column_rename(Tables *tables, uint32_t table, uint32_t column, const char *name, bool replace,
                   GError **error)
{
    g_auto(Turn) turn = {0};
    if (!turn_take(&turn, tables, error))
        return false;
    g_autoptr(Schema) before = tables_schema(tables, table, error);
    if (!require_column(before, column, error) || !check_not_fixed(table, error) ||
        !column_name_validate(name, error))
        return false;
    const Column *existing = schema_column_named(before, name);
    if (existing && !replace)
        return error_set(error, EEXIST, "the column \"%s\" exists", name);
    if (existing && existing->id != column && !drop_column(tables, table, existing->id, error))
        return false;
    g_autoptr(Schema) schema = copy_schema(tables, table, error);
    if (!schema)
        return false;
    schema->feed.term = next_term(schema); /* its rows move with no event, so no cursor may lead past this */
    return save_renamed(tables, schema, &schema_column(schema, column)->name, name, column, error);
}

/* A setting that is NULL stays. */
static bool alter_column(Tables *tables, uint32_t table, uint32_t column, const Codec *codec,
                         const uint64_t *ttl, GError **error)
{
    g_auto(Turn) turn = {0};
    if (!turn_take(&turn, tables, error))
        return false;
    g_autoptr(Schema) schema = copy_schema(tables, table, error);
    Column *found = require_column(schema, column, error);
    if (!found)
        return false;
    found->codec = codec ? *codec : found->codec;
    found->ttl = ttl ? *ttl : found->ttl;
    if (found->ttl == AGE_NEVER && !strchr(found->name, ':')) /* there is no family's to override */
        found->ttl = 0;
    return save_schema(tables, schema, error);
}

bool column_set_codec(Tables *tables, uint32_t table, uint32_t column, Codec codec, GError **error)
{
    return alter_column(tables, table, column, &codec, NULL, error);
}

bool column_set_ttl(Tables *tables, uint32_t table, uint32_t column, uint64_t seconds, GError **error)
{
    return check_not_fixed(table, error) && alter_column(tables, table, column, NULL, &seconds, error);
}

/* A row that cannot be read is not missing: its table must stay. */
static bool top_is_missing(Tables *tables, uint32_t table, uint32_t column)
{
    g_autoptr(GError) cause = NULL;
    entry_free(row_get(tables, &(RowRef){.path = {table, column, ""}}, &cause));
    return error_code(cause) == ENOENT;
}

static bool ensure_fixed(Tables *tables, Schema *fresh, GError **error)
{
    const NewRow directory = {.mode = 0755, .uid = geteuid(), .gid = getegid()};
    g_autoptr(Schema) stored = tables_schema(tables, fresh->id, NULL);
    for (uint32_t column = TABLE_COLUMN; column < fresh->next_column; column++)
        if (top_is_missing(tables, fresh->id, column) &&
            !add_top(tables, stored ? stored : fresh, column, &directory, error))
            return false;
    return true;
}

bool define_recover(Tables *tables, GError **error)
{
    g_auto(Turn) turn = {0};
    if (!turn_take(&turn, tables, error))
        return false;
    g_autoptr(Schema) root = schema_new(ROOT_TABLE, "");
    g_autoptr(Schema) registry = schema_new(REGISTRY_TABLE, "registry");
    schema_add_column(registry, "description");
    schema_add_column(registry, "weights");
    if (!ensure_fixed(tables, root, error) || !ensure_fixed(tables, registry, error))
        return false;
    g_autoptr(GPtrArray) schemas = tables->catalog->schemas(tables->catalog, error);
    for (size_t i = 0; schemas && i < schemas->len; i++) {
        Schema *schema = schemas->pdata[i];
        if (!schema->columns->len && top_is_missing(tables, schema->id, TABLE_COLUMN)) {
            if (!remove_table(tables, schema->id, error))
                return false;
            continue;
        }
        tables_cache_schema(tables, schema->id, schema); /* a half-made table may have had its name */
        for (size_t j = 0; j < schema->columns->len; j++) {
            uint32_t column = g_array_index(schema->columns, Column, j).id;
            g_autoptr(GError) cause = NULL;
            if (top_is_missing(tables, schema->id, column) &&
                !drop_column(tables, schema->id, column, &cause))
                g_warning("a column of %s has lost its directory (%s); run regionfs check", schema->name,
                          cause->message);
        }
    }
    return schemas != NULL;
}
