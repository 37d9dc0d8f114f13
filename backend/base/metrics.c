#include "base/metrics.h"

#include <inttypes.h>
#include <stdatomic.h>

static const gint64 bounds[HISTOGRAM_BOUNDS] = {10,    30,     100,    300,     1000,    3000,    10000,
                                                30000, 100000, 300000, 1000000, 3000000, 10000000};

static _Atomic uint64_t tallies[TALLY_COUNT];

void tally_add(Tally tally)
{
    tallies[tally]++;
}

uint64_t tally_read(Tally tally)
{
    return tallies[tally];
}

void histogram_add(Histogram *histogram, gint64 microseconds)
{
    size_t bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && microseconds > bounds[bucket])
        bucket++;
    atomic_fetch_add_explicit(&histogram->counts[bucket], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&histogram->microseconds, microseconds, memory_order_relaxed);
}

void metrics_put_heading(GString *out, const char *name, const char *type, const char *help)
{
    g_string_append_printf(out, "# HELP regionfs_%s %s\n# TYPE regionfs_%s %s\n", name, help, name, type);
}

void metrics_put_sample(GString *out, const char *name, const char *labels, double value)
{
    g_string_append_printf(out, "regionfs_%s%s%s%s %.15g\n", name, *labels ? "{" : "", labels,
                           *labels ? "}" : "", value);
}

void metrics_put_histogram(GString *out, const char *name, const char *labels, const Histogram *histogram)
{
    uint64_t count = 0;
    for (size_t bucket = 0; bucket <= HISTOGRAM_BOUNDS; bucket++) {
        char bound[G_ASCII_DTOSTR_BUF_SIZE] = "+Inf";
        if (bucket < HISTOGRAM_BOUNDS)
            g_ascii_formatd(bound, sizeof bound, "%g", (double)bounds[bucket] / G_USEC_PER_SEC);
        count += histogram->counts[bucket];
        g_string_append_printf(out, "regionfs_%s_bucket{%s%sle=\"%s\"} %" PRIu64 "\n", name, labels,
                               *labels ? "," : "", bound, count);
    }
    g_autofree char *sum_name = g_strconcat(name, "_sum", NULL);
    g_autofree char *count_name = g_strconcat(name, "_count", NULL);
    metrics_put_sample(out, sum_name, labels, (double)histogram->microseconds / G_USEC_PER_SEC);
    metrics_put_sample(out, count_name, labels, (double)count);
}

void metrics_put_single(GString *out, const char *name, const char *help, double value)
{
    metrics_put_heading(out, name, g_str_has_suffix(name, "_total") ? "counter" : "gauge", help);
    metrics_put_sample(out, name, "", value);
}
