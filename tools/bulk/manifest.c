#include "tools/bulk/manifest.h"

#include "base/error.h"
#include "base/limits.h"
#include "table/define.h"
#include "tools/bulk/copy.h"
#include "tools/key_list.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#define PATH_NAMES "path filepath localpath sourcepath file filename source"
#define KEY_NAMES "key rowkey uniquename uniquefilename row name"
#define FAMILY_NAMES "family columnfamily cf column"
#define QUALIFIER_NAMES "qualifier columnqualifier cq"

static bool means_none(const char *cell)
{
    g_autofree char *lower = g_ascii_strdown(cell, -1);
    return g_strv_contains((const char *const[]){"", "-", "n/a", "#n/a", "na", "null", NULL}, lower);
}

static const char *add_column(Manifest *manifest, const char *const *cells, uint64_t line, GError **error)
{
    const char *family = cells[0], *qualifier = cells[1];
    bool is_plain = means_none(qualifier);
    if (!is_plain && strchr(family, ':')) {
        error_set(error, EINVAL, "the family \"%s\" has a colon, and there is a qualifier too", family);
        return NULL;
    }
    g_autofree char *name = is_plain ? g_strdup(family) : g_strconcat(family, ":", qualifier, NULL);
    if (!column_name_validate(name, error))
        return NULL;
    for (const char *each = name; *each; each++) {
        if (g_ascii_iscntrl(*each)) {
            error_set(error, EINVAL, "the column \"%s\" has a tab, a line break or another control character",
                      name);
            return NULL;
        }
    }
    char *column = g_string_chunk_insert_const(manifest->strings, name);
    if (!g_tree_lookup(manifest->columns, column))
        g_tree_insert(manifest->columns, column, g_strdup_printf("%s:%" PRIu64, manifest->reading, line));
    return column;
}

static bool add_row(void *data, const char *const *cells, uint64_t line, GError **error)
{
    Manifest *manifest = data;
    g_autofree char *key = key_tidy(cells[1]);
    if (!*key || g_str_has_suffix(key, UNFINISHED_UPLOAD))
        return error_set(error, EINVAL, "\"%s\" cannot be a key", cells[1]);
    const char *column = key_validate(key, error) ? add_column(manifest, cells + 2, line, error) : NULL;
    if (!column)
        return false;
    ManifestRow row = {.path = g_string_chunk_insert(manifest->strings, cells[0]),
                       .key = g_string_chunk_insert(manifest->strings, key),
                       .column = column,
                       .line = line};
    g_array_append_val(manifest->rows, row);
    return true;
}

static ManifestRow *row_at(const Manifest *manifest, size_t index)
{
    return &g_array_index(manifest->rows, ManifestRow, index);
}

/* The first relative path that is found in either place decides for all. */
static bool find_base(const Manifest *manifest, const char *beside, const char **base, GError **error)
{
    *base = ".";
    for (size_t i = 0; i < manifest->rows->len; i++) {
        const ManifestRow *row = row_at(manifest, i);
        if (g_path_is_absolute(row->path))
            continue;
        g_autofree char *other = g_build_filename(beside, row->path, NULL);
        struct stat here, there;
        bool is_here = stat(row->path, &here) == 0, is_there = stat(other, &there) == 0;
        if (is_here && is_there && (here.st_ino != there.st_ino || here.st_dev != there.st_dev))
            return error_set(error, EINVAL,
                             "%s:%" PRIu64 ": both ./%s and %s exist; say --from . or --from %s",
                             manifest->listing.path, row->line, row->path, other, beside);
        if (is_here != is_there || (is_here && strcmp(beside, ".") == 0)) {
            *base = is_here ? "." : beside;
            break;
        }
    }
    return true;
}

