#include "tools/bulk/twins.h"

#include "base/key.h"
#include "base/lock.h"
#include "tools/bulk/checksum.h"
#include "tools/bulk/copy.h"
#include "tools/bulk/selection.h"

#include <fcntl.h>
#include <string.h>

/* Such a file lies in the database's records, which cannot be shared. */
#define UNSHARED_BYTES_MAX (64 * KIB)

typedef struct {
    uint64_t identity;
    bool is_settled;
    char path[];
} Original;

struct Twins {
    int table;
    GHashTable *sizes; /* from the size of each file to be written to how many files and rows have it */
    GPtrArray *cuts;   /* the keys, in order, across which no bytes are shared */

    Mutex lock;
    Condition settled;
    GHashTable *originals; /* a set, hashed by the first member */
};

static size_t count_of(const Twins *twins, uint64_t size)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(twins->sizes, GSIZE_TO_POINTER(size)));
}

static void count_size(Twins *twins, uint64_t size)
{
    g_hash_table_insert(twins->sizes, GSIZE_TO_POINTER(size), GSIZE_TO_POINTER(count_of(twins, size) + 1));
}

/* Alike for rows that can share their bytes. A chance likeness is harmless, since bytes are compared. */
static uint64_t identity_of(const Twins *twins, uint64_t hash, const char *path)
{
    const char *key = strchr(path, '/') + 1;
    size_t low = 0;
    for (size_t high = twins->cuts->len; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (key_compare(twins->cuts->pdata[middle], key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return hash + low;
}

static void add_original(Twins *twins, uint64_t hash, const char *path, bool is_settled)
{
    Original *original = g_malloc(sizeof *original + strlen(path) + 1);
    *original = (Original){identity_of(twins, hash, path), is_settled};
    memcpy(original->path, path, strlen(path) + 1);
    g_hash_table_add(twins->originals, original);
}

static int open_row(const Twins *twins, const char *path, struct stat *status)
{
    g_auto(Fd) directory = open_parent_beneath(twins->table, path, false, NULL);
    return directory < 0 ? -1 : open_regular(directory, key_name(path), O_NOFOLLOW, status, NULL);
}

static void add_stored(Twins *twins, Client *client, const char *column)
{
    g_autofree char *whole = key_join(client->path, column);
    g_autoptr(Selection) selection = selection_open(client, whole, &(SelectionOptions){0}, NULL);
    for (const ChosenRow *row; selection && (row = selection_next(selection, NULL));) {
        if (!count_of(twins, row->size))
            continue;
        g_autofree char *path = key_join(column, row->key);
        struct stat status;
        uint64_t hash;
        g_auto(Fd) fd = open_row(twins, path, &status);
        if (fd >= 0 && checksum_get(fd, &status, &hash)) {
            count_size(twins, row->size);
            add_original(twins, hash, path, true);
        }
    }
}

static void add_cuts(Twins *twins, Client *client)
{
    g_autoptr(json_t) request = json_pack("{s:o}", "table", json_exact(client->path));
    g_autoptr(json_t) regions = client_call(client, "regions", request, (Slice){0}, NULL, NULL, NULL);
    for (size_t i = 1; i < json_array_size(regions); i++) {
        const char *start = json_string_value(json_object_get(json_array_get(regions, i), "start"));
        if (start)
            g_ptr_array_add(twins->cuts, g_strdup(start));
    }
}

Twins *twins_new(Client *client, int table, const Manifest *manifest, bool overwrites, bool is_embedded)
{
    Twins *twins = g_new(Twins, 1);
    *twins = (Twins){.table = table,
                     .sizes = g_hash_table_new(NULL, NULL),
                     .cuts = g_ptr_array_new_with_free_func(g_free),
                     .originals = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
    if (!is_embedded)
        add_cuts(twins, client);
    for (size_t i = 0; i < manifest->rows->len; i++) {
        const ManifestRow *row = &g_array_index(manifest->rows, ManifestRow, i);
        if (row->size > UNSHARED_BYTES_MAX && (overwrites || !row->exists))
            count_size(twins, row->size);
    }
    const char *searched = NULL;
    for (size_t i = 0; i < manifest->rows->len; i++) {
        const ManifestRow *row = &g_array_index(manifest->rows, ManifestRow, i);
        if (row->column != searched && count_of(twins, row->size))
            add_stored(twins, client, searched = row->column);
    }
    return twins;
}

void twins_free(Twins *twins)
{
    g_hash_table_unref(twins->sizes);
    g_ptr_array_unref(twins->cuts);
    g_hash_table_unref(twins->originals);
    g_free(twins);
}

bool twins_may_have(const Twins *twins, uint64_t size)
{
    return count_of(twins, size) > 1;
}

static const Original *await_original(Twins *twins, uint64_t hash, const char *path)
{
    WITH_MUTEX(&twins->lock);
    const Original *original =
        g_hash_table_lookup(twins->originals, &(uint64_t){identity_of(twins, hash, path)});
    if (!original)
        add_original(twins, hash, path, false);
    while (original && !original->is_settled)
        pthread_cond_wait(&twins->settled, &twins->lock);
    return original;
}

int twins_open(Twins *twins, uint64_t hash, const char *path)
{
    struct stat status;
    const Original *original = await_original(twins, hash, path);
    return original ? open_row(twins, original->path, &status) : -1;
}

void twins_settle(Twins *twins, uint64_t hash, const char *path)
{
    WITH_MUTEX(&twins->lock);
    Original *original = g_hash_table_lookup(twins->originals, &(uint64_t){identity_of(twins, hash, path)});
    if (original && strcmp(original->path, path) == 0) {
        original->is_settled = true;
        pthread_cond_broadcast(&twins->settled);
    }
}
