#include "cluster/node.h"

#include "balancer/probe.h"
#include "base/heap.h"
#include "base/limits.h"
#include "base/service.h"
#include "base/size.h"
#include "base/worker.h"
#include "tools/cluster/foreground.h"
#include "tools/cluster/options.h"
#include "tools/cluster/reach.h"
#include "tools/command.h"

enum { TICK_SECONDS = 5, TICKS_PER_MIPS = 12 };

static char *url, *listen_address, *name, *cache_text;

static NodePower power_of(Capacity capacity)
{
    return (NodePower){capacity.cpus, capacity.mips, mips_source_name(capacity.mips_source)};
}

/* A restart would otherwise shift every target by the noise of one measurement. */
static bool keep_recorded_mips(Capacity *capacity, GError **error)
{
    if (capacity->mips_source == MIPS_FROM_OVERRIDE)
        return true;
    g_autoptr(Atlas) atlas = reach_atlas(url, error);
    g_autoptr(Member) member = atlas ? atlas_member(atlas, name) : NULL;
    if (member && g_strcmp0(member->mips_source, mips_source_name(capacity->mips_source)) == 0 &&
        !mips_differ(member->mips, capacity->mips))
        capacity->mips = member->mips;
    return atlas != NULL;
}

typedef struct {
    ClusterNode *node;
    double cpus, mips; /* the overrides, or 0 */
    Capacity announced;
    MipsTrend trend;
} Meter;

/* CPUs are exact and cheap to count. MIPS are neither, so they are measured seldom, and believed slowly. */
static bool follow_capacity(Meter *meter, bool with_mips, GError **error)
{
    Capacity now, next = meter->announced;
    if (!capacity_probe(meter->cpus, with_mips ? meter->mips : next.mips, &now, error))
        return false;
    next.cpus = now.cpus;
    if (with_mips)
        next.mips = mips_follow(&meter->trend, next.mips, now.mips);
    if (next.mips != meter->announced.mips)
        next.mips_source = now.mips_source;
    else if (next.cpus == meter->announced.cpus)
        return true;
    if (!node_set_power(meter->node, power_of(next), error))
        return false;
    g_message("the capacity is now %g CPUs of %.0f MIPS", next.cpus, next.mips);
    meter->announced = next;
    return true;
}

static bool report_status(void *node)
{
    NodeStatus status;
    g_autoptr(GError) error = NULL;
    if (!node_status(node, &status, &error)) {
        service_status("%s", error->message);
        return false;
    }
    service_status("%zu copies, %zu as primary%s", status.copies, status.primaries,
                   status.has_lease ? "" : "; not serving, since etcd does not answer");
    return true;
}

static void serve(Meter *meter)
{
    g_message("node %s is up at %s, with %g CPUs of %.0f MIPS", name, listen_address, meter->announced.cpus,
              meter->announced.mips);
    report_status(meter->node);
    service_ready();
    Watchdog *watchdog = watchdog_start(report_status, meter->node);
    for (unsigned tick = 1; foreground_sleep(TICK_SECONDS); tick++) {
        g_autoptr(GError) error = NULL;
        if (!follow_capacity(meter, tick % TICKS_PER_MIPS == 0, &error))
            worker_report("measuring the capacity", error);
        report_status(meter->node);
    }
    service_stopping();
    watchdog_stop(watchdog);
}

static int run(char **arguments)
{
    Meter meter = {0};
    NodeOptions options = {.directory = arguments[0],
                           .url = url,
                           .key_file = option_key_file,
                           .listen = listen_address,
                           .name = name};
    g_autoptr(GError) error = NULL;
    if (!option_require("DIR", arguments[0]) || !option_require("--cluster URL", url) ||
        !option_require("--key-file FILE", option_key_file) ||
        !option_require("--listen HOST:PORT", listen_address) || !option_require("--name NAME", name) ||
        !option_capacity(&meter.cpus, &meter.mips))
        return EXIT_WRONG_CALL;
    if (!g_regex_match_simple("\\A[A-Za-z0-9][A-Za-z0-9._-]{0,62}\\z", name, G_REGEX_RAW, 0))
        return command_wrong_call("--name takes up to 63 letters, digits, dots, hyphens and underscores, the "
                                  "first a letter or digit, not \"%s\"",
                                  name);
    if (cache_text && !size_parse(cache_text, &options.cache_bytes, &error))
        return command_wrong_call("--cache: %s", error->message);
    if (cache_text && options.cache_bytes < CACHE_BYTES_MIN)
        return command_wrong_call("--cache needs at least 8M");

    foreground_begin();
    heap_tune();
    if (!capacity_probe(meter.cpus, meter.mips, &meter.announced, &error) ||
        !keep_recorded_mips(&meter.announced, &error))
        return command_fail(error);
    options.power = power_of(meter.announced);
    if (!(meter.node = node_start(&options, &error)))
        return command_fail(error);
    serve(&meter);
    return node_stop(meter.node, &error) ? EXIT_DONE : command_fail(error);
}

const Command node_command = {
    .name = "node",
    .arguments = "DIR --cluster URL --key-file FILE --listen HOST:PORT --name NAME",
    .summary = "Keep a share of a cluster's regions in DIR",
    .details = "DIR is created if it is new, and then belongs to this cluster and this name.\n"
               "The node listens only at HOST:PORT, and the others reach it there. It stays in the\n"
               "foreground and logs to standard error. On SIGTERM it hands its regions over to their\n"
               "other copies and ends.\n\n"
               "Example:\n"
               "  regionfs node /data/lab-node --cluster etcd://ash:2379/lab --key-file lab.key \\\n"
               "      --listen 192.0.2.11:7460 --name elm",
    .options =
        (const GOptionEntry[]){
            {"cluster", 0, 0, G_OPTION_ARG_FILENAME, &url, "etcd://HOST:PORT[,...]/NAME", "URL"},
            KEY_FILE_OPTION,
            {"listen", 0, 0, G_OPTION_ARG_FILENAME, &listen_address, "The node's address", "HOST:PORT"},
            {"name", 0, 0, G_OPTION_ARG_FILENAME, &name, "The node's name in the cluster", "NAME"},
            CPUS_OPTION,
            MIPS_OPTION,
            {"cache", 0, 0, G_OPTION_ARG_FILENAME, &cache_text, "Memory for the database's cache (96M)",
             "SIZE"},
            G_OPTION_ENTRY_NULL,
        },
    .least = 1,
    .most = 1,
    .run = run,
};
