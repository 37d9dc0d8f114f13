#include "table/recent.h"

#include "base/hash.h"
#include "base/lock.h"

#include <stdatomic.h>
#include <string.h>

enum { CELLS = 16384, RECORD_BYTES_MAX = 1024 };

/* Each address has one cell, which it shares with others. */
typedef struct {
    Mutex lock;
    uint64_t tick;    /* of its last change */
    uint64_t learned; /* the tick before its value was read */
    gint64 time;
    uint32_t table;
    Address address; /* it owns the key, which is NULL in an empty cell */
    GBytes *value;
} Cell;

struct Recent {
    _Atomic uint64_t ticks;
    _Atomic uint64_t merged; /* the tick of the last merge, which has changed entries that it does not name */
    Cell cells[CELLS];
};

Recent *recent_new(void)
{
    return g_new0(Recent, 1);
}

static void cell_empty(Cell *cell)
{
    g_free((char *)g_steal_pointer(&cell->address.key));
    g_clear_pointer(&cell->value, g_bytes_unref);
}

void recent_free(Recent *recent)
{
    for (size_t i = 0; recent && i < CELLS; i++)
        cell_empty(&recent->cells[i]);
    g_free(recent);
}

Ticket recent_ticket(Recent *recent)
{
    return recent ? (Ticket){recent->ticks, g_get_monotonic_time()} : (Ticket){0};
}

static Cell *cell_for(Recent *recent, uint32_t table, const Address *address)
{
    Space space = address->space;
    if (!recent || (space != SPACE_ENTRY && space != SPACE_SHARED && space != SPACE_LOCK))
        return NULL;
    uint64_t seed = ((uint64_t)table << 32 | address->column) + (address->number << 8) + space;
    return &recent->cells[hash_bytes(slice_of(address->key, strlen(address->key)), seed) % CELLS];
}

static bool is_about(const Cell *cell, uint32_t table, const Address *b)
{
    const Address *a = &cell->address;
    return cell->table == table && a->space == b->space && a->column == b->column && a->number == b->number &&
           g_strcmp0(a->key, b->key) == 0;
}

static void set_cell(Recent *recent, Ticket ticket, uint32_t table, const Address *address, GBytes *value,
                     bool is_known)
{
    Cell *cell = cell_for(recent, table, address);
    if (!cell)
        return;
    WITH_MUTEX(&cell->lock);
    is_known &= ticket.tick >= recent->merged;
    if (is_known && cell->learned >= recent->merged && is_about(cell, table, address) &&
        !cell->value == !value && (!value || g_bytes_equal(cell->value, value))) {
        cell->tick = ++recent->ticks;
        cell->time = MAX(cell->time, ticket.time);
        return;
    }
    /* Of two calls that overlapped, either may have seen the later value. */
    is_known &= cell->tick <= ticket.tick;
    cell->tick = ++recent->ticks;
    cell_empty(cell);
    if (!is_known || strlen(address->key) + slice_of_bytes(value).size > RECORD_BYTES_MAX)
        return;
    cell->time = ticket.time;
    cell->learned = ticket.tick;
    cell->table = table;
    cell->address = *address;
    cell->address.key = g_strdup(address->key);
    /* A copy, since `value` may be a part of a large frame. */
    cell->value = value ? g_bytes_new(g_bytes_get_data(value, NULL), g_bytes_get_size(value)) : NULL;
}

void recent_note(Recent *recent, Ticket ticket, uint32_t table, const Address *address, GBytes *value)
{
    set_cell(recent, ticket, table, address, value, true);
}

void recent_note_batch(Recent *recent, Ticket ticket, uint32_t table, const Batch *batch, bool applied)
{
    for (size_t i = 0; recent && i < batch->mutations->len; i++) {
        const Mutation *mutation = &g_array_index(batch->mutations, Mutation, i);
        if (mutation->kind == MUTATE_MERGE)
            recent->merged = ++recent->ticks;
        Slice bytes = mutation->bytes;
        g_autoptr(GBytes) value =
            mutation->kind == MUTATE_PUT ? g_bytes_new_static(bytes.data, bytes.size) : NULL;
        set_cell(recent, ticket, table, &mutation->address, value, applied);
    }
}

bool recent_find(Recent *recent, uint32_t table, const Address *address, gint64 max_age, GBytes **value)
{
    Cell *cell = max_age ? cell_for(recent, table, address) : NULL;
    if (!cell)
        return false;
    WITH_MUTEX(&cell->lock);
    if (!is_about(cell, table, address) || cell->learned < recent->merged ||
        g_get_monotonic_time() - cell->time > max_age)
        return false;
    *value = cell->value ? g_bytes_ref(cell->value) : NULL;
    return true;
}
