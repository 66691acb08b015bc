/* Describes a result that has its groups and datasets, and no elements yet. */
#ifndef TOOLS_H5ZARR_RESULT_PREVIEW_H
#define TOOLS_H5ZARR_RESULT_PREVIEW_H

#include "job/job.h"

/* Each prints to standard output, in the manner of `info`. */

/* Adds the objects that each array and the whole store will have. `draft` has the documents of the
 * open result, which has been flushed. */
MUST_CHECK int preview_store(const convert_job *job, hid_t result, kv_store *draft,
                             error_report *error);
MUST_CHECK int preview_native(const convert_job *job, hid_t result, error_report *error);

#endif
