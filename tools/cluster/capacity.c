#include "balancer/probe.h"
#include "tools/cluster/options.h"
#include "tools/command.h"

#include <stdio.h>

static gboolean as_json;

static int run(G_GNUC_UNUSED char **arguments)
{
    double cpus, mips;
    if (!option_capacity(&cpus, &mips))
        return EXIT_WRONG_CALL;
    g_autoptr(GError) error = NULL;
    Capacity capacity;
    if (!capacity_probe(cpus, mips, &capacity, &error))
        return command_fail(error);
    const char *source = mips_source_name(capacity.mips_source);
    if (as_json) {
        g_autoptr(json_t) report =
            json_pack("{s:f, s:f, s:s}", "cpus", capacity.cpus, "mips", capacity.mips, "mips_source", source);
        command_print_json(report);
    } else {
        printf("CPUs      %g\nMIPS      %.10g (%s)\ncapacity  %.10g\n", capacity.cpus, capacity.mips, source,
               capacity.cpus * capacity.mips);
    }
    return EXIT_DONE;
}

const Command capacity_command = {
    .name = "capacity",
    .arguments = "",
    .summary = "Measure this machine's CPUs and their speed in MIPS",
    .details = "CPUs respect the affinity mask and cgroup quotas, so they can be a fraction.\n"
               "MIPS is the speed of one CPU, from the instruction counter or else the task clock.\n\n"
               "Example:\n  regionfs capacity --json",
    .options =
        (const GOptionEntry[]){
            {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print cpus, mips and mips_source as JSON", NULL},
            CPUS_OPTION,
            MIPS_OPTION,
            G_OPTION_ENTRY_NULL,
        },
    .run = run,
};
