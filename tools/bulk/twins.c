#include "tools/bulk/twins.h"

#include "base/key.h"
#include "base/lock.h"
#include "tools/bulk/checksum.h"
#include "tools/bulk/copy.h"
#include "tools/bulk/selection.h"

#include <fcntl.h>
#include <string.h>

#define UNSHARED_BYTES_MAX                                                                                   \
    (64 * KIB) /* such a file lies in the database's records, which cannot be shared                         \
                */

typedef struct {
    uint64_t hash;
    bool is_settled;
    char path[];
} Original;

struct Twins {
    int table;
    GHashTable
        *sizes; /* from the size of each file to be written to the number of files and rows of that size */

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

static void add_original(Twins *twins, uint64_t hash, const char *path, bool is_settled)
{
    Original *original = g_malloc(sizeof *original + strlen(path) + 1);
    *original = (Original){hash, is_settled};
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

Twins *twins_new(Client *client, int table, const Manifest *manifest, bool overwrites)
{
    Twins *twins = g_new(Twins, 1);
    *twins = (Twins){.table = table,
                     .sizes = g_hash_table_new(NULL, NULL),
                     .originals = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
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
    const Original *original = g_hash_table_lookup(twins->originals, &hash);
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
    Original *original = g_hash_table_lookup(twins->originals, &hash);
    if (original && strcmp(original->path, path) == 0) {
        original->is_settled = true;
        pthread_cond_broadcast(&twins->settled);
    }
}
