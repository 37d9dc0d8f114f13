/* The daemon's side of `regionfs table` and `regionfs regions`.
 *
 * A request has "action", "table" and "umask", and may have "split", "region_size", "keep_together",
 * "columns" (names), "compress" (pairs of a column and a codec), "ttl" (pairs of a column and an age)
 * and "pre_split" (keys). */
#include "base/error.h"
#include "base/limits.h"
#include "fs/control.h"
#include "fs/report.h"
#include "table/define.h"

#include <string.h>
#include <sys/stat.h>

enum { ROWS_PER_SCAN = 1000 };

typedef struct {
    Call *call;
    Tables *tables;
    Access *access;
    char *name;
    NewRow directory;
    GStrv columns, pre_split;
} Request;

static GStrv strings_in(const json_t *array)
{
    GStrv strings = g_new0(char *, json_array_size(array) + 1);
    for (size_t i = 0, count = 0; i < json_array_size(array); i++)
        if ((strings[count] = json_exact_get(json_array_get(array, i))))
            count++;
    return strings;
}

static Request request_of(Call *call)
{
    char *name = json_exact_get(json_object_get(call->request, "table"));
    return (Request){
        .call = call,
        .tables = call->services->tables,
        .access = access_new(call->services->tables, call->caller),
        .name = name ? name : g_strdup(""),
        .directory = {.mode = ACCESSPERMS,
                      .uid = call->caller->uid,
                      .gid = call->caller->gid,
                      .umask = json_integer_value(json_object_get(call->request, "umask")) & ACCESSPERMS},
        .columns = strings_in(json_object_get(call->request, "columns")),
        .pre_split = strings_in(json_object_get(call->request, "pre_split")),
    };
}

static void request_clear(Request *request)
{
    access_free(request->access);
    g_free(request->name);
    g_strfreev(request->columns);
    g_strfreev(request->pre_split);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

static Schema *find_table(const Request *request, GError **error)
{
    if (!access_check(request->access, &(RowPath){ROOT_TABLE, TABLE_COLUMN, ""}, X_OK, error))
        return NULL;
    return tables_schema_named(request->tables, request->name, error);
}

static bool read_rule(const json_t *arguments, SplitRule *rule, GError **error)
{
    const char *policy = json_string_value(json_object_get(arguments, "split"));
    const json_t *size = json_object_get(arguments, "region_size"),
                 *depth = json_object_get(arguments, "keep_together");
    if (size)
        rule->region_bytes = MAX(json_integer_value(size), 0);
    if (depth)
        rule->keep_together = CLAMP(json_integer_value(depth), 0, KEY_BYTES_MAX);
    return !policy || split_policy_parse(policy, &rule->policy, error);
}

/* Without `apply`, only checks that each column exists in `schema` or is being added. */
static bool set_codecs(const Request *request, const Schema *schema, bool apply, GError **error)
{
    const json_t *pairs = json_object_get(request->call->request, "compress");
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        g_auto(GStrv) pair = strings_in(json_array_get(pairs, i));
        Codec codec;
        if (g_strv_length(pair) != 2)
            return error_set(error, EINVAL, "compression takes a column and a codec");
        const Column *column = schema_column_named(schema, pair[0]);
        if (!column && (apply || !g_strv_contains((const char *const *)request->columns, pair[0])))
            return error_set(error, ENOENT,
                             "the table \"%s\" has no column \"%s\" to compress; add it with --column",
                             request->name, pair[0]);
        if (!codec_parse(pair[1], &codec, error) ||
            (apply && !column_set_codec(request->tables, schema->id, column->id, codec, error)))
            return false;
    }
    return true;
}

static bool check_removal_of_column(const Request *request, uint32_t table, uint32_t column, GError **error)
{
    for (g_autofree char *start = g_strdup("");;) {
        g_autoptr(GPtrArray) rows =
            row_scan(request->tables, &(RowPath){table, column, start}, "", ROWS_PER_SCAN, error);
        if (!rows || !rows->len)
            return rows != NULL;
        g_autoptr(Access) access = access_new(request->tables, request->call->caller);
        for (size_t i = 0; i < rows->len; i++)
            if (!access_check_removal(access, &(RowPath){table, column, ((const Row *)rows->pdata[i])->key},
                                      NULL))
                return error_set(error, EACCES, "the table \"%s\" holds rows that you may not remove",
                                 request->name);
        g_free(start);
        start = key_after(((const Row *)rows->pdata[rows->len - 1])->key);
    }
}

