#include "tools/jobs/planner.h"

#include "base/key.h"
#include "tools/command.h"
#include "tools/jobs/locate.h"
#include "tools/jobs/ranges.h"

#include <inttypes.h>
#include <sys/stat.h>

enum {
    KEYS_PER_CALL = 1000,
    CHUNK_ROWS_MAX = 10000, /* unless set by hand; it bounds what a retry costs */
    PARTS_PER_REDUCER = 16,
    ROW_OVERHEAD_BYTES = 256, /* so that empty files spread over the slots too */
};
#define PLAN_BYTES_MAX GIB /* of keys, each counted for every task that has it */

typedef struct {
    const char *key;
    uint64_t size, region;
    const char *node; /* interned; NULL in an embedded store */
} Row;

typedef struct {
    JobPlan *plan;
    const PlanRequest *request;
    GArray *rows;        /* those chosen for their own sake, in key order */
    GHashTable *parents; /* with --with-parents: from a directory to the keys of the files in it */
    uint64_t key_bytes;
} Planner;

static Row *row_at(const Planner *planner, size_t index)
{
    return &g_array_index(planner->rows, Row, index);
}

static bool count_key(uint64_t *bytes, const char *key, GError **error)
{
    return (*bytes += strlen(key) + 2) <= PLAN_BYTES_MAX ||
           error_set(error, E2BIG, "the keys of a job's tasks may come to at most 1 GiB; choose fewer rows");
}

/* For the last of the rows, whose keys these are. */
static bool locate_latest(Planner *planner, Client *client, GPtrArray *keys, GError **error)
{
    g_autoptr(json_t) answer = locate_rows(client, planner->request->source, keys, error);
    for (size_t i = 0; answer && i < keys->len; i++) {
        Row *row = row_at(planner, planner->rows->len - keys->len + i);
        row->region = located_region(answer, i);
        row->node = g_intern_string(json_string_value(json_array_get(located_nodes(answer, i), 0)));
    }
    g_ptr_array_set_size(keys, 0);
    return answer != NULL;
}

static void note_parent_file(Planner *planner, char *key)
{
    g_autofree char *directory = key_parent(key);
    GPtrArray *files = g_hash_table_lookup(planner->parents, directory);
    if (!files)
        g_hash_table_insert(planner->parents, g_steal_pointer(&directory), files = g_ptr_array_new());
    g_ptr_array_add(files, key);
}

static bool gather_rows(Planner *planner, Client *client, GError **error)
{
    const PlanRequest *request = planner->request;
    g_autoptr(Selection) selection = selection_open(client, request->source, request->selection, error);
    g_autoptr(GPtrArray) unlocated = g_ptr_array_new();
    g_autoptr(GError) cause = NULL;
    uint64_t key_bytes = 0;
    if (!selection)
        return false;
    for (const ChosenRow *chosen; (chosen = selection_next(selection, &cause));) {
        if (!S_ISREG(chosen->mode) && !S_ISLNK(chosen->mode))
            continue;
        if (!count_key(&key_bytes, chosen->key, error))
            return false;
        char *key = g_string_chunk_insert(planner->plan->keys, chosen->key);
        if (request->selection->with_parents)
            note_parent_file(planner, key);
        if (chosen->is_parent_file)
            continue;
        g_array_append_vals(planner->rows, &(Row){.key = key, .size = chosen->size}, 1);
        planner->plan->rows++;
        planner->plan->bytes += chosen->size;
        command_progress("choosing rows: %u", planner->rows->len);
        g_ptr_array_add(unlocated, key);
        if (unlocated->len == KEYS_PER_CALL && !locate_latest(planner, client, unlocated, error))
            return false;
    }
    command_progress_end();
    selection_review_skip_list(selection, (const char *[]){request->source, NULL});
    return cause ? error_move(error, &cause) : locate_latest(planner, client, unlocated, error);
}

/* A row of the node that has most of the bytes. */
static const char *choose_anchor(const Planner *planner, size_t first, size_t end)
{
    g_autoptr(GHashTable) bytes_of_node = g_hash_table_new(NULL, NULL);
    const char *best = NULL;
    size_t most = 0;
    for (size_t i = first; i < end; i++) {
        const Row *row = row_at(planner, i);
        size_t bytes = GPOINTER_TO_SIZE(g_hash_table_lookup(bytes_of_node, row->node)) + row->size + 1;
        g_hash_table_insert(bytes_of_node, (char *)row->node, GSIZE_TO_POINTER(bytes));
        if (bytes > most) {
            most = bytes;
            best = row->key;
        }
    }
    return best;
}

