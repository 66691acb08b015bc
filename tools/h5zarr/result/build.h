/* Building the result: first all its objects, and then the elements of its datasets.
 *
 * A store's documents are drafted in memory, by every run and every rank alike, and only chunks go
 * to the destination until the end. So an unfinished result needs no repair, and ranks share no
 * metadata. */
#ifndef TOOLS_H5ZARR_RESULT_BUILD_H
#define TOOLS_H5ZARR_RESULT_BUILD_H

#include "destination/destination.h"
#include "job/job.h"

/* Collective. Makes the whole result at the destination's site, and fails on every rank or on none.
 * Sets `has_work` if there is anything there for another run to resume, after a failure too. */
MUST_CHECK int build_result(convert_job *job, convert_destination *destination, bool *has_work,
                            error_report *error);

#endif
