#include "cluster/wire.h"

#include "base/error.h"

#include <string.h>

void draft_clear(Draft *draft)
{
    g_clear_pointer(&draft->memory, g_ptr_array_unref);
    g_clear_pointer(&draft->kept, g_ptr_array_unref);
    g_clear_pointer(&draft->bulk, g_array_unref);
}

void *draft_allocate(Draft *draft, size_t size)
{
    if (!draft->memory)
        draft->memory = g_ptr_array_new_with_free_func(g_free);
    void *memory = g_malloc(MAX(size, 1));
    g_ptr_array_add(draft->memory, memory);
    return memory;
}

void *draft_copy(Draft *draft, const void *bytes, size_t size)
{
    void *copy = draft_allocate(draft, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *draft_string(Draft *draft, const char *text)
{
    return text ? draft_copy(draft, text, strlen(text) + 1) : "";
}

Slice draft_keep(Draft *draft, GBytes *bytes)
{
    if (!draft->kept)
        draft->kept = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    if (bytes)
        g_ptr_array_add(draft->kept, g_bytes_ref(bytes));
    return slice_of_bytes(bytes);
}

void draft_add_bulk(Draft *draft, Slice bytes)
{
    if (!draft->bulk)
        draft->bulk = g_array_new(false, false, sizeof(Slice));
    if (bytes.size)
        g_array_append_val(draft->bulk, bytes);
}

bool version_equal(CopyVersion a, CopyVersion b)
{
    return a.sequence == b.sequence && a.stamp == b.stamp;
}

bool range_has(KeyRange range, const char *key)
{
    return key_compare(range.start, key) <= 0 && key_is_before(key, range.stop);
}

Wire__Address *wire_address(Draft *draft, const Address *address)
{
    if (!address->key)
        return NULL;
    Wire__Address wire = WIRE__ADDRESS__INIT;
    wire.space = address->space;
    wire.column = address->column;
    wire.key = (char *)address->key;
    wire.number = address->number;
    return draft_copy(draft, &wire, sizeof wire);
}

Wire__Record *wire_record(Draft *draft, const Address *address, GBytes *value)
{
    Slice bytes = draft_keep(draft, value);
    Wire__Record wire = WIRE__RECORD__INIT;
    wire.address = wire_address(draft, address);
    wire.exists = value != NULL;
    wire.value = (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
    return draft_copy(draft, &wire, sizeof wire);
}

Wire__State *wire_state(Draft *draft, const CopyState *state)
{
    Wire__State wire = WIRE__STATE__INIT;
    wire.sequence = state->version.sequence;
    wire.stamp = state->version.stamp;
    wire.rows = state->size.rows;
    wire.entries = state->size.entries;
    wire.bytes = state->size.bytes;
    wire.pledge = state->pledge;
    wire.is_partial = state->is_partial;
    return draft_copy(draft, &wire, sizeof wire);
}

CopyState wire_take_state(const Wire__State *state)
{
    if (!state)
        return (CopyState){.is_partial = true};
    return (CopyState){{state->sequence, state->stamp},
                       {state->rows, state->entries, state->bytes},
                       state->pledge,
                       state->is_partial};
}

static Wire__Mutation *wire_mutation(Draft *draft, const Mutation *mutation)
{
    Wire__Mutation wire = WIRE__MUTATION__INIT;
    wire.kind = mutation->kind;
    wire.address = wire_address(draft, &mutation->address);
    wire.size = mutation->bytes.size;
    wire.offset = mutation->offset;
    wire.start = mutation->range.start;
    wire.end = mutation->range.end;
    wire.source = wire_address(draft, &mutation->source);
    wire.codec = mutation->codec;
    draft_add_bulk(draft, mutation->bytes);
    return draft_copy(draft, &wire, sizeof wire);
}

void wire_put_batch(Draft *draft, const Batch *batch, Wire__Request *request)
{
    request->use_reserve = batch->use_reserve;
    request->is_pledge = batch->is_pledge;
    request->expects_no_feed = batch->expects_no_feed;
    request->n_expectations = batch->expectations ? batch->expectations->len : 0;
    request->expectations = draft_allocate(draft, request->n_expectations * sizeof(void *));
    for (size_t i = 0; i < request->n_expectations; i++) {
        const Expectation *expected = &g_array_index(batch->expectations, Expectation, i);
        request->expectations[i] = wire_record(draft, &expected->address, expected->value);
    }
    request->n_mutations = batch->mutations->len;
    request->mutations = draft_allocate(draft, request->n_mutations * sizeof(void *));
    for (size_t i = 0; i < request->n_mutations; i++)
        request->mutations[i] = wire_mutation(draft, &g_array_index(batch->mutations, Mutation, i));
}

static Address address_of(const Wire__Address *wire)
{
    return wire ? (Address){wire->space, wire->column, wire->key, wire->number} : (Address){0};
}

static GBytes *value_of(const Wire__Record *record)
{
    return record && record->exists ? g_bytes_new(record->value.data, record->value.len) : NULL;
}

bool wire_take_address(const Wire__Address *wire, Address *address, GError **error)
{
    *address = address_of(wire);
    if (!wire || !wire->space || wire->space > 'z' || !strchr(ALL_SPACES, (int)wire->space))
        return error_set(error, EPROTO, "a message has no address, or one of an unknown kind");
    return true;
}

bool wire_check_span(Span span, GError **error)
{
    return (span.start <= INT64_MAX && span.end <= INT64_MAX) ||
           error_set(error, EPROTO, "a message has an offset past the end of any file");
}

static bool take_address_in(const Wire__Address *wire, KeyRange range, bool is_body, Address *address,
                            GError **error)
{
    if (!wire_take_address(wire, address, error))
        return false;
    return (range_has(range, address->key) && is_body == (address->space == SPACE_BODY)) ||
           error_set(error, EPROTO, "a batch has an address that does not belong in it");
}

static bool take_mutation(const Wire__Mutation *wire, Reader *bulk, KeyRange range, Mutation *mutation,
                          GError **error)
{
    *mutation = (Mutation){.kind = wire->kind,
                           .bytes = take_raw(bulk, wire->size),
                           .offset = wire->offset,
                           .range = {wire->start, wire->end},
                           .codec = wire->codec};
    bool is_clone = wire->kind == MUTATE_CLONE, is_merge = wire->kind == MUTATE_MERGE;
    if (bulk->failed || wire->kind > MUTATE_MERGE || wire->codec > CODEC_LAST ||
        (is_clone && wire->start > wire->end))
        return error_set(error, EPROTO, "a batch has a malformed mutation");
    uint64_t length = is_clone ? wire->end - wire->start : wire->size;
    return wire_check_span(mutation->range, error) &&
           wire_check_span((Span){wire->offset, wire->offset + length}, error) &&
           take_address_in(wire->address, range, wire->kind >= MUTATE_WRITE && !is_merge, &mutation->address,
                           error) &&
           (!(is_clone || is_merge) ||
            take_address_in(wire->source, range, is_clone, &mutation->source, error));
}

static void expectation_clear(void *expectation)
{
    g_clear_pointer(&((Expectation *)expectation)->value, g_bytes_unref);
}

Batch wire_batch_new(bool use_reserve)
{
    Batch batch = {.expectations = g_array_new(false, false, sizeof(Expectation)),
                   .mutations = g_array_new(false, false, sizeof(Mutation)),
                   .use_reserve = use_reserve};
    g_array_set_clear_func(batch.expectations, expectation_clear);
    return batch;
}

bool wire_take_batch(const Wire__Request *request, Slice bulk, KeyRange range, Batch *batch, GError **error)
{
    *batch = wire_batch_new(request->use_reserve);
    batch->is_pledge = request->is_pledge;
    batch->expects_no_feed = request->expects_no_feed;
    for (size_t i = 0; i < request->n_expectations; i++) {
        Expectation expected;
        if (!take_address_in(request->expectations[i]->address, range, false, &expected.address, error))
            return false;
        expected.value = value_of(request->expectations[i]);
        g_array_append_val(batch->expectations, expected);
    }
    Reader in = reader_of(bulk);
    for (size_t i = 0; i < request->n_mutations; i++) {
        Mutation mutation;
        if (!take_mutation(request->mutations[i], &in, range, &mutation, error))
            return false;
        g_array_append_val(batch->mutations, mutation);
    }
    return true;
}

void wire_batch_clear(Batch *batch)
{
    g_clear_pointer(&batch->expectations, g_array_unref);
    g_clear_pointer(&batch->mutations, g_array_unref);
}

static Address kept_address(Draft *draft, Address address)
{
    address.key = address.key ? draft_string(draft, address.key) : NULL;
    return address;
}

Wire__Sight *wire_sight(Draft *draft, const Sight *sight)
{
    Address address = kept_address(draft, sight->address), next = kept_address(draft, sight->next);
    Wire__Sight wire = WIRE__SIGHT__INIT;
    wire.kind = sight->kind;
    wire.table = sight->table;
    wire.record = wire_record(draft, &address, sight->value);
    wire.next = wire_address(draft, &next);
    wire.offset = sight->offset;
    wire.bytes = sight->bytes;
    wire.damage = draft_string(draft, sight->damage);
    wire.where = draft_string(draft, sight->where);
    wire.is_dropped = sight->is_dropped;
    return draft_copy(draft, &wire, sizeof wire);
}

void wire_take_sight(const Wire__Sight *wire, Sight *sight)
{
    *sight = (Sight){.kind = wire->kind,
                     .table = wire->table,
                     .address = address_of(wire->record ? wire->record->address : NULL),
                     .next = address_of(wire->next),
                     .value = value_of(wire->record),
                     .offset = wire->offset,
                     .bytes = wire->bytes,
                     .damage = *wire->damage ? wire->damage : NULL,
                     .where = *wire->where ? wire->where : NULL,
                     .is_dropped = wire->is_dropped};
    bool needs_key = sight->kind == SIGHT_RECORD || sight->kind == SIGHT_BODY;
    if (wire->kind > SIGHT_FAULT || (needs_key && !sight->address.key)) {
        sight->kind = SIGHT_GAP;
        sight->damage = "a node sent a malformed record";
    }
}
