#include "base/hardware.h"

#include <glob.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { SECTOR_BYTES = 512 };

static json_t *machine;

/* NULL if the file cannot be read. */
static char *read_attribute(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

static json_int_t read_number(const char *directory, const char *name)
{
    g_autofree char *text = read_attribute(directory, name);
    return text ? strtoll(text, NULL, 10) : 0;
}

static json_t *text_or_null(const char *text)
{
    return text && *text ? json_text(text) : json_null();
}

static json_t *cpu_model(void)
{
    g_autofree char *facts = read_attribute("/proc", "cpuinfo");
    g_autoptr(GRegex) line = g_regex_new("^model name\\s*: (.*)$", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *model =
        facts && g_regex_match(line, facts, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
    return text_or_null(model);
}

static json_t *describe_disk(const char *directory)
{
    g_autofree char *model = read_attribute(directory, "device/model");
    return json_pack("{s:o, s:I, s:b}", "model", text_or_null(model), "bytes",
                     read_number(directory, "size") * SECTOR_BYTES, "rotational",
                     read_number(directory, "queue/rotational") != 0);
}

static json_t *describe_interface(const char *directory)
{
    json_int_t megabits = read_number(directory, "speed");
    return json_pack("{s:o}", "megabits", megabits > 0 ? json_integer(megabits) : json_null());
}

/* Loop devices, bridges and the like have no "device". */
static json_t *list_devices(const char *class, json_t *(*describe)(const char *directory))
{
    g_autofree char *pattern = g_build_filename(class, "*", "device", NULL);
    json_t *devices = json_array();
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        g_autofree char *directory = g_path_get_dirname(found.gl_pathv[i]);
        g_autofree char *name = g_path_get_basename(directory);
        json_t *device = json_pack("{s:o}", "name", json_text(name));
        json_object_update_new(device, describe(directory));
        json_array_append_new(devices, device);
    }
    globfree(&found);
    return devices;
}

static void read_machine(void)
{
    machine = json_pack("{s:o, s:I, s:I, s:o, s:o}", "cpu_model", cpu_model(), "cpu_threads",
                        (json_int_t)sysconf(_SC_NPROCESSORS_ONLN), "memory_bytes",
                        (json_int_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), "disks",
                        list_devices("/sys/block", describe_disk), "network",
                        list_devices("/sys/class/net", describe_interface));
}

json_t *hardware_describe(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_machine);
    return json_deep_copy(machine);
}
