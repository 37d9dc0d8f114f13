#include "tools/bulk/destinations.h"

#include "base/error.h"
#include "base/key.h"
#include "tools/key_list.h"

#include <inttypes.h>

static void destination_free(void *data)
{
    Destination *destination = data;
    g_free(destination->key);
    g_free(destination->path);
    g_free(destination);
}

static bool add_row(void *data, const char *const *cells, uint64_t line, GError **error)
{
    Destinations *destinations = data;
    g_autofree char *key = key_tidy(cells[0]);
    if (!*key)
        return error_set(error, EINVAL, "\"%s\" cannot be a key", cells[0]);
    if (!key_validate(key, error))
        return false;
    bool is_directory = g_str_has_suffix(cells[1], "/") || g_file_test(cells[1], G_FILE_TEST_IS_DIR);
    g_autofree char *path = g_build_filename(cells[1], is_directory ? key_name(key) : NULL, NULL);
    g_autofree char *whole = g_canonicalize_filename(path, NULL);
    const Destination *same_key = g_hash_table_lookup(destinations->by_key, key);
    const Destination *same_path = g_hash_table_lookup(destinations->by_path, whole);
    if (same_key || same_path)
        return error_set(error, EINVAL, "the %s %s is repeated from line %" PRIu64, same_key ? "key" : "path",
                         same_key ? key : path, (same_key ? same_key : same_path)->line);
    Destination *destination = g_new(Destination, 1);
    *destination = (Destination){g_steal_pointer(&key), g_steal_pointer(&path), line, false};
    g_ptr_array_add(destinations->all, destination);
    g_hash_table_insert(destinations->by_key, destination->key, destination);
    g_hash_table_insert(destinations->by_path, g_steal_pointer(&whole), destination);
    return true;
}

Destinations *destinations_read(const char *path, GError **error)
{
    g_autoptr(Destinations) destinations = g_new(Destinations, 1);
    *destinations = (Destinations){
        .listing = {path,
                    {"key rowkey uniquename row name",
                     "destination destinationpath dest target to path filepath file"},
                    .required = 2},
        .all = g_ptr_array_new_with_free_func(destination_free),
        .by_key = g_hash_table_new(g_str_hash, g_str_equal),
        .by_path = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return listing_read(&destinations->listing, add_row, destinations, error) ? g_steal_pointer(&destinations)
                                                                              : NULL;
}

void destinations_free(Destinations *destinations)
{
    g_hash_table_unref(destinations->by_key);
    g_hash_table_unref(destinations->by_path);
    g_ptr_array_unref(destinations->all);
    g_free(destinations);
}