static void add_parent_files(const Planner *planner, GPtrArray *keys)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) own = g_hash_table_new(NULL, NULL);
    size_t count = keys->len;
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(own, keys->pdata[i]);
    for (size_t i = 0; i < count; i++)
        for (const char *below = keys->pdata[i]; *below;) {
            char *directory = key_parent(below);
            const GPtrArray *files = g_hash_table_lookup(planner->parents, directory);
            if (!g_hash_table_add(seen, directory))
                break;
            for (size_t k = 0; files && k < files->len; k++)
                if (!g_hash_table_contains(own, files->pdata[k]))
                    g_ptr_array_add(keys, files->pdata[k]);
            below = directory;
        }
}

static Task *add_task(JobPlan *plan, const char *key, const char *stop, const char *anchor)
{
    Task *task = g_new(Task, 1);
    *task = (Task){.number = plan->tasks->len + 1,
                   .key = g_strdup(key),
                   .stop = g_strdup(stop),
                   .anchor = g_strdup(anchor),
                   .rows = g_ptr_array_new()};
    g_ptr_array_add(plan->tasks, task);
    return task;
}

static bool add_map_task(Planner *planner, const char *key, const char *stop, size_t first, size_t end,
                         GError **error)
{
    if (planner->plan->tasks->len == TASKS_MAX)
        return error_set(error, E2BIG, "a job may have at most %d tasks; try --level large", TASKS_MAX);
    GPtrArray *keys = add_task(planner->plan, key, stop, choose_anchor(planner, first, end))->rows;
    for (size_t i = first; i < end; i++)
        g_ptr_array_add(keys, (char *)row_at(planner, i)->key);
    if (planner->request->selection->with_parents)
        add_parent_files(planner, keys);
    for (size_t i = 0; i < keys->len; i++)
        if (!count_key(&planner->key_bytes, keys->pdata[i], error))
            return false;
    return true;
}

static bool plan_images(Planner *planner, GError **error)
{
    for (size_t i = 0; i < planner->rows->len; i++)
        if (!add_map_task(planner, row_at(planner, i)->key, "", i, i + 1, error))
            return false;
    return true;
}

static bool plan_groups(Planner *planner, GError **error)
{
    unsigned depth = planner->request->group_depth, left_out = 0;
    const char *example = NULL;
    for (size_t first = 0, end; first < planner->rows->len; first = end) {
        const char *key = row_at(planner, first)->key;
        end = first + 1;
        if (key_depth(key) <= depth) {
            example = left_out++ ? example : key;
            continue;
        }
        g_autofree char *group = key_ancestor(key, depth);
        while (end < planner->rows->len && key_is_within(row_at(planner, end)->key, group))
            end++;
        if (!add_map_task(planner, group, "", first, end, error))
            return false;
    }
    if (!planner->plan->tasks->len)
        return error_set(error, ENOENT, "no chosen row lies in a directory of depth %u; the first is %s",
                         depth, example);
    if (left_out && !planner->request->selection->with_parents)
        g_ptr_array_add(planner->plan->notes,
                        g_strdup_printf("rows in no directory of depth %u are left out: %u, such as %s; "
                                        "--with-parents gives them to the tasks below them",
                                        depth, left_out, example));
    return true;
}

