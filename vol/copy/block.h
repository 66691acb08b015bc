/* Blocks: boxes of a dataset's elements, and their transfer to and from memory. */
#ifndef VOL_COPY_BLOCK_H
#define VOL_COPY_BLOCK_H

#include "storage/model/type/type.h"

#include <hdf5.h>

typedef struct dataset_block {
    unsigned rank;
    hsize_t start[MAX_RANK];
    hsize_t shape[MAX_RANK];
} dataset_block;

/* UINT64_MAX where there are more. */
hsize_t block_elements(const dataset_block *block);
/* What two blocks share, which may be no elements. */
dataset_block block_overlap(const dataset_block *a, const dataset_block *b);
/* Iterate over `whole`, which has elements, in C order and in parts of the shape `step`. Parts at
 * the edge are clipped. block_next gives false after the last. */
dataset_block block_first(const dataset_block *whole, const hsize_t *step);
bool block_next(const dataset_block *whole, const hsize_t *step, dataset_block *part);
/* How many such parts there are. */
double block_count(const dataset_block *whole, const hsize_t *step);
/* All of a dataset. A null dataspace gives a block of rank 1 with no elements. */
MUST_CHECK int block_of_dataset(hid_t dataset, dataset_block *whole, error_report *error);
/* The dataset's first chunk, clipped to `whole`. One element for a dataset that is not chunked. */
dataset_block block_of_chunk(hid_t dataset, const dataset_block *whole);
/* Multiplies the block's lengths, fastest axis first, until they cover `wanted` or the block would
 * pass `most_elements`. A block of whole chunks remains one. */
void block_widen(dataset_block *block, const hsize_t *wanted, hsize_t most_elements);

/* A block's elements, dense and in C order. One buffer serves many blocks in turn. A buffer of all
 * zeros may be freed. */
typedef struct block_buffer {
    hid_t type_id; /* may be committed */
    model_type *type;
    dataset_block block;
    void *elements;
    size_t capacity; /* in elements */
} block_buffer;

/* Takes the type from a dataset or an attribute. The caller frees the buffer, even on failure. */
MUST_CHECK int block_buffer_init(block_buffer *buffer, hid_t object, error_report *error);
/* Frees what the previous elements point to, and gives the new block zeros: a read may leave
 * unwritten elements as they are. */
MUST_CHECK int block_buffer_reset(block_buffer *buffer, const dataset_block *block,
                                  error_report *error);
void block_buffer_free(block_buffer *buffer);

/* A dataset whose first element lies at `origin`, in the coordinates of the blocks. */
typedef struct placed_dataset {
    hid_t id;
    hsize_t origin[MAX_RANK];
} placed_dataset;

/* Each transfers a part of the buffer's block. The dataset may have the fixed form of the buffer's
 * records: see record.h. */
MUST_CHECK int block_read(const placed_dataset *from, const dataset_block *part,
                          const block_buffer *into, error_report *error);
MUST_CHECK int block_write(const block_buffer *from, const dataset_block *part,
                           const placed_dataset *to, error_report *error);
/* Before the buffer is written to a store's dataset, turns NULL strings into empty ones. Native
 * HDF5 gives NULL for what was never written, and Zarr readers would see that as a NUL character.
 */
MUST_CHECK int block_prepare_strings(const block_buffer *buffer, hid_t to, error_report *error);
/* Resets the buffer to all of an attribute's elements, as a block of rank 1, and reads them. */
MUST_CHECK int block_read_attribute(hid_t attribute, block_buffer *into, error_report *error);

#endif
