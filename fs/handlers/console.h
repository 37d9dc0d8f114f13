/* What the console asks of the daemon, beside the calls of the commands. Each goes by its caller's
 * permissions. Paths, IDs and queries travel as json_exact(). */
#pragma once

#include "base/error.h"
#include "fs/control.h"

/* An argument that is missing is "". The caller frees it. */
char *argument_text(const Call *call, const char *name);

/* An argument between 0 and `most`. */
size_t argument_count(const Call *call, const char *name, size_t most);

/* A new string for use in a URL: the path, percent-encoded but for its slashes. */
json_t *json_url_path(const char *path);

/* console_search.c. Both take "query", "category" and "publisher". */
json_t *handle_find(Call *call, GError **error); /* and "weights" (a file's text), "offset" and "limit" */
json_t *handle_facets(Call *call, GError **error);

/* console_records.c */
json_t *handle_record(Call *call, GError **error);  /* "id" */
json_t *handle_harvest(Call *call, GError **error); /* "after"; sends DCAT datasets as text, with commas */
json_t *handle_problems(Call *call, GError **error);
json_t *handle_weights(Call *call, GError **error); /* saves "weights" first, if that is given */

/* console_rows.c. The registry is no table to these, since its rows' names would give records away. */
json_t *handle_tables(Call *call, GError **error);
json_t *handle_locate(Call *call, GError **error);    /* "path" and "mount"; follows symbolic links */
json_t *handle_directory(Call *call, GError **error); /* a located "path", "after" and "limit" */
json_t *handle_read(Call *call, GError **error); /* a located "path" and "version", "offset" and "size" */

/* console_cluster.c. An embedded store is a cluster of one node. */
json_t *handle_overview(Call *call, GError **error);
json_t *handle_region_map(Call *call, GError **error); /* "offset" and "limit" */
json_t *handle_metrics(Call *call, GError **error);    /* for operators; {"healthy", "text"} */
