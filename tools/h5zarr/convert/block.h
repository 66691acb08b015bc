/* Boxes of a dataset's elements, and their transfer to and from memory. Positions are those of the
 * result. */
#ifndef TOOLS_H5ZARR_CONVERT_BLOCK_H
#define TOOLS_H5ZARR_CONVERT_BLOCK_H

#include "common/error.h"
#include "common/limits.h"

#include <hdf5.h>
#include <stdbool.h>

typedef struct dataset_block {
    unsigned rank;
    hsize_t start[MAX_RANK];
    hsize_t shape[MAX_RANK];
} dataset_block;

hsize_t block_elements(const dataset_block *block);
/* What two blocks share, which has no elements where that is nothing. */
dataset_block block_overlap(const dataset_block *a, const dataset_block *b);
/* Cut `whole`, which has elements, into parts of the shape `step`, in C order. */
dataset_block block_first(const dataset_block *whole, const hsize_t *step);
bool block_next(const dataset_block *whole, const hsize_t *step, dataset_block *part);

/* Gives false, and all ones, for a dataset that has no chunks. */
bool dataset_chunk_shape(hid_t dataset, hsize_t *shape);

/* A block's elements, dense and in C order. */
typedef struct block_buffer {
    hid_t type;
    size_t element_size;
    dataset_block block;
    void *elements;
} block_buffer;

/* A dataset whose first element lies at `origin`. */
typedef struct placed_dataset {
    hid_t id;
    hsize_t origin[MAX_RANK];
} placed_dataset;

/* Each transfers a part of the buffer's block. */
MUST_CHECK int block_read(const placed_dataset *from, const dataset_block *part,
                          const block_buffer *into, error_report *error);
MUST_CHECK int block_write(const block_buffer *from, const dataset_block *part,
                           const placed_dataset *to, error_report *error);

#endif
