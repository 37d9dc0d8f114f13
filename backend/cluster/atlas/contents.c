#include "cluster/atlas/contents.h"

#include "base/metrics.h"

#include <string.h>

struct Update {
    void (*apply)(Contents *contents, const Update *update);
    char *path;
    int64_t revision;
    uint64_t lease, region;
    uint32_t table;
    /* At most one of these is set, and none for a deletion. */
    Settings *settings;
    Member *member;
    Schema *schema;
    Placement *placement;
    char *label;
};

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_names(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    return strcmp(a, b);
}

static int compare_ids(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    return COMPARE(GPOINTER_TO_UINT(a), GPOINTER_TO_UINT(b));
}

/* Halfway through a transaction two regions may have one start, so the id counts too. */
static int compare_ranges(const void *left, const void *right)
{
    const Placement *a = left, *b = right;
    int order = a->table != b->table ? COMPARE(a->table, b->table) : key_compare(a->start, b->start);
    return order ? order : COMPARE(a->id, b->id);
}

static void leased_free(void *data)
{
    Leased *leased = data;
    g_free(leased->label);
    g_free(leased);
}

Contents *contents_new(void)
{
    Contents *contents = g_new0(Contents, 1);
    contents->members = g_tree_new_full(compare_names, NULL, NULL, (GDestroyNotify)member_unref);
    contents->schemas = g_tree_new_full(compare_ids, NULL, NULL, (GDestroyNotify)schema_unref);
    contents->regions =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)placement_unref);
    contents->ranges = g_tree_new(compare_ranges);
    contents->leased = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, leased_free);
    contents->sessions = g_hash_table_new(g_int64_hash, g_int64_equal);
    return contents;
}

void contents_free(Contents *contents)
{
    g_tree_unref(contents->members);
    g_tree_unref(contents->schemas);
    g_tree_unref(contents->ranges);
    g_hash_table_unref(contents->regions);
    g_hash_table_unref(contents->sessions);
    g_hash_table_unref(contents->leased);
    g_free(contents);
}

uint64_t contents_holder(const Contents *contents, const char *prefix, const char *name)
{
    g_autofree char *path = g_strconcat(prefix, name, NULL);
    const Leased *leased = g_hash_table_lookup(contents->leased, path);
    return leased ? leased->session : 0;
}

GTreeNode *contents_seek(const Contents *contents, uint32_t table, const char *key)
{
    Placement probe = {.table = table, .start = (char *)key, .id = UINT64_MAX};
    GTreeNode *after = g_tree_upper_bound(contents->ranges, &probe);
    return after ? g_tree_node_previous(after) : g_tree_node_last(contents->ranges);
}

static gint64 down_since(const Member *member, const Member *before)
{
    if (member->incarnation)
        return 0;
    return before && !before->incarnation ? before->down_since : g_get_monotonic_time();
}

static void set_member(Contents *contents, const Member *record)
{
    Member *member = member_copy(record);
    member->incarnation = contents_holder(contents, PATH_NODES, member->name);
    member->down_since = down_since(member, g_tree_lookup(contents->members, member->name));
    g_tree_insert(contents->members, (char *)member->name, member);
}

void contents_inherit(Contents *contents, const Contents *before)
{
    contents->schema_changes += before->schema_changes;
    for (GTreeNode *node = g_tree_node_first(contents->members); node; node = g_tree_node_next(node)) {
        Member *member = g_tree_node_value(node);
        member->down_since = down_since(member, g_tree_lookup(before->members, member->name));
    }
}

static void apply_settings(Contents *contents, const Update *update)
{
    if (update->settings)
        contents->settings = *update->settings;
}

static void apply_head(Contents *contents, const Update *update)
{
    contents->head = update->revision;
}

static void apply_fence(Contents *contents, const Update *update)
{
    contents->fence = update->revision;
}

static void apply_member(Contents *contents, const Update *update)
{
    if (update->member)
        set_member(contents, update->member);
    else
        g_tree_remove(contents->members, update->path + strlen(PATH_MEMBERS));
}

static void apply_schema(Contents *contents, const Update *update)
{
    if (update->schema)
        g_tree_insert(contents->schemas, GUINT_TO_POINTER(update->table), schema_ref(update->schema));
    else
        g_tree_remove(contents->schemas, GUINT_TO_POINTER(update->table));
    contents->schema_changes++;
}

