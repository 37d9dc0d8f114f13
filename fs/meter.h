/* How many requests the kernel has made of this process, and how long each took. Safe from any thread. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* `opcode` is that of linux/fuse.h, and `start` is from g_get_monotonic_time(). */
void meter_operation(uint32_t opcode, gint64 start);

/* Appends them in the format of base/metrics.h. */
void meter_put_metrics(GString *out);
