/* The names and attributes of one table. Entries come parents first, so a stack of directories will do. */
#include "table/check/internal.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    char *key;
    Entry *entry; /* NULL if it is missing or damaged */
    uint32_t subdirectories;
    bool is_reported;
} Level;

typedef struct {
    Pass *pass;
    uint32_t table, column;
    GArray *levels; /* the last entry and its ancestors */
    bool has_top;
} Tree;

static void level_clear(void *data)
{
    Level *level = data;
    g_free(level->key);
    entry_free(level->entry);
}

static Level *innermost(const Tree *tree)
{
    return tree->levels->len ? &g_array_index(tree->levels, Level, tree->levels->len - 1) : NULL;
}

static void leave_level(Tree *tree)
{
    Level *level = innermost(tree);
    Entry *entry = level->entry;
    uint32_t links = entry ? entry->links : 0, wanted = 2 + level->subdirectories;
    if (entry && S_ISDIR(entry->mode) && links != wanted && !pass_is_partial(tree->pass)) {
        RowPath path = {tree->table, tree->column, level->key};
        Address address = entry_address(&path);
        entry->links = wanted;
        pass_report(tree->pass, &path, mend_put(tree->pass, tree->table, &address, entry),
                    "its link count is %" PRIu32 ", and should be %" PRIu32, links, wanted);
    }
    g_array_set_size(tree->levels, tree->levels->len - 1);
}

/* Takes `key` and `entry`. */
static void enter_level(Tree *tree, char *key, Entry *entry)
{
    if (innermost(tree) && (!entry || S_ISDIR(entry->mode)))
        innermost(tree)->subdirectories++;
    Level level = {.key = key, .entry = entry};
    g_array_append_val(tree->levels, level);
}

static void leave_column(Tree *tree)
{
    while (tree->levels->len)
        leave_level(tree);
}

static void enter_column(Tree *tree, uint32_t column)
{
    leave_column(tree);
    tree->column = column;
    if (!schema_column(tree->pass->schema, column))
        pass_report(tree->pass, &(RowPath){tree->table, TABLE_COLUMN, ""},
                    mend_column(tree->pass, tree->table, column),
                    "it has rows in a column that it does not list (number %" PRIu32 ")", column);
}

static void check_ancestors(Tree *tree, const char *key)
{
    Pass *pass = tree->pass;
    while (innermost(tree) && !key_is_within(key, innermost(tree)->key))
        leave_level(tree);
    Level *above = innermost(tree);
    const Entry *nearest = above ? above->entry : NULL;
    if (nearest && !S_ISDIR(nearest->mode) && !above->is_reported) {
        RowPath path = {tree->table, tree->column, above->key};
        above->is_reported = true;
        pass_report(pass, &path, mend_adopt(pass, tree->table, nearest, &path),
                    "it has rows below it but is no directory, so it belongs in lost+found");
    }
    for (unsigned depth = tree->levels->len; depth < key_depth(key); depth++) {
        RowPath path = {tree->table, tree->column, key_ancestor(key, depth)};
        if (!pass_is_partial(pass))
            pass_report(pass, &path, mend_directory(pass, &path, nearest),
                        "the directory is missing, but has rows below it");
        enter_level(tree, (char *)path.key, NULL);
    }
}

/* Returns what is wrong with a row's xattrs, or NULL. `entry` is stored at `address`. */
static char *check_xattrs(Pass *pass, const Address *address, Entry *entry, bool *repaired)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GBytes) record = NULL;
    Address home = home_address(SPACE_XATTRS, entry);
    tables_get(pass->view, pass->schema->id, &home, &record, &cause);
    g_autoptr(GTree) xattrs = record ? xattrs_decode(record, &cause) : NULL;
    *repaired = false;
    if (cause && entry->has_xattrs)
        return g_strconcat("its extended attributes cannot be read: ", cause->message, NULL);
    if (cause || entry->has_xattrs == (xattrs != NULL))
        return NULL;
    entry->has_xattrs = xattrs != NULL;
    *repaired = mend_put(pass, pass->schema->id, address, entry);
    return g_strdup(record ? "it does not know of its extended attributes"
                           : "its extended attributes are gone");
}