static void count_change(const Placement *before, const Placement *after)
{
    if (strcmp(before->stop, after->stop) != 0)
        tally_add(*after->stop && key_is_before(after->stop, before->stop) ? TALLY_SPLITS : TALLY_MERGES);
    if (before->wanted.count && !node_list_equal(&before->wanted, &after->wanted))
        tally_add(TALLY_MOVES);
}

static void apply_region(Contents *contents, const Update *update)
{
    const Placement *before = g_hash_table_lookup(contents->regions, &update->region);
    if (before && update->placement)
        count_change(before, update->placement);
    if (before)
        g_tree_remove(contents->ranges, before);
    g_hash_table_remove(contents->regions, &update->region);
    if (!update->placement)
        return;
    g_hash_table_insert(contents->regions, &update->placement->id, placement_ref(update->placement));
    g_tree_insert(contents->ranges, update->placement, update->placement);
}

static void apply_leased(Contents *contents, const Update *update)
{
    bool is_session = g_str_has_prefix(update->path, PATH_SESSIONS);
    Leased *leased = g_hash_table_lookup(contents->leased, update->path);
    if (leased && is_session)
        g_hash_table_remove(contents->sessions, &leased->session);
    g_hash_table_remove(contents->leased, update->path);
    if (update->label) {
        leased = g_new(Leased, 1);
        *leased = (Leased){update->lease, g_strdup(update->label)};
        g_hash_table_insert(contents->leased, g_strdup(update->path), leased);
        if (is_session)
            g_hash_table_replace(contents->sessions, &leased->session, leased);
    }
    if (!g_str_has_prefix(update->path, PATH_NODES))
        return;
    const Member *member = g_tree_lookup(contents->members, update->path + strlen(PATH_NODES));
    if (member)
        set_member(contents, member);
}

void contents_apply(Contents *contents, const Update *update)
{
    if (update->apply)
        update->apply(contents, update);
    contents->revision = MAX(contents->revision, update->revision);
}

static void classify(Update *update)
{
    if (strcmp(update->path, PATH_SETTINGS) == 0)
        update->apply = apply_settings;
    else if (strcmp(update->path, PATH_HEAD) == 0)
        update->apply = apply_head;
    else if (strcmp(update->path, PATH_FENCE) == 0)
        update->apply = apply_fence;
    else if (g_str_has_prefix(update->path, PATH_MEMBERS))
        update->apply = apply_member;
    else if (g_str_has_prefix(update->path, PATH_LEASED))
        update->apply = apply_leased;
    else if (path_parse_table(update->path, &update->table, &update->region))
        update->apply = update->region ? apply_region : apply_schema;
}

static bool decode_value(Update *update, Slice record, GError **error)
{
    if (update->apply == apply_settings) {
        update->settings = g_new0(Settings, 1);
        return settings_decode(record, update->settings, error);
    }
    if (update->apply == apply_member) {
        update->member = member_decode(record, update->path + strlen(PATH_MEMBERS), error);
        if (update->member)
            update->member->revision = update->revision;
        return update->member != NULL;
    }
    if (update->apply == apply_region) {
        update->placement = placement_decode(record, update->table, update->region, error);
        if (update->placement)
            update->placement->revision = update->revision;
        return update->placement != NULL;
    }
    if (update->apply == apply_schema) {
        update->schema = schema_decode(record, error);
        return update->schema != NULL;
    }
    update->label = label_decode(record, error);
    return update->label != NULL;
}

Update *update_decode(const char *path, GBytes *record, int64_t revision, uint64_t lease, GError **error)
{
    Update *update = g_new(Update, 1);
    *update = (Update){.path = g_strdup(path), .revision = revision, .lease = lease};
    classify(update);
    if (!record || !update->apply || decode_value(update, slice_of_bytes(record), error))
        return update;
    update_free(update);
    return NULL;
}

void update_free(Update *update)
{
    g_clear_pointer(&update->member, member_unref);
    g_clear_pointer(&update->schema, schema_unref);
    g_clear_pointer(&update->placement, placement_unref);
    g_free(update->settings);
    g_free(update->label);
    g_free(update->path);
    g_free(update);
}

const char *update_transaction(const Update *update)
{
    return update->apply == apply_head ? update->label : NULL;
}
