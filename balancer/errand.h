/* What the commands that tend a cluster ask for. An errand runs in a mount's daemon, or in the command itself
 * if that was given a URL, so its request and its result are JSON. The caller frees the result. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "cluster/client.h"

typedef struct {
    Cluster *cluster;
    const json_t *request;
    /* Called a few times a second during a wait, which a failure ends. */
    bool (*progress)(void *data, const char *text, GError **error);
    void *data;
} Errand;

/* Runs the function below that the request's "errand" names. */
json_t *errand_run(const Errand *errand, GError **error);

/* Whether the errand changes nothing and shows no row's name, so that any user may ask for it. */
bool errand_only_reports(const json_t *request);

bool errand_flag(const Errand *errand, const char *name);

/* The current record of the request's "node", which the caller unrefs. Errors: ENOENT. */
Member *errand_member(const Errand *errand, GError **error);

/* {"nodes": [...], "copies", "usable_bytes", "free_bytes"}; docs/cluster.md lists a node's fields. */
json_t *errand_nodes(const Errand *errand, GError **error);

/* {"healthy", "problems": [text...], "warnings": [text...]}, and counts of regions. It does not fail. */
json_t *errand_health(const Errand *errand, GError **error);

/* Takes {"path": "" or TABLE[/COLUMN], "by_count", "dry_run", "no_wait"}, and returns {"moves": [...],
 * "bytes"} once they are made or, with "no_wait", ordered. */
json_t *errand_balance(const Errand *errand, GError **error);

/* Takes {"node", "undo"}, and returns once the node holds nothing. */
json_t *errand_drain(const Errand *errand, GError **error);

/* Takes {"node", "lose_data"}, removes a node that is down, and returns {"emptied": a count of regions}. */
json_t *errand_forget(const Errand *errand, GError **error);
