/* One run of convert, from the claim on its destination to the result's taking that place. */
#ifndef TOOLS_H5ZARR_CONVERT_RUN_H
#define TOOLS_H5ZARR_CONVERT_RUN_H

#include "convert/arguments.h"
#include "destination/destination.h"

/* The destination needs destination_free after a failure too. */
MUST_CHECK int run_locate(const convert_arguments *arguments, convert_job *job,
                          convert_destination *destination, error_report *error);
/* Refuses sources or a destination that cannot be used, and changes nothing. */
MUST_CHECK int run_check(convert_job *job, convert_destination *destination, error_report *error);
/* Collective, among the ranks that have one destination, and fails on all of them or on none. */
MUST_CHECK int run_convert(const convert_arguments *arguments, convert_job *job,
                           convert_destination *destination, error_report *error);

#endif
