/* Matching sources against the reference: what a new join, an append and a verification share. */
#ifndef TOOLS_H5ZARR_JOIN_SURVEY_H
#define TOOLS_H5ZARR_JOIN_SURVEY_H

#include "join/join.h"
#include "values/values.h"

/* survey.c */

/* Gives the job its plan, and a part for each source. It needs join_free after a failure too. */
MUST_CHECK int survey_start(convert_job *job, join_purpose purpose, join_refusal refuse,
                            void *context, error_report *error);
/* Reports the error and gives 0, or fails with it. The part, which may be NULL, is left out. */
MUST_CHECK int survey_refuse(const convert_job *job, join_part *part, error_report *error);
/* Checks each source, and fills in its part. */
MUST_CHECK int survey_sources(convert_job *job, error_report *error);
/* Calls `check` with each variable of the source that may not fit. */
typedef int (*fit_check)(void *context, source_variable *opened, error_report *error);
MUST_CHECK int survey_values(const convert_job *job, const join_part *part, fit_check check,
                             void *context, error_report *error);

/* order.c */

/* Fills in the part's span. Refuses a coordinate that is out of order. */
MUST_CHECK int survey_read_key(const convert_job *job, const convert_source *source,
                               join_part *part, error_report *error);
/* Sorts the parts by their keys, where the purpose asks for that, and refuses repeats and overlaps.
 * Empty parts go last. A direction of 0 is taken from the sources. */
MUST_CHECK int survey_order(convert_job *job, int *direction, error_report *error);
/* After that, whether any source has this value of a key that holds labels. */
bool survey_has_label(const convert_job *job, long double label);

#endif
