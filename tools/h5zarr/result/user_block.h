/* The first source's user block. A result that is one file starts with it, and any other keeps it
 * in a hint. */
#ifndef TOOLS_H5ZARR_RESULT_USER_BLOCK_H
#define TOOLS_H5ZARR_RESULT_USER_BLOCK_H

#include "job/job.h"

/* Refuses one that the result cannot hold. The result's creation list is a copy of the source's,
 * and loses its room for a user block unless the result is one file. */
MUST_CHECK int user_block_prepare(const convert_job *job, hid_t creation_list, error_report *error);
/* For the result that has just been created under `name`. */
MUST_CHECK int user_block_copy(const convert_job *job, hid_t result, const char *name,
                               error_report *error);

#endif
