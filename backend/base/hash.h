/* XXH3, with the widest vector instructions that the CPU has. */
#pragma once

#include "base/bytes.h"

uint64_t hash_bytes(Slice bytes, uint64_t seed);

/* The same with the seed 0, of bytes that come in parts. */
typedef struct XXH3_state_s Hasher;
Hasher *hasher_new(void);
void hasher_add(Hasher *hasher, Slice bytes);
uint64_t hasher_result(const Hasher *hasher);
void hasher_free(Hasher *hasher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hasher, hasher_free)
