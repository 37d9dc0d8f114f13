/* A list of changes is refused, or is stable when written and read again. */
#include "table/trace.h"
#include "tests/fuzz/fuzz.h"

static GByteArray *rewrite(Slice record)
{
    GError *error = NULL;
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(Event));
    if (!check_decoding(events_decode(record, events, &error), &error))
        return NULL;
    GByteArray *out = events_start();
    for (size_t i = 0; i < events->len; i++)
        events_put(out, &g_array_index(events, Event, i));
    return out;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GByteArray) first = rewrite(slice_of(data, size));
    g_autoptr(GByteArray) second = first ? rewrite(slice_of_array(first)) : NULL;
    g_assert(!first || (second && slice_compare(slice_of_array(first), slice_of_array(second)) == 0));
    return 0;
}
