#include "registry/board.h"

#include "base/error.h"
#include "base/random.h"
#include "registry/note.h"

#include <string.h>

enum { BOARD_VERSION = 1, TURNS_NUMBER = 0 };

GArray *numbers_new(void)
{
    return g_array_new(false, false, sizeof(uint64_t));
}

bool numbers_have(const GArray *numbers, uint64_t number)
{
    for (unsigned i = 0; i < numbers->len; i++)
        if (g_array_index(numbers, uint64_t, i) == number)
            return true;
    return false;
}

static GByteArray *note_new(void)
{
    GByteArray *note = g_byte_array_new();
    put_u8(note, BOARD_VERSION);
    return note;
}

static void put_numbers(GByteArray *out, const GArray *numbers)
{
    put_varint(out, numbers->len);
    for (unsigned i = 0; i < numbers->len; i++)
        put_varint(out, g_array_index(numbers, uint64_t, i));
}

static GArray *take_numbers(Reader *in)
{
    GArray *numbers = numbers_new();
    for (uint64_t left = take_at_most(in, in->rest.size); left && !in->failed; left--) {
        uint64_t number = take_varint(in);
        g_array_append_val(numbers, number);
    }
    return numbers;
}

GBytes *presence_encode(const Presence *presence)
{
    GByteArray *note = note_new();
    put_numbers(note, presence->columns);
    put_numbers(note, presence->segments);
    return g_byte_array_free_to_bytes(note);
}

static void presence_clear(void *data)
{
    Presence *presence = data;
    g_array_unref(presence->columns);
    g_array_unref(presence->segments);
}

static GBytes *turns_encode(const Turns *turns)
{
    GByteArray *note = note_new();
    put_varint(note, turns->edition);
    put_varint(note, turns->datasets_edition);
    put_varint(note, turns->holder);
    put_varint(note, turns->ranker);
    return g_byte_array_free_to_bytes(note);
}

static void prepare(Board *board)
{
    if (board->mounts)
        return;
    board->mounts = g_array_new(false, false, sizeof(Presence));
    g_array_set_clear_func(board->mounts, presence_clear);
}

bool board_decode(Board *board, uint64_t number, GBytes *note, GError **error)
{
    Reader in = reader_of(slice_of_bytes(note));
    if (!take_version(&in, BOARD_VERSION, "index board", error))
        return false;
    if (number == TURNS_NUMBER) {
        board->turns.edition = take_varint(&in);
        board->turns.datasets_edition = take_varint(&in);
        board->turns.holder = take_varint(&in);
        board->turns.ranker = take_varint(&in);
    } else {
        Presence presence = {.session = number, .columns = take_numbers(&in)};
        presence.segments = take_numbers(&in);
        prepare(board);
        g_array_append_val(board->mounts, presence);
    }
    return reader_finish(&in, "index board", error);
}

static bool add_found(const Found *found, void *board, GError **error)
{
    return board_decode(board, found->number, found->value, error);
}

bool board_read(Tables *tables, Board *board, GError **error)
{
    prepare(board);
    return scan_each(tables, REGISTRY_TABLE, SPACE_NOTE, NOTE_BOARD, add_found, board, error);
}

void board_clear(Board *board)
{
    g_clear_pointer(&board->mounts, g_array_unref);
}

typedef struct {
    const Turns *before, *after;
    GBytes *head;
} Swap;

static bool plan_swap(Change *change, void *data, GError **error)
{
    const Swap *swap = data;
    Address address = note_address(NOTE_BOARD, TURNS_NUMBER), head = note_address(NOTE_HEAD, 0);
    g_autoptr(GBytes) stored = NULL, after = turns_encode(swap->after);
    Board board = {0};
    if (!change_get(change, &address, &stored, error) ||
        (stored && !board_decode(&board, TURNS_NUMBER, stored, error)))
        return false;
    if (memcmp(&board.turns, swap->before, sizeof board.turns) != 0)
        return error_set(error, EBUSY, "another mount has taken over the search index");
    change_use_reserve(change);
    change_put(change, &address, after);
    if (swap->head)
        change_put(change, &head, swap->head);
    return true;
}

bool board_swap_turns(Tables *tables, const Turns *before, const Turns *after, GBytes *head, GError **error)
{
    return change_run(tables, REGISTRY_TABLE, plan_swap, &(Swap){before, after, head}, error);
}

bool board_leave_touched(Tables *tables, const GPtrArray *ids, GError **error)
{
    g_autoptr(GByteArray) note = note_new();
    for (unsigned i = 0; i < ids->len; i++)
        put_text(note, ids->pdata[i]);
    uint64_t number = random_bits() >> 1;
    return note_put_from_reserve(tables, NOTE_TOUCHED, number, slice_of_array(note), error);
}

typedef struct {
    Tables *tables;
    GHashTable *ids;
} Taking;

static bool take_note(const Found *found, void *data, GError **error)
{
    const Taking *taking = data;
    Reader in = reader_of(slice_of_bytes(found->value));
    if (!take_version(&in, BOARD_VERSION, "index board", error))
        return false;
    while (in.rest.size && !in.failed) {
        const char *id = take_text(&in);
        if (!in.failed)
            g_hash_table_add(taking->ids, g_strdup(id));
    }
    return note_delete(taking->tables, NOTE_TOUCHED, found->number, 1, error) &&
           reader_finish(&in, "index board", error);
}

bool board_take_touched(Tables *tables, GHashTable *ids, GError **error)
{
    return scan_each(tables, REGISTRY_TABLE, SPACE_NOTE, NOTE_TOUCHED, take_note, &(Taking){tables, ids},
                     error);
}
