/* Collects the feeds of watched tables in the background, so that they stay bounded while nobody reads them.
 */
#pragma once

enum { COLLECTOR_INTERVAL_MS = 2000 };

/* For worker_start(), with a Tables. */
void collector_run(void *tables);
