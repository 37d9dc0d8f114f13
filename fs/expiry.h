/* Removes, in the background, the cells that have outlived their column's time to live. */
#pragma once

#include "fs/services.h"

typedef struct Expiry Expiry;

/* `services` is borrowed until expiry_stop(), which does not wait for a sweep to finish. */
Expiry *expiry_start(const Services *services);
void expiry_stop(Expiry *expiry);
