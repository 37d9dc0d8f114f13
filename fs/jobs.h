/* Where jobs keep their state, which both the daemon and `regionfs job` know. docs/jobs.md lists the files.
 */
#pragma once

#include "table/reserved.h"

/* Each job has a directory in this column of JOBS_TABLE, named by its number and owned by its user. */
#define JOBS_COLUMN "state"

/* By a job's number: the column of the target's table in which outputs wait until the job is done. */
#define JOB_STAGING_FORMAT ".job-%u"

/* By the number of a run, which rises with each resume: the file whose presence cancels it. */
#define JOB_CANCEL_FORMAT "cancel-%u"

enum { JOB_READ_BYTES_MAX = 16 << 20 };
