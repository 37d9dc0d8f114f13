/* One node's disk: sorted records, and the bodies of store/body.h.
 *
 * A commit is atomic, and survives the death of the process once it returns. After a power cut the store
 * holds all commits up to some moment, no earlier than the last sync. A sync starts twice a second.
 *
 * Locking: safe from any thread. One thread uses a batch at a time.
 * Errors:  EIO and ENOSPC. Once a sync has failed, every commit and sync fails until the store is reopened,
 *          since the kernel may have dropped what it could not write.
 * Keys that start with an upper-case letter are the store's own. */
#pragma once

#include "store/database.h"
#include "store/options.h"

typedef struct Store Store;
typedef struct StoreSnapshot StoreSnapshot;
typedef struct StoreBatch StoreBatch;

/* Errors: those of directory_lock() and cipher_load(), and EIO if the store is damaged. */
Store *store_open(const char *directory, const StoreOptions *options, GError **error);

/* Makes everything durable and frees the store, even on failure. No other call may be under way. */
bool store_close(Store *store, GError **error);

bool store_sync(Store *store, GError **error);
bool store_space(Store *store, DiskSpace *space, GError **error);

/* While it lives, no byte that it can see is reclaimed. Wherever one is taken, NULL means now. */
StoreSnapshot *store_snapshot(Store *store);
void store_release(Store *store, StoreSnapshot *snapshot);

/* A snapshot of the records alone, for a moment's use. It waits for no commit, and keeps no body's bytes. */
StoreSnapshot *store_glance(Store *store);
void store_end_glance(Store *store, StoreSnapshot *glance);

/* As database_get() and cursor_open(). */
bool store_get(Store *store, const StoreSnapshot *snapshot, Slice key, GBytes **value, GError **error);
Cursor *store_cursor(Store *store, const StoreSnapshot *snapshot, Slice start, Slice stop);

/* A cursor over the keys that start with the letter `kind`. */
Cursor *store_cursor_over(Store *store, const StoreSnapshot *snapshot, char kind);

/* With `use_reserve`, the batch may commit on a full disk. */
StoreBatch *store_batch_new(Store *store, bool use_reserve);
void store_batch_free(StoreBatch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoreBatch, store_batch_free)

/* Both copy their arguments. */
void store_put(StoreBatch *batch, Slice key, Slice value);
void store_delete(StoreBatch *batch, Slice key);

/* Afterwards the batch can only be freed. On a full disk this first waits, for some seconds at most, for
 * the space of earlier deletes. */
bool store_commit(StoreBatch *batch, GError **error);
