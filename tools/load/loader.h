/* From the records that a format reads to the rows of a sink: the filter, the key and the rejects.
 * One thread uses a loader at a time. */
#pragma once

#include "tools/load/rejects.h"
#include "tools/load/template.h"
#include "tools/sql/predicate.h"

typedef enum { LOAD_ONCE, LOAD_FOLLOW, LOAD_MIRROR } LoadMode;

/* Everything is borrowed. */
typedef struct {
    const char *target; /* MNT/TABLE/FAMILY */
    Template *key;
    Predicate *where;         /* may be NULL */
    const char *const *nulls; /* values that stand for none; may be NULL */
    Rejects *rejects;
    LoadMode mode;
} LoadPlan;

typedef struct {
    uint64_t loaded, filtered, rejected;
} LoadTotals;

typedef struct Loader Loader;

/* Errors: those of sink_open(). */
Loader *loader_new(const LoadPlan *plan, GError **error);
void loader_free(Loader *loader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Loader, loader_free)

/* The records from now on come from the file `name`. A mirror's names are relative to its directory. */
void loader_start_file(Loader *loader, const char *name);
Origin loader_origin(const Loader *loader, uint64_t line);

const char *const *loader_key_fields(const Loader *loader);

/* Names the fields of the records from now on. `names` ends with NULL. `are_all` says that no record of the
 * file has others, so that the key and the filter must find theirs among them. Errors: EINVAL, and those of
 * sink_qualifier(); no record may follow one. */
bool loader_set_fields(Loader *loader, const char *const *names, bool are_all, GError **error);

/* Takes a record, or rejects it. It has no cell for a value without data. `text` is how it was written.
 * Errors: those of sink_add() and rejects_sync(), which end the load. */
bool loader_take(Loader *loader, const Slice *values, uint64_t line, Slice text, GError **error);

/* Returns true, so that a reader can go on. */
bool loader_reject(Loader *loader, uint64_t line, Slice text, const char *format, ...) G_GNUC_PRINTF(4, 5);

/* Returns once the rows and the rejects so far are durable. */
bool loader_flush(Loader *loader, GError **error);

/* Whether an error has ended the load, and not only the reading of one file. */
bool loader_has_failed(const Loader *loader);

/* Warns of fields that the filter names and no record has had, and of text that it took for no number. */
void loader_warn_of_filter(const Loader *loader);

LoadTotals loader_totals(const Loader *loader);

/* Whether two names differ at most in letter case. Pure. */
bool field_names_match(const char *a, const char *b);
