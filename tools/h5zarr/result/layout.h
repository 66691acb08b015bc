/* The extent, chunks, shards and filters that a dataset's copy gets. */
#ifndef TOOLS_H5ZARR_RESULT_LAYOUT_H
#define TOOLS_H5ZARR_RESULT_LAYOUT_H

#include "job/choices.h"
#include "vol/copy/copy.h"

/* Opens `job->first` with the variables that were chosen, and fails for a choice that does not fit
 * it. */
MUST_CHECK int layout_open_first(convert_job *job, error_report *error);
/* The callbacks by which a copy follows the choices. The caller adds `copy_values`. */
copy_callbacks layout_callbacks(convert_job *job);
#endif