static bool open_base(Manifest *manifest, const char *from, GError **error)
{
    g_autofree char *beside = g_path_get_dirname(manifest->listing.path);
    if (!from && !find_base(manifest, beside, &from, error))
        return false;
    manifest->base = open(from, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return manifest->base >= 0 || error_set_errno(error, "cannot open %s", from);
}

/* macOS writes accents apart from their letters, and the two spellings look alike. */
static const char *advise_on_path(const Manifest *manifest, const char *path)
{
    g_autofree char *joined = g_utf8_normalize(path, -1, G_NORMALIZE_NFC);
    g_autofree char *apart = g_utf8_normalize(path, -1, G_NORMALIZE_NFD);
    if (faccessat(manifest->base, joined, F_OK, 0) == 0 || faccessat(manifest->base, apart, F_OK, 0) == 0)
        return "; the file's name has its accents in another Unicode form, so list it anew with find";
    return strchr(path, '\\') ? "; write paths with /" : "";
}

static void check_file(Manifest *manifest, ManifestRow *row)
{
    struct stat status;
    if (fstatat(manifest->base, row->path, &status, 0) != 0 ||
        faccessat(manifest->base, row->path, R_OK, AT_EACCESS) != 0) {
        int code = errno;
        listing_complain(&manifest->listing, row->line, "%s: %s%s", row->path, g_strerror(code),
                         code == ENOENT ? advise_on_path(manifest, row->path) : "");
    } else if (!S_ISREG(status.st_mode)) {
        listing_complain(&manifest->listing, row->line, "%s is no regular file%s", row->path,
                         S_ISDIR(status.st_mode) ? "; list the files in it" : "");
    } else {
        row->size = status.st_size;
    }
}

static int by_column_and_key(const void *a, const void *b)
{
    const ManifestRow *one = a, *other = b;
    return one->column == other->column ? key_compare(one->key, other->key)
                                        : strcmp(one->column, other->column);
}

/* The sort is stable, so a repeated key comes after its first line, and a subtree right after its root. */
static void check_keys(Manifest *manifest)
{
    g_array_sort(manifest->rows, by_column_and_key);
    for (size_t i = 1, last_good = 0; i < manifest->rows->len; i++) {
        const ManifestRow *row = row_at(manifest, i), *before = row_at(manifest, last_good);
        if (row->column != before->column || !key_is_within(row->key, before->key))
            last_good = i;
        else if (strcmp(row->key, before->key) == 0)
            listing_complain(&manifest->listing, row->line, "the key %s of %s is repeated from line %" PRIu64,
                             row->key, row->column, before->line);
        else
            listing_complain(&manifest->listing, row->line,
                             "the key %s lies below %s, which line %" PRIu64 " makes a file", row->key,
                             before->key, before->line);
    }
}

static int by_name(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    return strcmp(a, b);
}

Manifest *manifest_read(const char *path, const char *from, GError **error)
{
    g_autoptr(Manifest) manifest = g_new(Manifest, 1);
    *manifest = (Manifest){
        .listing = {path, {PATH_NAMES, KEY_NAMES, FAMILY_NAMES, QUALIFIER_NAMES}, .required = 3},
        .base = -1,
        .rows = g_array_new(false, false, sizeof(ManifestRow)),
        .columns = g_tree_new_full(by_name, NULL, NULL, g_free),
        .reading = path,
        .strings = g_string_chunk_new(64 * KIB),
    };
    if (!listing_read(&manifest->listing, add_row, manifest, error) || !open_base(manifest, from, error))
        return NULL;
    for (size_t i = 0; i < manifest->rows->len; i++)
        check_file(manifest, row_at(manifest, i));
    check_keys(manifest);
    return g_steal_pointer(&manifest);
}

static bool add_scheme_row(void *manifest, const char *const *cells, uint64_t line, GError **error)
{
    return add_column(manifest, cells, line, error) != NULL;
}

bool manifest_add_scheme(Manifest *manifest, const char *path, GError **error)
{
    Listing scheme = {path, {FAMILY_NAMES, QUALIFIER_NAMES}, .required = 1};
    manifest->reading = path;
    return listing_read(&scheme, add_scheme_row, manifest, error) && listing_check(&scheme, error);
}

/* Alike for "image", "IMAGE" and "image.". */
static char *loosely(const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    g_autofree char *normal = g_utf8_normalize(valid, -1, G_NORMALIZE_NFKC);
    return g_utf8_casefold(normal, (gssize)strlen(normal) - g_str_has_suffix(normal, "."));
}

/* Returns another spelling that came before, or NULL. `spellings` leads from loose names to the first of
 * each. */
static const char *note_spelling(GHashTable *spellings, const char *column)
{
    g_autofree char *family = g_strndup(column, strcspn(column, ":"));
    for (const char *const *name = (const char *const[]){family, column, NULL}; *name; name++) {
        g_autofree char *loose = loosely(*name);
        const char *first = g_hash_table_lookup(spellings, loose);
        if (!first)
            g_hash_table_insert(spellings, g_steal_pointer(&loose), g_strdup(*name));
        else if (strcmp(first, *name) != 0)
            return first;
    }
    return NULL;
}

bool manifest_check_spelling(const Manifest *manifest, const char *table, GError **error)
{
    g_autoptr(GHashTable) spellings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GDir) directory = g_dir_open(table, 0, NULL); /* the table may be new */
    for (const char *name; directory && (name = g_dir_read_name(directory));)
        note_spelling(spellings, name);
    for (GTreeNode *each = g_tree_node_first(manifest->columns); each; each = g_tree_node_next(each)) {
        const char *name = g_tree_node_key(each), *place = g_tree_node_value(each);
        g_autofree char *path = g_build_filename(table, name, NULL);
        const char *other = g_file_test(path, G_FILE_TEST_EXISTS) ? NULL : note_spelling(spellings, name);
        if (other)
            return error_set(error, EINVAL,
                             "%s: \"%s\" and \"%s\" differ only in spelling; use one, or mkdir both first",
                             place, name, other);
    }
    return true;
}

static int by_key(const void *a, const void *b)
{
    return key_compare(((const ManifestRow *)a)->key, ((const ManifestRow *)b)->key);
}

static RegionSize size_of(const ManifestRow *row)
{
    return (RegionSize){.rows = 1, .entries = 1, .bytes = row->size};
}

static void cut(const ManifestRow *rows, size_t count, SplitRule rule, GPtrArray *cuts)
{
    RegionSize total = {0};
    for (size_t i = 0; i < count; i++)
        region_size_add(&total, size_of(&rows[i]));
    if (region_size_weight(total) <= rule.region_bytes || cuts->len == PRE_SPLIT_KEYS_MAX)
        return;
    g_auto(Cutter) cutter = cutter_start(rule, total);
    for (size_t i = 0; i < count; i++)
        cutter_feed(&cutter, rows[i].key, size_of(&rows[i]));
    if (!cutter.cut)
        return;
    g_ptr_array_add(cuts, g_strdup(cutter.cut));
    cut(rows, cutter.left.rows, rule, cuts);
    cut(rows + cutter.left.rows, count - cutter.left.rows, rule, cuts);
}

GPtrArray *manifest_cuts(const Manifest *manifest, SplitRule rule)
{
    g_autoptr(GArray) rows = g_array_copy(manifest->rows);
    g_array_sort(rows, by_key);
    GPtrArray *cuts = g_ptr_array_new_with_free_func(g_free);
    cut((const ManifestRow *)rows->data, rows->len, rule, cuts);
    return cuts;
}

void manifest_free(Manifest *manifest)
{
    if (manifest->base >= 0)
        close(manifest->base);
    g_array_unref(manifest->rows);
    g_tree_unref(manifest->columns);
    g_string_chunk_free(manifest->strings);
    g_free(manifest);
}
