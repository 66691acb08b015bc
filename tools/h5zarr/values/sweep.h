/* Works through all the joined datasets of a store together, a few sources at a time. Those stay
 * open meanwhile, so each source is opened once, and not once for each dataset.
 *
 * Only whole chunks are written. Where a dataset's chunks span more sources, what has been read of
 * them waits in memory. If that is too much, the dataset falls behind and opens them again. */
#ifndef TOOLS_H5ZARR_VALUES_SWEEP_H
#define TOOLS_H5ZARR_VALUES_SWEEP_H

#include "values/values.h"

/* Whether the dataset has elements that come from every source. */
bool sweep_takes(const convert_job *job, const source_dataset *dataset);
/* Copies the values of such datasets. An error begins with the dataset's path. */
MUST_CHECK int sweep_values(const dataset_pair *pairs, size_t count, error_report *error);

#endif
