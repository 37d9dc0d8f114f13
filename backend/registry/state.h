/* The inside of a Registry, for the files of this directory. Locks are taken in the order of the struct. */
#pragma once

#include "base/lock.h"
#include "base/worker.h"
#include "registry/cache.h"
#include "registry/datasets.h"
#include "registry/index.h"
#include "registry/registry.h"

#include <stdatomic.h>

typedef struct Sharing Sharing;

struct Registry {
    Tables *tables;
    Sharing *sharing; /* NULL unless the tables are a cluster's */
    Shelf *shelf;
    Inbox *inbox;
    Datasets *datasets;
    Cache *cache;
    Cache *listings; /* all at epoch 0, so that they outlast changes */
    Worker *indexer, *ranker;
    atomic_bool is_closing;
    atomic_bool is_whole;      /* false while a missing or damaged index has not been built anew */
    _Atomic uint64_t epoch;    /* rises with every change that a search could show */
    _Atomic gint64 changed_at; /* when the index last changed, on the monotonic clock */

    Mutex ranking;   /* one re-rank at a time */
    gint64 retry_at; /* after the background's re-rank has failed */

    Mutex indexing;      /* one change to the index at a time */
    Index *saved;        /* what the stored head names, or NULL */
    GPtrArray *indexed;  /* marks to delete once the index is saved */
    GPtrArray *deferred; /* marks of local datasets whose records could not be written */
    GHashTable *touched; /* during a re-rank: the IDs indexed since it began; else NULL */
    int complaint;       /* the last error that the background logged */

    Mutex lock; /* to change these two, hold `indexing` as well */
    Index *index;
    Weights weights; /* in force; `index` has them after the next re-rank */
};

bool registry_is_closing(void *registry); /* for WITH_PATIENCE */

/* The caller unrefs it. */
Index *registry_index(Registry *registry);

/* Catches up and runs `read` on the index. A failure means damage, so it then runs once more on a new one. */
typedef bool (*IndexReader)(Registry *registry, Index *index, void *data, GError **error);
bool registry_read(Registry *registry, IndexReader read, void *data, GError **error);

/* indexer.c. All but the first two need `indexing` held, and to change anything a turn. */

/* Indexes what waits in the inbox. The result is in memory, and the marks stay, until indexer_save(). */
bool indexer_catch_up(Registry *registry, bool wholly, GError **error);
void indexer_run(void *data);

/* Brings the records `ids` up to date in `index`, which is not shared yet, and adds to `*changes`.
 * Errors: EIO if the index is damaged. */
bool indexer_apply(Registry *registry, Index *index, GPtrArray *ids, unsigned *changes, GError **error);

void indexer_publish(Registry *registry, Index *index);
void indexer_start_over(Registry *registry, const GError *cause);
bool indexer_save(Registry *registry, GError **error);

/* rerank.c */

void ranker_run(void *data);

/* Builds the index unless it is whole. */
bool ranker_make_whole(Registry *registry, GError **error);

/* Gives `visit` the key of each file of description/ in `range`, but for local/, until it returns false. */
bool records_each(Tables *tables, KeyRange range, bool (*visit)(const char *id, void *data, GError **error),
                  void *data, GError **error);

/* sharing.c and presence.c. Only the first three need a cluster; without one, the others do nothing. */

bool sharing_open(Registry *registry, GError **error);  /* loads the registry */
bool sharing_leave(Registry *registry, GError **error); /* tells the others that it has left no work undone */
void sharing_free(Sharing *sharing);
void sharing_start(Registry *registry);
void sharing_stop(Registry *registry);

/* Takes over what the others have saved, and adds the marks that they have announced to the inbox. */
bool sharing_look(Registry *registry, GError **error);

uint64_t sharing_cache_epoch(Registry *registry);
bool sharing_has_company(Registry *registry); /* whether another mount is on the board */

/* Call the first once a mark is in the inbox, and the second on that thread once it holds no region. */
void sharing_note_mark(Registry *registry, uint32_t table, uint32_t column);
void sharing_announce_marks(Registry *registry);
void sharing_note_idle(Registry *registry); /* all that was taken from the inbox is saved */

/* turn.c. Without a cluster these do nothing. All but the first two need `indexing` held. */

/* Errors: EIO or EINTR if patience_times_given_up() is no longer `given_up`. */
bool was_answered_since(unsigned given_up, GError **error);

/* Waits until no other mount re-ranks. Needs `ranking` held. */
bool turn_begin_ranking(Registry *registry, GError **error);
void turn_finish_ranking(Registry *registry);

/* Waits for the turn. The registry then shows all that the others have saved. */
bool turn_begin(Registry *registry, GError **error);

/* Saves, and frees the turn. Unless that was sound, its work goes back into the inbox. */
bool turn_finish(Registry *registry, GError **error);

/* False once a call has gone unanswered in this turn, or with EBUSY once another mount has taken it. */
bool turn_is_sound(Registry *registry, GError **error);

bool turn_save(Registry *registry, GError **error); /* needs a cluster */

/* Tells the mount that re-ranks of `ids`, and adds what the others have told this one to `touched`. */
void turn_note_ids(Registry *registry, const GPtrArray *ids);
bool turn_gather_touched(Registry *registry, GError **error);
