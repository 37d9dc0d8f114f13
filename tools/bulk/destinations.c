#include "tools/bulk/destinations.h"

#include "base/error.h"
#include "base/key.h"
#include "tools/key_list.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

static void destination_free(void *data)
{
    Destination *destination = data;
    g_free(destination->key);
    g_free(destination->path);
    g_free(destination);
}

/* A link is none: it may be a row that an earlier run brought, and lead anywhere. */
static bool names_directory(const char *path)
{
    struct stat status;
    return g_str_has_suffix(path, "/") || (lstat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

static bool add_row(void *data, const char *const *cells, uint64_t line, GError **error)
{
    Destinations *destinations = data;
    g_autofree char *key = key_tidy(cells[0]);
    if (!*key)
        return error_set(error, EINVAL, "\"%s\" cannot be a key", cells[0]);
    if (!key_validate(key, error))
        return false;
    if (*cells[1] == '~' || strchr(cells[1], '\\'))
        return error_set(error, EINVAL, "%s: write the path out, with / and without ~", cells[1]);
    g_autofree char *path =
        g_build_filename(cells[1], names_directory(cells[1]) ? key_name(key) : NULL, NULL);
    g_autofree char *whole = g_canonicalize_filename(path, NULL);
    const Destination *same_key = g_hash_table_lookup(destinations->by_key, key);
    const Destination *same_path = g_hash_table_lookup(destinations->by_path, whole);
    if (same_key || same_path)
        return error_set(error, EINVAL, "the %s %s is repeated from line %" PRIu64, same_key ? "key" : "path",
                         same_key ? key : path, (same_key ? same_key : same_path)->line);
    Destination *destination = g_new(Destination, 1);
    *destination = (Destination){g_steal_pointer(&key), g_steal_pointer(&path), .line = line};
    g_ptr_array_add(destinations->all, destination);
    g_hash_table_insert(destinations->by_key, destination->key, destination);
    g_hash_table_insert(destinations->by_path, g_steal_pointer(&whole), destination);
    return true;
}

/* If the row above were a link, this one would be written wherever that leads. */
static void check_way(Destinations *destinations, const Destination *destination)
{
    g_autofree char *way = g_strdup(destination->path);
    for (char *end; (end = strrchr(way, '/')) && end > way;) {
        *end = '\0';
        g_autofree char *whole = g_canonicalize_filename(way, NULL);
        const Destination *above = g_hash_table_lookup(destinations->by_path, whole);
        if (above) {
            listing_complain(&destinations->listing, destination->line,
                             "%s leads through %s, where line %" PRIu64 " puts a row", destination->path,
                             above->path, above->line);
            return;
        }
    }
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
    if (!listing_read(&destinations->listing, add_row, destinations, error))
        return NULL;
    for (size_t i = 0; i < destinations->all->len; i++)
        check_way(destinations, destinations->all->pdata[i]);
    return g_steal_pointer(&destinations);
}

void destinations_free(Destinations *destinations)
{
    g_hash_table_unref(destinations->by_key);
    g_hash_table_unref(destinations->by_path);
    g_ptr_array_unref(destinations->all);
    g_free(destinations);
}
