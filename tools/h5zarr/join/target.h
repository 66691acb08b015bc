/* The target: a store that exists, and is appended to or verified. It is the job's reference. */
#ifndef TOOLS_H5ZARR_JOIN_TARGET_H
#define TOOLS_H5ZARR_JOIN_TARGET_H

#include "join/survey.h"

/* target.c */

/* Makes the open file the job's `first`, which needs target_forget after a failure too. That does
 * not close the file. */
MUST_CHECK int target_describe(convert_job *job, const char *name, hid_t file, error_report *error);
void target_forget(convert_job *job);
/* As Zarr readers see it, which may be more than netCDF has written. */
hsize_t target_stored_length(const convert_job *job, const join_variable *variable);
/* Compares every joined variable, as far as it is stored. A difference is ERROR_CORRUPT. */
MUST_CHECK int target_compare(const convert_job *job, const join_run *run, error_report *error);
/* The same, where a difference is no failure. The run has steps. */
MUST_CHECK int target_holds(const convert_job *job, const join_run *run, bool *holds,
                            error_report *error);
/* Moves the part's start, which is where it looks first, to where the target has the source's key,
 * or else to `length`. The direction is that of the target's coordinate, or 0. */
MUST_CHECK int target_locate(const convert_job *job, key_reader *reader, hsize_t length,
                             int direction, join_part *part, error_report *error);
/* By their places, with the empty ones last. */
void target_sort_parts(const convert_job *job);
/* What so many steps of all joined variables take. */
uint64_t target_bytes(const convert_job *job, hsize_t steps);
/* From a part that has steps, as far as the next gap. */
join_run target_run_from(const convert_job *job, join_part *part);

/* dimension.c */

/* The only dimension along which the sources can lie in the store, from malloc. With `may_be_whole`
 * it is NULL where the store has the shapes of a single source. */
MUST_CHECK int target_find_dimension(const convert_job *job, const char *store, bool may_be_whole,
                                     char **dimension, error_report *error);

/* differences.c */

/* Finds each source in the target, by its key or else by its values, and compares the two. Each
 * difference is reported, or with no `report` is a failure. */
MUST_CHECK int target_verify(convert_job *job, join_refusal report, void *context,
                             error_report *error);

#endif
