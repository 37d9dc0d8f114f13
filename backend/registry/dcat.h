/* Records as other catalogs harvest them. Pure. */
#pragma once

#include "registry/quality.h"

/* A new DCAT-US dataset for a record of any format. One that is DCAT keeps all its members, but for two:
 * "identifier" becomes `id`, which is unique over all sources, and "quality" gets the seven scores, so that a
 * store that imports it ranks it as this one does. `date` is its quality_date(). */
json_t *dcat_of_record(const Record *record, const char *id, const Quality *quality, int64_t date);

/* New values. */
json_t *dcat_texts(const GPtrArray *texts);
json_t *dcat_by_standard(const double values[STANDARD_COUNT]);
