#include "base/hash.h"

#ifdef __x86_64__
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

uint64_t hash_bytes(Slice bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}

Hasher *hasher_new(void)
{
    Hasher *hasher = XXH3_createState();
    g_assert(hasher);
    XXH3_64bits_reset(hasher);
    return hasher;
}

void hasher_add(Hasher *hasher, Slice bytes)
{
    XXH3_64bits_update(hasher, bytes.data, bytes.size);
}

uint64_t hasher_result(const Hasher *hasher)
{
    return XXH3_64bits_digest(hasher);
}

void hasher_free(Hasher *hasher)
{
    XXH3_freeState(hasher);
}
