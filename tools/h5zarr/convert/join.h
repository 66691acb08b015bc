/* Whether sources may be joined, in which order, and into what. */
#ifndef TOOLS_H5ZARR_CONVERT_JOIN_H
#define TOOLS_H5ZARR_CONVERT_JOIN_H

#include "convert/convert.h"

/* Checks every source, writes nothing, and gives the datasets of `job->first` their joined shapes.
 * It may put `job->source_names` in another order, and then opens `job->first` anew. */
MUST_CHECK int join_sources(convert_job *job, error_report *error);

/* The same, but a source that is refused is reported, by a message that names it, and left out.
 * This fails only where it cannot go on. */
typedef void (*join_refusal)(void *context, const error_report *refusal);
MUST_CHECK int join_check(convert_job *job, join_refusal refuse, void *context,
                          error_report *error);

void join_free(convert_job *job);

#endif
