/* Works through a dataset of either kind of file, a block at a time, in bounded memory. */
#ifndef VOL_COPY_WALK_H
#define VOL_COPY_WALK_H

#include "vol/copy/block.h"

/* How much of a dataset may hold more than the fill value. */
typedef enum block_coverage {
    COVERAGE_NONE,
    COVERAGE_SOME_CHUNKS, /* and they can be listed */
    COVERAGE_ALL,
} block_coverage;

MUST_CHECK int block_coverage_of(hid_t dataset, block_coverage *coverage, error_report *error);

typedef int (*block_step)(void *context, const block_buffer *buffer, error_report *error);

typedef struct block_walk {
    dataset_block region; /* has elements */
    const hsize_t *shape; /* of a block */
    /* Optional. Leaves out the blocks where this dataset was never written. The region must be the
     * whole dataset and, unless that is in a store, a block must be a chunk. */
    hid_t written_in;
    /* Optional, or zeros. The written blocks that begin in one box of this shape come one after
     * another, so that they meet in the cache and a shard is stored once. */
    const hsize_t *group_shape;
    block_buffer *buffer;
    block_step read; /* fills the buffer's block */
    block_step use;
    void *context;
} block_walk;

/* Resets the buffer to each block of the region in turn, and takes both steps. */
MUST_CHECK int block_walk_run(const block_walk *walk, error_report *error);

#endif
