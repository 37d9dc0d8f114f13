/* Committing a change. Inside one region it is one batch. Across regions it holds them all, checks what it
 * read, and commits an intent with its first batch, from which anyone can roll the rest forward. */
#include "table/internal.h"

Holds holds_start(Tables *tables, uint32_t table, const RegionMap *map)
{
    return (Holds){
        .tables = tables, .table = table, .map = map, .indexes = g_array_new(false, false, sizeof(size_t))};
}

static void add_index(GArray *indexes, size_t index)
{
    size_t at = indexes->len;
    while (at > 0 && g_array_index(indexes, size_t, at - 1) > index)
        at--;
    if (at == 0 || g_array_index(indexes, size_t, at - 1) != index)
        g_array_insert_val(indexes, at, index);
}

void holds_add(Holds *holds, const char *start, const char *stop)
{
    size_t index = region_map_find(holds->map, start);
    do
        add_index(holds->indexes, index++);
    while (stop && index < holds->map->count && key_is_before(holds->map->regions[index].start, stop));
}

static RegionRef held_ref(const Holds *holds, size_t index)
{
    return route_ref(holds->tables, holds->table, &holds->map->regions[index], holds->holder);
}

bool holds_take(Holds *holds, bool to_finish, GError **error)
{
    RegionService *regions = holds->tables->regions;
    holds->holder = holds->tables->unique++;
    for (; holds->taken < holds->indexes->len; holds->taken++) {
        RegionRef ref = held_ref(holds, g_array_index(holds->indexes, size_t, holds->taken));
        if (!regions->hold(regions, &ref, to_finish, error))
            return false;
    }
    return true;
}

void holds_release(Holds *holds)
{
    RegionService *regions = holds->tables->regions;
    for (size_t i = 0; i < holds->taken; i++) {
        RegionRef ref = held_ref(holds, g_array_index(holds->indexes, size_t, i));
        regions->release(regions, &ref, holds->unfinished);
    }
    g_array_unref(holds->indexes);
}

/* A change's batch for one region. */
typedef struct {
    size_t index;
    Batch batch;
    bool is_firm;  /* it has a step that is not loose */
    bool has_data; /* it changes a body */
} Part;

static void part_clear(void *data)
{
    Part *part = data;
    g_array_unref(part->batch.expectations);
    g_array_unref(part->batch.mutations);
}

static Part *part_for(GArray *parts, const RegionMap *map, const char *key)
{
    size_t index = region_map_find(map, key);
    for (size_t i = parts->len; i > 0; i--)
        if (g_array_index(parts, Part, i - 1).index == index)
            return &g_array_index(parts, Part, i - 1);
    Part part = {.index = index,
                 .batch = {.expectations = g_array_new(false, false, sizeof(Expectation)),
                           .mutations = g_array_new(false, false, sizeof(Mutation))}};
    g_array_append_val(parts, part);
    return &g_array_index(parts, Part, parts->len - 1);
}

static GArray *divide(const Change *change, const RegionMap *map)
{
    GArray *parts = g_array_new(false, false, sizeof(Part));
    g_array_set_clear_func(parts, part_clear);
    for (size_t i = 0; i < change->expectations->len; i++) {
        const Expectation *expectation = &g_array_index(change->expectations, Expectation, i);
        Batch *batch = &part_for(parts, map, expectation->address.key)->batch;
        g_array_append_val(batch->expectations, *expectation);
        batch->expects_no_feed = change->expects_no_feed;
    }
    for (size_t i = 0; i < change->steps->len; i++) {
        const Step *step = &g_array_index(change->steps, Step, i);
        if (step->mutation.source.key)
            part_for(parts, map, step->mutation.source.key);
        Part *part = part_for(parts, map, step->mutation.address.key);
        g_array_append_val(part->batch.mutations, step->mutation);
        part->is_firm |= !step->loose;
        part->has_data |= step->mutation.address.space == SPACE_BODY;
    }
    return parts;
}

static bool apply_part(const Holds *holds, Part *part, bool use_reserve, GError **error)
{
    RegionRef ref = held_ref(holds, part->index);
    part->batch.use_reserve = use_reserve;
    Tables *tables = holds->tables;
    Ticket ticket = recent_ticket(tables->recent);
    bool applied = tables->regions->apply(tables->regions, &ref, &part->batch, error);
    recent_note_batch(tables->recent, ticket, holds->table, &part->batch, applied);
    return applied;
}

bool holds_apply(const Holds *holds, const Change *change, GError **error)
{
    g_autoptr(GArray) parts = divide(change, holds->map);
    for (size_t i = 0; i < parts->len; i++) {
        Part *part = &g_array_index(parts, Part, i);
        part->batch.is_barrier = true;
        if (!apply_part(holds, part, true, error))
            return false;
    }
    observer_tell_marks(change);
    return true;
}

