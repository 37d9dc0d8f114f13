/* What the catalog knows of a table: its name, columns and settings, and its regions. */
#pragma once

#include "base/age.h"
#include "base/bytes.h"
#include "base/key.h"
#include "region/split.h"
#include "store/codec.h"

typedef struct {
    uint32_t id; /* from 1; never reused in its table */
    char *name;  /* "family" or "family:qualifier" */
    Codec codec;
    uint64_t ttl; /* in seconds, or AGE_NEVER; with 0 it has none of its own: see schema_ttl() */
} Column;

/* See table/feed.h. */
typedef struct {
    uint64_t seconds; /* for which changes are kept, or 0 if they are not recorded */
    uint64_t term;    /* when the recording began, in microseconds since 1970 */
} FeedRule;

/* Reference counted, and never changed once it is shared: change a schema_copy(). */
typedef struct {
    uint32_t id; /* never reused */
    char *name;
    SplitRule split;
    FeedRule feed;
    uint32_t next_column;
    GArray *columns; /* of Column */
} Schema;

Schema *schema_new(uint32_t id, const char *name);
Schema *schema_copy(const Schema *schema);
Schema *schema_ref(Schema *schema);
void schema_unref(Schema *schema);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Schema, schema_unref)

/* Columns are borrowed from the schema until its columns change. NULL means that there is none. */
Column *schema_column(const Schema *schema, uint32_t id);
Column *schema_column_named(const Schema *schema, const char *name);
Column *schema_add_column(Schema *schema, const char *name);
void schema_remove_column(Schema *schema, uint32_t id);

/* The seconds for which the column keeps a cell: its own setting, else its family's, else AGE_NEVER. */
uint64_t schema_ttl(const Schema *schema, const Column *column);
bool schema_has_ttl(const Schema *schema);

GBytes *schema_encode(const Schema *schema);

/* Errors: EIO for a damaged record, ENOTSUP for a newer one. */
Schema *schema_decode(Slice record, GError **error);
