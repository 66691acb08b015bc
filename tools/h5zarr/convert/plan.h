/* The shapes in which a dataset is worked through.
 *
 * A block is made of whole chunks of the copy. It should hold whole chunks of the original too, so
 * that each is decoded once. Where that would not fit in memory, as when maps become time series, a
 * slab of blocks is first read into a scratch file, in pieces that suit the original. */
#ifndef TOOLS_H5ZARR_CONVERT_PLAN_H
#define TOOLS_H5ZARR_CONVERT_PLAN_H

#include "convert/convert.h"

typedef struct block_plan {
    hsize_t block[MAX_RANK];
    hsize_t portion[MAX_RANK]; /* of a block, written between two checks for a signal */
    bool uses_scratch;         /* and then the next two apply */
    hsize_t slab[MAX_RANK];
    hsize_t piece[MAX_RANK];
} block_plan;

/* For a dataset that has elements. A sparse one is copied in the original's chunks. */
void convert_plan(const dataset_pair *pair, bool is_sparse, bool is_variable, block_plan *plan);

#endif