static void add_owner(Pass *pass, const Entry *entry)
{
    Owner owner = {fingerprint_of(pass->schema->id, entry->home, entry->ino),
                   S_ISREG(entry->mode) && !entry->content ? entry->size - entry->holes : 0};
    g_array_append_val(pass->owners, owner);
}

static void check_stub(Pass *pass, const RowPath *path, const Entry *stub)
{
    uint64_t fingerprint = fingerprint_of(path->table, stub->home, stub->ino);
    g_array_append_val(pass->stubs, fingerprint);
    g_autoptr(GError) cause = NULL;
    g_autoptr(GBytes) record = NULL;
    Address shared = home_address(SPACE_SHARED, stub), name = entry_address(path);
    if (!tables_get(pass->view, path->table, &shared, &record, &cause)) {
        pass_report(pass, path, false, "its attributes cannot be read: %s", cause->message);
    } else if (!record) {
        g_hash_table_add(pass->partial, GUINT_TO_POINTER(path->table));
        pass_report(pass, path,
                    S_ISREG(stub->mode) ? mend_shared(pass, path->table, stub)
                                        : mend_put(pass, path->table, &name, NULL),
                    "the hard link has lost its attributes");
    }
}

/* Returns NULL for a record that is damaged, which a repair deletes, or that is too new, which it keeps. */
static Entry *decode(Pass *pass, const Sight *sight, char **damage, bool *repaired)
{
    g_autoptr(GError) cause = NULL;
    Entry *entry =
        sight->value ? entry_decode(slice_of_bytes(sight->value), sight->address.key, &cause) : NULL;
    if (entry)
        return entry;
    *damage = g_strconcat("its attributes cannot be read: ", cause ? cause->message : sight->damage, NULL);
    *repaired = error_code(cause) == EIO && mend_put(pass, sight->table, &sight->address, NULL);
    g_hash_table_add(pass->partial, GUINT_TO_POINTER(sight->table));
    return NULL;
}

static bool see_entry(Sight *sight, void *data, GError **error)
{
    Tree *tree = data;
    Pass *pass = tree->pass;
    if (sight->kind == SIGHT_GAP) {
        pass_report_gap(pass, sight);
        return true;
    }
    RowPath path = {sight->table, sight->address.column, sight->address.key};
    tree->has_top |= path.column == TABLE_COLUMN && !*path.key;
    if (path.column != tree->column)
        enter_column(tree, path.column);
    check_ancestors(tree, path.key);
    g_autofree char *damage = NULL;
    bool repaired = false;
    Entry *entry = decode(pass, sight, &damage, &repaired);
    if (entry && entry->shared) {
        check_stub(pass, &path, entry);
    } else if (entry && entry->content && !entry->has_xattrs) {
        pass->totals.bytes += entry->size; /* a loaded cell owns nothing, and there may be too many to list */
    } else if (entry) {
        damage = check_xattrs(pass, &sight->address, entry, &repaired);
        add_owner(pass, entry);
    }
    if (damage)
        pass_report(pass, &path, repaired, "%s", damage);
    if (entry && !entry->shared && !S_ISDIR(entry->mode) && entry->links != 1) {
        uint32_t links = entry->links;
        entry->links = 1;
        pass_report(pass, &path, mend_put(pass, path.table, &sight->address, entry),
                    "its link count is %" PRIu32 ", and should be 1", links);
    }
    enter_level(tree, g_strdup(path.key), entry);
    pass->totals.entries++;
    return pass_progress(pass, error);
}