static size_t rows_before(const Planner *planner, const char *key)
{
    size_t low = 0, high = planner->rows->len;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (key_compare(row_at(planner, middle)->key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The rows that a line of the file takes. */
typedef struct {
    size_t first, end;
    uint64_t line;
} Span;

static int compare_spans(const void *a, const void *b)
{
    const Span *x = a, *y = b;
    return (x->first > y->first) - (x->first < y->first);
}

/* It may be meant, but a header in words of the user's own also reads as such a range. */
static void note_overlap(const Planner *planner, GArray *spans)
{
    g_array_sort(spans, compare_spans);
    for (size_t i = 1; i < spans->len; i++) {
        const Span *span = &g_array_index(spans, Span, i), *before = span - 1;
        if (span->first >= before->end)
            continue;
        g_ptr_array_add(planner->plan->notes,
                        g_strdup_printf("%s: lines %" PRIu64 " and %" PRIu64 " overlap, so both tasks get %s",
                                        planner->request->ranges_file, before->line, span->line,
                                        row_at(planner, span->first)->key));
        return;
    }
}

static bool plan_ranges(Planner *planner, GError **error)
{
    const char *file = planner->request->ranges_file;
    g_autoptr(GArray) ranges = ranges_read(file, error);
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(Span));
    for (size_t i = 0; ranges && i < ranges->len; i++) {
        const ListedRange *range = &g_array_index(ranges, ListedRange, i);
        size_t first = rows_before(planner, range->start);
        size_t end = *range->stop ? rows_before(planner, range->stop) : planner->rows->len;
        if (first == end)
            g_ptr_array_add(
                planner->plan->notes,
                g_strdup_printf("%s:%" PRIu64 ": no chosen row lies in this range", file, range->line));
        else if (!add_map_task(planner, range->start, range->stop, first, end, error))
            return false;
        else
            g_array_append_vals(spans, &(Span){first, end, range->line}, 1);
    }
    note_overlap(planner, spans);
    return ranges && (planner->plan->tasks->len ||
                      error_set(error, ENOENT, "no chosen row lies in a range of %s", file));
}

static uint64_t divide_up(uint64_t amount, uint64_t divisor)
{
    return (amount + divisor - 1) / divisor;
}

static uint64_t weight_of(const Row *row)
{
    return row->size + ROW_OVERHEAD_BYTES;
}

/* By hand, each chunk is as full as its limit allows. */
static size_t end_of_full_chunk(const Planner *planner, size_t first, size_t region_end)
{
    const PlanRequest *request = planner->request;
    if (request->chunk_rows)
        return first + MIN(request->chunk_rows, region_end - first);
    size_t end = first + 1;
    for (uint64_t bytes = row_at(planner, first)->size;
         end < region_end && (bytes += row_at(planner, end)->size) <= request->chunk_bytes;)
        end++;
    return end;
}

/* Otherwise what is left of a region is cut evenly, into the fewest chunks that give every slot work and take
 * half of a task's memory each. */
static size_t end_of_even_chunk(const Planner *planner, size_t first, size_t region_end,
                                uint64_t *weight_left)
{
    const JobPlan *plan = planner->plan;
    const PlanRequest *request = planner->request;
    uint64_t share = divide_up(plan->bytes + plan->rows * ROW_OVERHEAD_BYTES, request->slots);
    uint64_t limit = CLAMP(request->task_memory / 2, 1, share);
    uint64_t wanted = divide_up(*weight_left, divide_up(*weight_left, limit)), taken = 0;
    size_t end = first;
    do
        taken += weight_of(row_at(planner, end++));
    while (end < region_end && end - first < CHUNK_ROWS_MAX && taken < wanted);
    *weight_left -= taken;
    return end;
}

static bool plan_chunks(Planner *planner, GError **error)
{
    bool is_by_hand = planner->request->chunk_rows || planner->request->chunk_bytes;
    uint64_t weight_left = 0;
    for (size_t first = 0, end, region_end = 0; first < planner->rows->len; first = end) {
        while (region_end < planner->rows->len &&
               row_at(planner, region_end)->region == row_at(planner, first)->region)
            weight_left += weight_of(row_at(planner, region_end++));
        end = is_by_hand ? end_of_full_chunk(planner, first, region_end)
                         : end_of_even_chunk(planner, first, region_end, &weight_left);
        if (!add_map_task(planner, row_at(planner, first)->key, "", first, end, error))
            return false;
    }
    return true;
}

/* Each level of the tree takes neighbours of the one below, so key order holds throughout. */
static void add_reducers(JobPlan *plan)
{
    size_t first = 0;
    do {
        size_t end = plan->tasks->len;
        for (size_t left = divide_up(end - first, PARTS_PER_REDUCER); left; left--) {
            const Task *lead = plan->tasks->pdata[first];
            Task *reducer = add_task(plan, lead->key, "", lead->anchor);
            reducer->first_part = lead->number;
            reducer->parts = divide_up(end - first, left);
            for (size_t i = 0; i < reducer->parts; i++)
                ((Task *)plan->tasks->pdata[first++])->reducer = reducer->number;
        }
    } while (plan->tasks->len - first > 1);
}

bool job_plan_make(JobPlan *plan, Client *client, const PlanRequest *request, GError **error)
{
    plan->tasks = g_ptr_array_new_with_free_func((GDestroyNotify)task_free);
    plan->notes = g_ptr_array_new_with_free_func(g_free);
    plan->keys = g_string_chunk_new(MIB);
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(Row));
    g_autoptr(GHashTable) parents =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    Planner planner = {plan, request, rows, parents, 0};
    if (!gather_rows(&planner, client, error))
        return false;
    if (!rows->len)
        return error_set(error, ENOENT,
                         "no row of %s/%s is chosen; `regionfs scan` shows what a selection takes",
                         client->mount, request->source);
    bool (*divide)(Planner *, GError **) = request->level == LEVEL_IMAGE   ? plan_images
                                           : request->level == LEVEL_LARGE ? plan_chunks
                                           : request->ranges_file          ? plan_ranges
                                                                           : plan_groups;
    if (!divide(&planner, error))
        return false;
    if (request->reduce == REDUCE_ALWAYS || (request->reduce == REDUCE_IF_SEVERAL && plan->tasks->len > 1))
        add_reducers(plan);
    return true;
}

void job_plan_clear(JobPlan *plan)
{
    g_clear_pointer(&plan->tasks, g_ptr_array_unref);
    g_clear_pointer(&plan->notes, g_ptr_array_unref);
    g_clear_pointer(&plan->keys, g_string_chunk_free);
}
