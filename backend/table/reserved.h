#pragma once

/* The table that holds the state of jobs. Whoever could put another in its place could choose the commands
 * that other users' tasks run. So only the daemon's user may create it, and nobody may rename it. */
#define JOBS_TABLE ".jobs"