static bool hold_all(Holds *holds, const Change *change, const GArray *parts, GError **error)
{
    for (size_t i = 0; i < parts->len; i++)
        add_index(holds->indexes, g_array_index(parts, Part, i).index);
    for (size_t i = 0; i < change->moves->len; i++) {
        const Move *move = &g_array_index(change->moves, Move, i);
        g_autofree char *from_stop = key_after_subtree(move->from);
        g_autofree char *to_stop = key_after_subtree(move->to);
        holds_add(holds, move->from, from_stop);
        holds_add(holds, move->to, to_stop);
    }
    return holds_take(holds, false, error);
}

/* A region with nothing to check still gets a pledge, since the intent's moves may reach it. */
static bool check_all(const Holds *holds, GArray *parts, bool needs_intent, GError **error)
{
    g_autoptr(GArray) none = g_array_new(false, false, sizeof(Mutation));
    for (size_t i = 0; needs_intent && i < holds->indexes->len; i++)
        part_for(parts, holds->map, holds->map->regions[g_array_index(holds->indexes, size_t, i)].start);
    for (size_t i = 0; i < parts->len; i++) {
        Part *part = &g_array_index(parts, Part, i);
        Part check = {.index = part->index,
                      .batch = {.expectations = part->batch.expectations,
                                .mutations = none,
                                .expects_no_feed = part->batch.expects_no_feed,
                                .is_pledge = needs_intent,
                                .is_barrier = needs_intent}};
        if ((check.batch.expectations->len || needs_intent) && !apply_part(holds, &check, true, error))
            return false;
        g_array_set_size(part->batch.expectations, 0);
        part->batch.expects_no_feed = false;
    }
    return true;
}

static int loose_parts_first(const void *a, const void *b)
{
    return ((const Part *)a)->is_firm - ((const Part *)b)->is_firm;
}

static bool commit_spanning(Change *change, Holds *holds, GArray *parts, GError **error)
{
    g_array_sort(parts, loose_parts_first);
    size_t first_firm = 0;
    while (first_firm < parts->len && !g_array_index(parts, Part, first_firm).is_firm)
        first_firm++;
    bool needs_intent = parts->len - first_firm > 1 || change->moves->len;
    /* If only a directory's time can come before the deciding batch, each batch may check for itself. */
    bool checks_first = needs_intent;
    for (size_t i = 0; i < first_firm; i++)
        checks_first |= g_array_index(parts, Part, i).has_data;
    if (!hold_all(holds, change, parts, error) ||
        (checks_first && !check_all(holds, parts, needs_intent, error)))
        return false;
    g_autoptr(GBytes) intent = needs_intent ? intent_encode(change) : NULL;
    Mutation put = {.kind = MUTATE_PUT, .bytes = slice_of_bytes(intent)};
    if (needs_intent) {
        Part *part = &g_array_index(parts, Part, first_firm);
        put.address = (Address){SPACE_INTENT, 0, holds->map->regions[part->index].start, holds->holder};
        g_array_append_val(part->batch.mutations, put);
    }

    /* Once a batch is in, a full disk must not stop the rest. */
    bool has_begun = false;
    for (size_t i = 0; i < parts->len; i++) {
        Part *part = &g_array_index(parts, Part, i);
        part->batch.is_barrier = needs_intent || (!part->is_firm && part->has_data);
        /* A batch that fails for want of an answer may be in all the same. */
        holds->unfinished = needs_intent && i >= first_firm;
        if ((part->batch.mutations->len || part->batch.expectations->len) &&
            !apply_part(holds, part, change->use_reserve || has_begun, error))
            return false;
        has_begun |= part->batch.mutations->len > 0;
        change->is_decided = holds->unfinished;
    }
    observer_tell_marks(change);
    if (needs_intent && !intent_complete(holds, &put.address, change, error))
        return false;
    holds->unfinished = false;
    return true;
}

/* A merge can be refused, so no intent may count on it. */
static bool check_merges(const Change *change, const RegionMap *map, const GArray *parts, GError **error)
{
    size_t firm_parts = 0;
    for (size_t i = 0; i < parts->len; i++)
        firm_parts += g_array_index(parts, Part, i).is_firm;
    for (size_t i = 0; i < change->steps->len; i++) {
        const Mutation *merge = &g_array_index(change->steps, Step, i).mutation;
        if (merge->kind == MUTATE_MERGE && (firm_parts > 1 || region_map_find(map, merge->address.key) !=
                                                                  region_map_find(map, merge->source.key)))
            return error_set(error, EXDEV, "a change with a merge must lie in one region");
    }
    return true;
}

bool change_commit(Change *change, const RegionMap *map, GError **error)
{
    g_autoptr(GArray) parts = divide(change, map);
    if (parts->len > 1 && !check_merges(change, map, parts, error))
        return false;
    bool spans = parts->len > 1 || change->moves->len;
    WITH_SHARED(spans ? &change->tables->spanning : NULL);
    g_auto(Holds) holds = holds_start(change->tables, change->table, map);
    if (spans)
        return commit_spanning(change, &holds, parts, error);
    if (!apply_part(&holds, &g_array_index(parts, Part, 0), change->use_reserve, error))
        return false;
    observer_tell_marks(change);
    return true;
}
