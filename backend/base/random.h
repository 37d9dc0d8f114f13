/* Numbers that tell things apart. They are no secrets. Safe from any thread. */
#pragma once

#include <glib.h>
#include <stdint.h>

static inline uint64_t random_bits(void)
{
    return (uint64_t)g_random_int() << 32 | g_random_int();
}
