/* The shapes in which a dataset is worked through.
 *
 *     grain    the least of the original that is worth reading: whole chunks, up to about 1 MiB
 *     block    what memory holds at once: whole chunks or shards, and grains if they fit
 *     portion  what is written of a block between two checks for a signal
 *
 * Where a block cannot hold whole grains, as when maps become time series, each grain would be
 * decoded many times. The data then passes through a scratch file:
 *
 *     slab     what that file holds at once: whole blocks, and whole grains if they fit
 *     piece    what is read into a slab at once: whole grains
 */
#ifndef TOOLS_H5ZARR_VALUES_PLAN_H
#define TOOLS_H5ZARR_VALUES_PLAN_H

#include "values/values.h"

/* Only the shapes of these matter. */
typedef struct block_plan {
    dataset_block block;
    dataset_block portion;
    dataset_block shard; /* of the copy, or zeros */
    bool uses_scratch;   /* and then the next two apply */
    dataset_block slab;
    dataset_block piece;
} block_plan;

/* For a dataset that has elements. A sparse one is copied in the original's chunks. */
MUST_CHECK int convert_plan(const dataset_pair *pair, bool is_sparse, bool is_variable,
                            block_plan *plan, error_report *error);

#endif
