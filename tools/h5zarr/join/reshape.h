/* A join's result takes its structure from the first source. Where the sources need other shapes
 * than that has, a copy of it in memory takes its place, in which
 *
 * - a scalar coordinate has become the join's dimension, which every data variable has gained;
 * - other variables have gained that dimension; or
 * - a dimension of characters is longer.
 *
 * Of the joined variables' values, the copy has only text, which tells dates from labels. */
#ifndef TOOLS_H5ZARR_JOIN_RESHAPE_H
#define TOOLS_H5ZARR_JOIN_RESHAPE_H

#include "job/job.h"

/* Both follow survey_start. After the second, the job's plan may only be freed. */
bool reshape_is_needed(const convert_job *job);
MUST_CHECK int reshape_first(convert_job *job, error_report *error);

#endif