static uint32_t count_names(const GArray *stubs, uint64_t fingerprint)
{
    const uint64_t *all = (const uint64_t *)stubs->data;
    const uint64_t *first =
        stubs->len ? bsearch(&fingerprint, all, stubs->len, sizeof *all, fingerprint_compare) : NULL;
    if (!first)
        return 0;
    const uint64_t *end = first;
    while (first > all && first[-1] == fingerprint)
        first--;
    while (end < all + stubs->len && *end == fingerprint)
        end++;
    return end - first;
}

/* A record that cannot be read may well be there. */
static bool may_exist(const Pass *pass, const Address *address)
{
    g_autoptr(GBytes) record = NULL;
    return !tables_get(pass->view, pass->schema->id, address, &record, NULL) || record;
}

static void check_names(Pass *pass, const Sight *sight, Entry *entry)
{
    uint32_t names = count_names(pass->stubs, fingerprint_of(sight->table, entry->home, entry->ino));
    uint32_t links = entry->links;
    Address orphan = home_address(SPACE_ORPHAN, entry);
    if (!names && (links || !may_exist(pass, &orphan))) {
        Entry stub = {.ino = entry->ino, .mode = entry->mode & S_IFMT, .shared = true, .home = entry->home};
        pass_trouble(pass, sight->table, &sight->address, mend_adopt(pass, sight->table, &stub, NULL),
                     "it has no name, so it belongs in lost+found");
    } else if (names != links) {
        entry->links = names;
        pass_trouble(pass, sight->table, &sight->address,
                     mend_put(pass, sight->table, &sight->address, entry),
                     "its link count is %" PRIu32 ", and should be %" PRIu32, links, names);
    }
}

static bool see_shared(Sight *sight, void *data, GError **error)
{
    Pass *pass = data;
    if (sight->kind == SIGHT_GAP) {
        pass_report_gap(pass, sight);
        return true;
    }
    g_autofree char *damage = NULL;
    bool repaired = false;
    g_autoptr(Entry) entry = decode(pass, sight, &damage, &repaired);
    if (entry) {
        damage = check_xattrs(pass, &sight->address, entry, &repaired);
        add_owner(pass, entry);
    }
    if (damage)
        pass_trouble(pass, sight->table, &sight->address, repaired, "%s", damage);
    if (entry && !pass_is_partial(pass))
        check_names(pass, sight, entry);
    return pass_progress(pass, error);
}

static bool see_orphan(Sight *sight, void *data, GError **error)
{
    Pass *pass = data;
    if (sight->kind == SIGHT_GAP) {
        pass_report_gap(pass, sight);
        return true;
    }
    Address shared = {SPACE_SHARED, 0, sight->address.key, sight->address.number};
    if (!may_exist(pass, &shared) ||
        count_names(pass->stubs, fingerprint_of(sight->table, shared.key, shared.number)))
        pass_trouble(pass, sight->table, &shared, mend_put(pass, sight->table, &sight->address, NULL),
                     "it is wrongly listed as removed while open");
    return pass_progress(pass, error);
}

bool rows_check(Pass *pass, GError **error)
{
    uint32_t table = pass->schema->id;
    g_autoptr(GArray) stubs = pass->stubs = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GArray) levels = g_array_new(false, false, sizeof(Level));
    g_array_set_clear_func(levels, level_clear);
    Tree tree = {.pass = pass, .table = table, .column = TABLE_COLUMN, .levels = levels};
    if (!image_walk(pass->view, table, SPACE_ENTRY, ALL_COLUMNS, see_entry, &tree, error))
        return false;
    leave_column(&tree);
    RowPath top = {table, TABLE_COLUMN, ""};
    if (!tree.has_top && pass->schema->columns->len && !pass_is_partial(pass))
        pass_report(pass, &top, mend_directory(pass, &top, NULL), "the table's own directory is missing");
    g_array_sort(stubs, fingerprint_compare);
    return image_walk(pass->view, table, SPACE_SHARED, ALL_COLUMNS, see_shared, pass, error) &&
           image_walk(pass->view, table, SPACE_ORPHAN, ALL_COLUMNS, see_orphan, pass, error);
}
