/* Copying a dataset's elements, and comparing them with their copies. */
#ifndef TOOLS_H5ZARR_VALUES_VALUES_H
#define TOOLS_H5ZARR_VALUES_VALUES_H

#include "variable/parts.h"

/* An original and its copy. When sources are compared, `copy` is the first source's dataset. */
typedef struct dataset_pair {
    const convert_job *job;
    const source_dataset *dataset;
    hid_t original;
    hid_t copy;
    struct dataset_share *share; /* what is to be copied, or NULL for all */
    const block_buffer *held; /* optional: the original's elements, which have been read already */
    struct kept_chunks *kept; /* optional: see variable/inflate.h */
} dataset_pair;

/* read.c */

/* Fills the buffer from the original or, for a joined dataset, from all the sources that its block
 * spans. `may_inflate` allows variable/inflate.h, for a type that holds no pointers. */
MUST_CHECK int read_original(const dataset_pair *pair, bool may_inflate, const block_buffer *into,
                             error_report *error);

/* values.c. Each works in blocks of bounded size, and passes over references. */

/* A dataset with at most half of its chunks written stays sparse, unless it is joined. */
MUST_CHECK int convert_copy_values(const dataset_pair *pair, error_report *error);
/* Fails where the two differ. Without `whole`, it looks only where convert_copy_values writes. */
MUST_CHECK int convert_compare_values(const dataset_pair *pair, bool whole, error_report *error);
/* Each takes a joined variable, and copies it into the reference or compares it with that. */
MUST_CHECK int join_copy(const convert_job *job, const join_variable *variable, const join_run *run,
                         error_report *error);
MUST_CHECK int join_compare(const convert_job *job, const join_variable *variable,
                            const join_run *run, error_report *error);

#endif
