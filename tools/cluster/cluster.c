#include "base/size.h"
#include "store/cipher.h"
#include "tools/cluster/options.h"
#include "tools/cluster/reach.h"
#include "tools/command.h"

#include <stdio.h>

enum { REPAIR_AFTER_SECONDS_MAX = 30 * 86400 };
#define MOVE_RATE_MIN (64 * UINT64_C(1024))

static char *copies_text, *repair_after_text, *move_rate_text;
static gboolean to_encrypt, to_pause, to_resume, as_json;

static const GOptionEntry options[] = {
    KEY_FILE_OPTION,
    {"copies", 0, 0, G_OPTION_ARG_FILENAME, &copies_text, "How many nodes keep each region (3)", "N"},
    {"repair-after", 0, 0, G_OPTION_ARG_FILENAME, &repair_after_text,
     "How long a node may be down before its copies are made elsewhere (60)", "SECONDS"},
    {"move-rate", 0, 0, G_OPTION_ARG_FILENAME, &move_rate_text,
     "Bytes a second that each node may send to balance; 0 for no limit (0)", "SIZE"},
    {"pause", 0, 0, G_OPTION_ARG_NONE, &to_pause, "Stop balancing; repairs and drains go on", NULL},
    {"resume", 0, 0, G_OPTION_ARG_NONE, &to_resume, "Go on balancing", NULL},
    {"encrypt", 0, 0, G_OPTION_ARG_NONE, &to_encrypt, "With init: nodes encrypt their disks with the key",
     NULL},
    {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print the settings as JSON", NULL},
    G_OPTION_ENTRY_NULL,
};

static bool parse_move_rate(uint64_t *rate)
{
    g_autoptr(GError) error = NULL;
    if (!move_rate_text ||
        (size_parse(move_rate_text, rate, &error) && (*rate == 0 || *rate >= MOVE_RATE_MIN)))
        return true;
    command_wrong_call("--move-rate: %s",
                       error ? error->message : "it takes 0 for no limit, or at least 64K");
    return false;
}

static bool apply_options(Settings *settings)
{
    settings->paused = (settings->paused || to_pause) && !to_resume;
    return option_count("--copies", copies_text, 1, COPIES_MAX, &settings->copies) &&
           option_count("--repair-after", repair_after_text, 1, REPAIR_AFTER_SECONDS_MAX,
                        &settings->repair_after_seconds) &&
           parse_move_rate(&settings->move_rate);
}

static void print_settings(Atlas *atlas)
{
    Settings settings = atlas_settings(atlas);
    g_autoptr(GPtrArray) members = atlas_members(atlas);
    if (as_json) {
        g_autoptr(json_t) report = json_pack(
            "{s:s, s:i, s:i, s:b, s:i, s:I, s:b, s:b}", "identity", settings.identity, "nodes", members->len,
            "copies", settings.copies, "encrypted", settings.encrypted, "repair_after",
            settings.repair_after_seconds, "move_rate", (json_int_t)settings.move_rate, "paused",
            settings.paused, "restoring", settings.restoring);
        command_print_json(report);
        return;
    }
    g_autofree char *rate = size_text(settings.move_rate);
    printf("identity      %s\nnodes         %u\ncopies        %u%s\nencrypted     %s\nrepair after  %u s\n"
           "move rate     %s%s\nbalancing     %s\n",
           settings.identity, members->len, settings.copies,
           members->len < settings.copies ? ", once there are that many nodes" : "",
           settings.encrypted ? "yes" : "no", settings.repair_after_seconds,
           settings.move_rate ? rate : "no limit", settings.move_rate ? " a second" : "",
           settings.paused ? "paused" : "allowed");
    if (settings.restoring)
        puts("A restore has begun and not ended, so the cluster cannot be mounted.");
}

static bool create(const char *url, Settings *settings, GError **error)
{
    g_autoptr(Cipher) key = cipher_load(option_key_file, error);
    if (!key)
        return false;
    g_strlcpy(settings->key_id, cipher_key_id(key), sizeof settings->key_id);
    settings->encrypted = to_encrypt;
    return atlas_create(url, settings, error);
}

static void change(Settings *settings)
{
    apply_options(settings); /* they have been checked */
}

static int run(char **arguments)
{
    const char *action = arguments[0], *url = arguments[1];
    bool is_init = g_str_equal(action, "init"), is_set = g_str_equal(action, "set");
    bool has_changes = copies_text || repair_after_text || move_rate_text || to_pause || to_resume;
    if (!is_init && !is_set && !g_str_equal(action, "show"))
        return command_wrong_call("\"%s\" is none of init, set and show", action);
    if (to_encrypt && !is_init)
        return command_wrong_call(
            "--encrypt is only for init; restore a backup into a new cluster to encrypt it");
    if (!is_init && is_set != has_changes)
        return command_wrong_call(is_set ? "name a setting to change" : "only init and set take settings");
    if (to_pause && to_resume)
        return command_wrong_call("give --pause or --resume, not both");
    Settings settings = {.copies = COPIES_DEFAULT, .repair_after_seconds = REPAIR_AFTER_SECONDS_DEFAULT};
    if (!option_require("--key-file FILE", option_key_file) || !apply_options(&settings))
        return EXIT_WRONG_CALL;

    g_autoptr(GError) error = NULL;
    if (is_init && !create(url, &settings, &error))
        return command_fail(error);
    g_autoptr(Atlas) atlas = reach_atlas(url, &error);
    if (!atlas || (is_set && !atlas_change_settings(atlas, change, &error)))
        return command_fail(error);
    if (as_json || !(is_init || is_set))
        print_settings(atlas);
    return EXIT_DONE;
}

const Command cluster_command = {
    .name = "cluster",
    .arguments = "init|set|show URL --key-file FILE",
    .summary = "Make a cluster, and change or show its settings",
    .details = "URL is etcd://HOST:PORT[,...]/NAME: the members of a running etcd, and a name for the\n"
               "cluster within it. Settings change while the cluster is in use.\n\n"
               "Example:\n"
               "  regionfs keygen lab.key\n"
               "  regionfs cluster init etcd://ash:2379/lab --key-file lab.key --copies 2",
    .options = options,
    .least = 2,
    .most = 2,
    .run = run,
};
