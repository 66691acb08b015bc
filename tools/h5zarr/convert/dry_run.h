/* --dry-run: all the checks of a conversion, and the making of its objects in memory. */
#ifndef TOOLS_H5ZARR_CONVERT_DRY_RUN_H
#define TOOLS_H5ZARR_CONVERT_DRY_RUN_H

#include "destination/destination.h"
#include "job/job.h"

/* Prints what the result would be, and each refusal. Fails if there was one. The destination has
 * been located. */
MUST_CHECK int dry_run(convert_job *job, convert_destination *destination, error_report *error);

#endif