static bool is_in_family(const char *column, const char *family)
{
    return g_str_has_prefix(column, family) && column[strlen(family)] == ':' && !strchr(family, ':');
}

/* Whether the table has or is getting the column, or one of its qualifiers. */
static bool knows_column(const Request *request, const Schema *schema, const char *name)
{
    for (char **column = request->columns; *column; column++)
        if (strcmp(*column, name) == 0 || is_in_family(*column, name))
            return true;
    for (size_t i = 0; i < schema->columns->len; i++)
        if (is_in_family(g_array_index(schema->columns, Column, i).name, name))
            return true;
    return schema_column_named(schema, name) != NULL;
}

static bool add_column(const Request *request, uint32_t table, const char *name, GError **error)
{
    g_autoptr(GError) cause = NULL;
    return column_create(request->tables, table, name, &request->directory, &cause) ||
           error_code(cause) == EEXIST || error_move(error, &cause);
}

/* A family's setting is kept in its own column, so that is added if there are only qualifiers. */
static bool set_ttl(const Request *request, uint32_t table, const char *name, uint64_t seconds,
                    GError **error)
{
    g_autoptr(Schema) schema =
        add_column(request, table, name, error) ? tables_schema(request->tables, table, error) : NULL;
    const Column *column = schema ? schema_column_named(schema, name) : NULL;
    return schema && (!column || column_set_ttl(request->tables, table, column->id, seconds, error));
}

/* Setting a time to live takes the rights that removing the cells would. */
static bool check_may_expire(const Request *request, const Schema *schema, const char *name, GError **error)
{
    for (size_t i = 0; request->call->caller->uid != 0 && i < schema->columns->len; i++) {
        const Column *column = &g_array_index(schema->columns, Column, i);
        if ((strcmp(column->name, name) == 0 || is_in_family(column->name, name)) &&
            !check_removal_of_column(request, schema->id, column->id, error))
            return false;
    }
    return true;
}

/* Without `apply`, only checks. */
static bool set_ttls(const Request *request, const Schema *schema, bool apply, GError **error)
{
    const json_t *pairs = json_object_get(request->call->request, "ttl");
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        g_auto(GStrv) pair = strings_in(json_array_get(pairs, i));
        uint64_t seconds;
        if (g_strv_length(pair) != 2)
            return error_set(error, EINVAL, "a time to live takes a column and an age");
        if (schema->id == REGISTRY_TABLE)
            return error_set(error, EPERM, "the registry's records cannot have a time to live");
        if (!knows_column(request, schema, pair[0]))
            return error_set(error, ENOENT,
                             "the table \"%s\" has no column \"%s\" to expire; add it with --column",
                             request->name, pair[0]);
        if (!age_parse(pair[1], &seconds, error))
            return false;
        if (apply ? !set_ttl(request, schema->id, pair[0], seconds, error)
                  : seconds != AGE_NEVER && !check_may_expire(request, schema, pair[0], error))
            return false;
    }
    return true;
}

/* A request that is wrong anywhere changes nothing. */
static bool validate(const Request *request, const Schema *schema, SplitRule *rule, GError **error)
{
    if (g_strv_length(request->pre_split) > PRE_SPLIT_KEYS_MAX)
        return error_set(error, E2BIG, "a table takes at most %d pre-split keys at once", PRE_SPLIT_KEYS_MAX);
    for (char **key = request->pre_split; *key; key++)
        if (!key_validate(*key, error))
            return false;
    for (char **column = request->columns; *column; column++)
        if (!column_name_validate(*column, error))
            return false;
    *rule = schema->split;
    return read_rule(request->call->request, rule, error) && set_codecs(request, schema, false, error) &&
           set_ttls(request, schema, false, error);
}

