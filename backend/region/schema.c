#include "region/schema.h"

#include "base/limits.h"

#include <string.h>

/* A table with no time to live keeps the first version, which older programs can read. */
enum { PLAIN_VERSION = 1, TTL_VERSION = 2, FEED_VERSION = 3 };

static void column_clear(void *column)
{
    g_free(((Column *)column)->name);
}

Schema *schema_new(uint32_t id, const char *name)
{
    Schema *schema = g_atomic_rc_box_new(Schema);
    *schema = (Schema){
        .id = id,
        .name = g_strdup(name),
        .split = {SPLIT_HIERARCHICAL, REGION_BYTES_DEFAULT, 0},
        .next_column = 1,
        .columns = g_array_new(false, false, sizeof(Column)),
    };
    g_array_set_clear_func(schema->columns, column_clear);
    return schema;
}

Schema *schema_copy(const Schema *schema)
{
    Schema *copy = schema_new(schema->id, schema->name);
    copy->split = schema->split;
    copy->feed = schema->feed;
    copy->next_column = schema->next_column;
    for (size_t i = 0; i < schema->columns->len; i++) {
        Column column = g_array_index(schema->columns, Column, i);
        column.name = g_strdup(column.name);
        g_array_append_val(copy->columns, column);
    }
    return copy;
}

Schema *schema_ref(Schema *schema)
{
    return g_atomic_rc_box_acquire(schema);
}

static void schema_clear(void *data)
{
    Schema *schema = data;
    g_free(schema->name);
    g_array_unref(schema->columns);
}

void schema_unref(Schema *schema)
{
    g_atomic_rc_box_release_full(schema, schema_clear);
}

Column *schema_column(const Schema *schema, uint32_t id)
{
    for (size_t i = 0; i < schema->columns->len; i++)
        if (g_array_index(schema->columns, Column, i).id == id)
            return &g_array_index(schema->columns, Column, i);
    return NULL;
}

Column *schema_column_named(const Schema *schema, const char *name)
{
    for (size_t i = 0; i < schema->columns->len; i++)
        if (strcmp(g_array_index(schema->columns, Column, i).name, name) == 0)
            return &g_array_index(schema->columns, Column, i);
    return NULL;
}

Column *schema_add_column(Schema *schema, const char *name)
{
    Column column = {schema->next_column++, g_strdup(name), CODEC_NONE, 0};
    g_array_append_val(schema->columns, column);
    return schema_column(schema, column.id);
}

void schema_remove_column(Schema *schema, uint32_t id)
{
    const Column *column = schema_column(schema, id);
    if (column)
        g_array_remove_index(schema->columns, column - &g_array_index(schema->columns, Column, 0));
}

uint64_t schema_ttl(const Schema *schema, const Column *column)
{
    g_autofree char *name = g_strndup(column->name, strcspn(column->name, ":"));
    const Column *decider = column->ttl ? column : schema_column_named(schema, name);
    return decider && decider->ttl ? decider->ttl : AGE_NEVER;
}

bool schema_has_ttl(const Schema *schema)
{
    for (size_t i = 0; i < schema->columns->len; i++)
        if (g_array_index(schema->columns, Column, i).ttl)
            return true;
    return false;
}

GBytes *schema_encode(const Schema *schema)
{
    GByteArray *out = g_byte_array_new();
    int version = schema->feed.seconds ? FEED_VERSION : schema_has_ttl(schema) ? TTL_VERSION : PLAIN_VERSION;
    put_u8(out, version);
    put_varint(out, schema->id);
    put_string(out, schema->name);
    put_varint(out, schema->split.policy);
    put_varint(out, schema->split.region_bytes);
    put_varint(out, schema->split.keep_together);
    put_varint(out, schema->next_column);
    put_varint(out, schema->columns->len);
    for (size_t i = 0; i < schema->columns->len; i++) {
        const Column *column = &g_array_index(schema->columns, Column, i);
        put_varint(out, column->id);
        put_string(out, column->name);
        put_varint(out, column->codec);
        if (version >= TTL_VERSION)
            put_varint(out, column->ttl);
    }
    if (version >= FEED_VERSION) {
        put_varint(out, schema->feed.seconds);
        put_varint(out, schema->feed.term);
    }
    return g_byte_array_free_to_bytes(out);
}

Schema *schema_decode(Slice record, GError **error)
{
    Reader in = reader_of(record);
    if (!take_version(&in, FEED_VERSION, "schema", error))
        return NULL;
    g_autoptr(Schema) schema = schema_new(take_at_most(&in, UINT32_MAX), NULL);
    schema->name = take_string(&in);
    schema->split.policy = take_at_most(&in, SPLIT_MIDPOINT);
    schema->split.region_bytes = take_varint(&in);
    schema->split.keep_together = take_at_most(&in, UINT32_MAX);
    schema->next_column = take_at_most(&in, UINT32_MAX);
    for (size_t count = take_varint(&in); count > 0 && !in.failed; count--) {
        Column column = {.id = take_at_most(&in, schema->next_column)};
        column.name = take_string(&in);
        column.codec = take_at_most(&in, CODEC_LAST);
        column.ttl = record.data[0] >= TTL_VERSION ? take_at_most(&in, AGE_NEVER) : 0;
        g_array_append_val(schema->columns, column);
    }
    if (record.data[0] >= FEED_VERSION) {
        schema->feed.seconds = take_at_most(&in, AGE_NEVER);
        schema->feed.term = take_at_most(&in, INT64_MAX / 2);
    }
    return reader_finish(&in, "schema", error) ? g_steal_pointer(&schema) : NULL;
}
