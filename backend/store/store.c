#include "store/internal.h"

#include "base/error.h"
#include "store/directory.h"

#include <unistd.h>

enum { SYNC_INTERVAL_MS = 500, RECLAIM_INTERVAL_MS = 1000 };

static void sync_in_background(void *data)
{
    Store *store = data;
    g_autoptr(GError) error = NULL;
    if (!durability_tick(store, &error))
        worker_report("cannot sync the store", error);
    g_clear_error(&error);
    if (!space_watch(store, &error))
        worker_report("cannot keep the disk's reserve", error);
}

static void store_free(Store *store)
{
    database_close(store->database);
    g_clear_pointer(&store->journal, journal_close);
    segments_free(store->segments);
    cipher_free(store->cipher);
    if (store->lock >= 0) {
        directory_return_to_owner(store->directory);
        close(store->lock);
    }
    if (store->failure)
        g_error_free(store->failure);
    g_ptr_array_unref(store->snapshots);
    g_free(store->directory);
    g_free(store);
}

static bool open_parts(Store *store, const StoreOptions *options, GError **error)
{
    if (options->key_file && !(store->cipher = cipher_load(options->key_file, error)))
        return false;
    bool is_new = false;
    store->lock = directory_lock(store->directory, options, store->cipher, &is_new, error);
    return store->lock >= 0 && space_open(store, error) && recovery_run(store, options, is_new, error) &&
           (!is_new || directory_finish_new(store->directory, store->cipher, error)) &&
           reclaim_sweep(store, error);
}

Store *store_open(const char *directory, const StoreOptions *options, GError **error)
{
    g_autofree char *extents = g_build_filename(directory, "extents", NULL);
    Store *store = g_new0(Store, 1);
    store->directory = g_strdup(directory);
    store->lock = -1;
    store->keeps_garbage = options->keep_garbage;
    store->segments = segments_new(extents, options->is_cached_above);
    store->snapshots = g_ptr_array_new();
    shared_lock_init(&store->reading);
    if (!open_parts(store, options, error)) {
        store_free(store);
        return NULL;
    }
    store->syncer = worker_start("sync", SYNC_INTERVAL_MS, sync_in_background, store);
    store->reclaimer = worker_start("reclaim", RECLAIM_INTERVAL_MS, reclaim_in_background, store);
    return store;
}

static bool finish_writing(Store *store, GError **error)
{
    reclaim_at_once(store, 0);
    if (!durability_tick(store, error) || !store_sync(store, error))
        return false;
    WITH_MUTEX(&store->commit_lock);
    return space_can_flush(store) ? durability_checkpoint(store, true, error) : store_sync(store, error);
}

bool store_close(Store *store, GError **error)
{
    directory_announce_closing(store->lock);
    store->closing = true;
    worker_stop(store->reclaimer);
    worker_stop(store->syncer);
    bool finished = finish_writing(store, error);
    store_free(store);
    return finished;
}

StoreSnapshot *store_snapshot(Store *store)
{
    WITH_MUTEX(&store->commit_lock);
    StoreSnapshot *snapshot = g_new(StoreSnapshot, 1);
    *snapshot = (StoreSnapshot){database_snapshot(store->database), store->sequence};
    g_ptr_array_add(store->snapshots, snapshot);
    return snapshot;
}

void store_release(Store *store, StoreSnapshot *snapshot)
{
    WITH_MUTEX(&store->commit_lock);
    g_ptr_array_remove_fast(store->snapshots, snapshot);
    database_release(store->database, snapshot->database);
    g_free(snapshot);
}

StoreSnapshot *store_glance(Store *store)
{
    return g_memdup2(&(StoreSnapshot){.database = database_snapshot(store->database)}, sizeof(StoreSnapshot));
}

void store_end_glance(Store *store, StoreSnapshot *glance)
{
    database_release(store->database, glance->database);
    g_free(glance);
}

bool store_get(Store *store, const StoreSnapshot *snapshot, Slice key, GBytes **value, GError **error)
{
    return database_get(store->database, snapshot ? snapshot->database : NULL, key, value, error);
}

Cursor *store_cursor(Store *store, const StoreSnapshot *snapshot, Slice start, Slice stop)
{
    return cursor_open(store->database, snapshot ? snapshot->database : NULL, start, stop);
}

Cursor *store_cursor_over(Store *store, const StoreSnapshot *snapshot, char kind)
{
    const char next = (char)(kind + 1);
    return store_cursor(store, snapshot, slice_of(&kind, 1), slice_of(&next, 1));
}
