/* The shapes in which a dataset is worked through.
 *
 * A block is made of the copy's whole chunks, and should hold the original's whole too, so that
 * each is decoded once. Where that would not fit in memory, as when maps become time series, a slab
 * of blocks is first read into a scratch file, in pieces that suit the original. */
#ifndef TOOLS_H5ZARR_CONVERT_PLAN_H
#define TOOLS_H5ZARR_CONVERT_PLAN_H

#include "convert/convert.h"

typedef struct walk_plan {
    hsize_t block[MAX_RANK];
    hsize_t portion[MAX_RANK]; /* of a block, written between two looks at the clock and signals */
    hsize_t slab[MAX_RANK];    /* the block's, unless staged */
    hsize_t piece[MAX_RANK];
    hsize_t buffer_elements; /* enough for a block or a piece */
    bool is_staged;
} walk_plan;

/* For a dataset that has elements. */
void plan_dense(const dataset_pair *pair, bool is_variable, walk_plan *plan);
/* A block is one of the original's chunks. */
void plan_sparse(const dataset_pair *pair, walk_plan *plan);

#endif