static bool add_to_table(const Request *request, uint32_t table, GError **error)
{
    for (char **column = request->columns; *column; column++)
        if (!add_column(request, table, *column, error))
            return false;
    g_autoptr(Schema) schema = tables_schema(request->tables, table, error);
    return schema && set_codecs(request, schema, true, error) && set_ttls(request, schema, true, error) &&
           table_pre_split(request->tables, table, (const char *const *)request->pre_split, error);
}

static Schema *find_own_table(const Request *request, GError **error)
{
    g_autoptr(Schema) schema = find_table(request, error);
    if (!schema || !access_check_owner(request->access, &(RowPath){schema->id, TABLE_COLUMN, ""}, error))
        return NULL;
    return g_steal_pointer(&schema);
}

static bool create(const Request *request, GError **error)
{
    g_autoptr(Schema) blank = schema_new(0, request->name);
    SplitRule rule;
    if (!access_check(request->access, &(RowPath){ROOT_TABLE, TABLE_COLUMN, ""}, W_OK | X_OK, error) ||
        !validate(request, blank, &rule, error) ||
        !table_create(request->tables, request->name, &rule, &request->directory, error))
        return false;
    g_autoptr(Schema) schema = find_own_table(request, error);
    return schema && add_to_table(request, schema->id, error);
}

static bool alter(const Request *request, GError **error)
{
    g_autoptr(Schema) schema = find_own_table(request, error);
    SplitRule rule;
    return schema && validate(request, schema, &rule, error) &&
           table_set_split_rule(request->tables, schema->id, &rule, error) &&
           add_to_table(request, schema->id, error);
}

static bool check_holds_no_rows(const Request *request, const Schema *schema, GError **error)
{
    g_autoptr(RegionMap) map = tables_regions(request->tables, schema->id, error);
    for (size_t i = 0; map && i < map->count; i++)
        if (map->regions[i].size.rows)
            return error_set(error, ENOTEMPTY, "the table \"%s\" holds rows; add --force to delete them too",
                             request->name);
    return map != NULL;
}

/* It takes the rights that `rm -r` would. */
static bool drop(const Request *request, GError **error)
{
    g_autoptr(Schema) schema = find_table(request, error);
    if (!schema || !access_check_removal(request->access, &(RowPath){schema->id, TABLE_COLUMN, ""}, error))
        return false;
    for (size_t i = 0; request->call->caller->uid != 0 && i < schema->columns->len; i++)
        if (!check_removal_of_column(request, schema->id, g_array_index(schema->columns, Column, i).id,
                                     error))
            return false;
    bool goes_ahead =
        json_is_true(json_object_get(request->call->request, "force")) || schema->id == REGISTRY_TABLE;
    return (goes_ahead || check_holds_no_rows(request, schema, error)) &&
           table_drop(request->tables, schema->id, true, error);
}

static bool change_table(const Request *request, const char *action, GError **error)
{
    if (request->call->services->read_only)
        return error_set(error, EROFS, "the mount is read-only");
    bool (*run)(const Request *, GError **) = g_strcmp0(action, "create") == 0  ? create
                                              : g_strcmp0(action, "alter") == 0 ? alter
                                              : g_strcmp0(action, "drop") == 0  ? drop
                                                                                : NULL;
    if (!run)
        return error_set(error, EINVAL, "unknown action");
    bool changed = run(request, error);
    request->call->forget_schemas(request->call->data);
    return changed && tables_sync(request->tables, error);
}

json_t *handle_table(Call *call, GError **error)
{
    g_auto(Request) request = request_of(call);
    const char *action = json_string_value(json_object_get(call->request, "action"));
    if (g_strcmp0(action, "show") != 0)
        return change_table(&request, action, error) ? json_null() : NULL;
    g_autoptr(Schema) schema = find_table(&request, error);
    return schema ? report_table(request.tables, call->caller, schema, error) : NULL;
}

json_t *handle_regions(Call *call, GError **error)
{
    g_auto(Request) request = request_of(call);
    g_autoptr(Schema) schema = find_table(&request, error);
    return schema ? report_regions(request.tables, call->caller, schema, error) : NULL;
}
