/* The repairs. Each does one small thing, and leaves what follows from it to the next pass. */
#include "table/check/internal.h"

#include "base/limits.h"
#include "table/define.h"
#include "table/trace.h"

#include <inttypes.h>
#include <unistd.h>

#define LOST "lost+found"

static bool made(bool ok, GError *const *cause)
{
    if (!ok)
        g_warning("a repair failed: %s", (*cause)->message);
    return ok;
}

typedef struct {
    const Address *address;
    const Entry *entry;
    const RowPath *old;
} Put;

static bool plan_put(Change *change, void *data, GError **error G_GNUC_UNUSED)
{
    const Put *put = data;
    g_autoptr(GBytes) record = put->entry ? entry_encode(put->entry, put->address->key) : NULL;
    change_use_reserve(change);
    if (record)
        change_put(change, put->address, record);
    else
        change_delete(change, put->address);
    if (put->address->space == SPACE_ENTRY) {
        RowPath path = {change->table, put->address->column, put->address->key};
        mark_row(change, &path);
        if (put->entry)
            trace_put(change, &path, put->entry);
        else
            trace_removal(change, &path);
    }
    if (put->old)
        slot_delete_name(change, put->old);
    return true;
}

bool mend_put(Pass *pass, uint32_t table, const Address *address, const Entry *entry)
{
    g_autoptr(GError) cause = NULL;
    return pass->live &&
           made(change_run(pass->live, table, plan_put, &(Put){address, entry, NULL}, &cause), &cause);
}

/* Nobody knows who could read it, so only its owner can until they say otherwise. */
static Entry private_entry(mode_t type, const char *home, uint64_t ino)
{
    struct timespec now = time_now();
    return (Entry){.ino = ino,
                   .revision = 1,
                   .mode = type | (type == S_IFDIR ? 0700 : 0600),
                   .uid = geteuid(),
                   .gid = getegid(),
                   .links = type == S_IFDIR ? 2 : 1,
                   .atime = now,
                   .mtime = now,
                   .ctime = now,
                   .home = (char *)home};
}

bool mend_directory(Pass *pass, const RowPath *path, const Entry *parent)
{
    g_autoptr(GError) cause = NULL;
    Entry directory = private_entry(S_IFDIR, path->key, 0);
    if (parent) {
        directory.uid = parent->uid;
        directory.gid = parent->gid;
    }
    Address address = entry_address(path);
    return pass->live && made(tables_take_inode(pass->live, &directory.ino, &cause), &cause) &&
           mend_put(pass, path->table, &address, &directory);
}

bool mend_column(Pass *pass, uint32_t table, uint32_t column)
{
    g_autoptr(Schema) old = pass->live ? tables_schema(pass->live, table, NULL) : NULL;
    if (!old || table < FIRST_USER_TABLE)
        return false;
    g_autoptr(Schema) schema = schema_copy(old);
    Column found = {column, g_strdup_printf(LOST ":column-%" PRIu32, column), CODEC_NONE, 0};
    g_array_append_val(schema->columns, found);
    schema->next_column = MAX(schema->next_column, column + 1);
    g_autoptr(GError) cause = NULL;
    return made(image_put_schema(pass->live, schema, &cause), &cause);
}

/* Gives `file` the size that its data shows. */
static bool measure(Tables *tables, uint32_t table, Entry *file, GError **error)
{
    uint64_t data = 0;
    for (Span range = {0, 0}; range.end < FILE_BYTES_MAX;) {
        range = (Span){range.end, FILE_BYTES_MAX};
        g_autoptr(GArray) spans = image_spans(tables, table, file, &range, error);
        if (!spans)
            return false;
        for (size_t i = 0; i < spans->len; i++) {
            file->size = g_array_index(spans, Span, i).end;
            data += file->size - g_array_index(spans, Span, i).start;
        }
    }
    file->holes = file->size - data;
    return true;
}

bool mend_shared(Pass *pass, uint32_t table, const Entry *stub)
{
    g_autoptr(GError) cause = NULL;
    Entry file = private_entry(S_IFREG, stub->home, stub->ino);
    file.shared = file.watched = true;
    Address address = home_address(SPACE_SHARED, &file);
    return pass->live && made(measure(pass->view, table, &file, &cause), &cause) &&
           mend_put(pass, table, &address, &file);
}

/* The registry can have no new column, and does not index names that start with a dot. */
static bool find_lost(Tables *tables, uint32_t table, RowPath *lost, GError **error)
{
    const NewRow directory = {.mode = 0700, .uid = geteuid(), .gid = getegid()};
    if (table == REGISTRY_TABLE) {
        *lost = (RowPath){table, DESCRIPTION_COLUMN, "." LOST};
        return row_make_directories(tables, lost, &directory, error);
    }
    g_autoptr(GError) cause = NULL;
    if (!column_create(tables, table, LOST, &directory, &cause) && error_code(cause) != EEXIST)
        return error_move(error, &cause);
    g_autoptr(Schema) schema = tables_schema(tables, table, error);
    if (schema)
        *lost = (RowPath){table, schema_column_named(schema, LOST)->id, ""};
    return schema != NULL;
}

static bool adopt(Tables *tables, uint32_t table, const Entry *entry, const RowPath *old, GError **error)
{
    RowPath lost = {0};
    if (!find_lost(tables, table, &lost, error))
        return false;
    char name[NAME_BYTES_MAX + 1];
    g_snprintf(name, sizeof name, "%" PRIu64 "-%s", entry->ino, key_name(old ? old->key : entry->home));
    g_autofree char *key = key_join(lost.key, name);
    Address address = {SPACE_ENTRY, lost.column, key, 0};
    g_autoptr(GBytes) existing = NULL;
    return tables_get(tables, table, &address, &existing, error) &&
           (!existing || error_set(error, EEXIST, LOST "/%s exists; move it away", name)) &&
           change_run(tables, table, plan_put, &(Put){&address, entry, old}, error);
}

bool mend_adopt(Pass *pass, uint32_t table, const Entry *entry, const RowPath *old)
{
    g_autoptr(GError) cause = NULL;
    return pass->live && made(adopt(pass->live, table, entry, old, &cause), &cause);
}

bool mend_stray(Pass *pass, const Trouble *stray)
{
    g_autoptr(GError) cause = NULL;
    Entry file = private_entry(S_IFREG, stray->home, stray->ino);
    return pass->live && made(measure(pass->view, stray->table, &file, &cause), &cause) &&
           mend_adopt(pass, stray->table, &file, NULL);
}
