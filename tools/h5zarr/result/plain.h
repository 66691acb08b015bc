/* --plain: a store for Zarr readers alone. It is written as any other, and then loses its hints. */
#ifndef TOOLS_H5ZARR_RESULT_PLAIN_H
#define TOOLS_H5ZARR_RESULT_PLAIN_H

#include "job/job.h"

/* Refuses, by name, what the first source holds that means nothing without hints. */
MUST_CHECK int plain_check(const convert_job *job, error_report *error);
/* For copy_callbacks. Gives the strings in records the width of the longest in any source. */
MUST_CHECK int plain_adjust_type(void *job, hid_t original, hid_t *type, error_report *error);
/* Takes all that is ours out of the documents of a store that no file has open. */
MUST_CHECK int plain_strip(kv_store *store, int format, error_report *error);

#endif
