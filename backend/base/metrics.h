/* Counts of what this process has done, and Prometheus's text format. Safe from any thread. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* On a cluster, a process counts the changes that it has seen any node make. */
typedef enum { TALLY_SPLITS, TALLY_MERGES, TALLY_MOVES, TALLY_COUNT } Tally;

void tally_add(Tally tally);
uint64_t tally_read(Tally tally);

/* Durations, in buckets from 10 µs to 10 s. Zeroed memory is an empty histogram. */
enum { HISTOGRAM_BOUNDS = 13 };
typedef struct {
    _Atomic uint64_t counts[HISTOGRAM_BOUNDS + 1];
    _Atomic uint64_t microseconds;
} Histogram;

void histogram_add(Histogram *histogram, gint64 microseconds);

/* Names get "regionfs_" in front. A family's samples must follow its heading. `labels` is "" or reads like
 * node="one", and is not escaped, so it must hold no user's text. */
void metrics_put_heading(GString *out, const char *name, const char *type, const char *help);
void metrics_put_sample(GString *out, const char *name, const char *labels, double value);
void metrics_put_histogram(GString *out, const char *name, const char *labels, const Histogram *histogram);

/* A family of one sample. A name that ends in "_total" is a counter's, and any other a gauge's. */
void metrics_put_single(GString *out, const char *name, const char *help, double value);
