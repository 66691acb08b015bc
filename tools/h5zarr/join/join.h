/* Whether sources may be joined, in which order, and into what. */
#ifndef TOOLS_H5ZARR_JOIN_JOIN_H
#define TOOLS_H5ZARR_JOIN_JOIN_H

#include "variable/parts.h"

/* Checks every source, writes nothing, and gives the datasets of `job->first` their joined shapes.
 * It may put `job->source_names` in another order, and then opens `job->first` anew. */
MUST_CHECK int join_sources(convert_job *job, error_report *error);

/* The same, but a source that is refused is reported, by a message that names it, and left out.
 * This fails only where it cannot go on. */
MUST_CHECK int join_check(convert_job *job, join_refusal refuse, void *context,
                          error_report *error);

/* For a dataset of the first source, which may be NULL. Where its copy needs another type, this
 * closes the ID and puts another in its place. */
void join_adjust_type(const source_dataset *dataset, hid_t *type);
MUST_CHECK int join_set_fill(const source_dataset *dataset, hid_t list, error_report *error);
/* Each rewrites those attributes of the reference that do not hold for all sources. */
MUST_CHECK int join_write_encoding(const source_dataset *dataset, hid_t copy, error_report *error);
MUST_CHECK int join_write_coverage(const convert_job *job, hid_t result, error_report *error);

void join_free(convert_job *job);

#endif
