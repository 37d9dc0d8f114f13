#pragma once

#include "base/json.h"

/* What this machine is made of, as a new object:
 *   {"cpu_model", "cpu_threads", "memory_bytes", "disks": [{"name", "model", "bytes", "rotational"}],
 *    "network": [{"name", "megabits"}]}
 * What the kernel does not tell is null. It is read once. Safe from any thread. */
json_t *hardware_describe(void);
