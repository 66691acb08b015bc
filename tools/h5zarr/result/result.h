/* The result's objects: all but the elements of its datasets, unless those are references. */
#ifndef TOOLS_H5ZARR_RESULT_RESULT_H
#define TOOLS_H5ZARR_RESULT_RESULT_H

#include "job/job.h"

typedef struct empty_copy {
    const source_dataset *dataset;
    H5O_token_t token;
    size_t order; /* of its making */
} empty_copy;

/* Starts as zeros. The caller closes the file and frees the list, after a failure too. */
typedef struct convert_result {
    hid_t file;
    empty_copy *empty; /* in the order of the source's datasets */
    size_t empty_count;
    size_t empty_capacity;
} convert_result;

/* Both follow join_sources. The second is for a native file that the first has made. */
MUST_CHECK int result_create(convert_job *job, const char *name, hid_t access_list,
                             convert_result *result, error_report *error);
MUST_CHECK int result_reopen(convert_job *job, const char *name, hid_t access_list,
                             convert_result *result, error_report *error);

/* verify.c */

/* Compares the result under `name` with the sources. */
MUST_CHECK int convert_verify(const convert_job *job, const char *name, error_report *error);

#endif
