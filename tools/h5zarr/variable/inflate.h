/* Decodes a native file's deflated chunks on every core. HDF5 would use one, and a slower zlib.
 *
 * Chunks wait in a queue of bounded size, so that those of several files are decoded together.
 *
 * Compressing costs several times as much as decoding. So where the copy has the same chunks and
 * filters, those that have decoded are kept, and are stored as they came. */
#ifndef TOOLS_H5ZARR_VARIABLE_INFLATE_H
#define TOOLS_H5ZARR_VARIABLE_INFLATE_H

#include "vol/copy/block.h"

typedef struct deflated_list {
    struct deflated_chunk *chunks;
    size_t count;
    size_t capacity;
} deflated_list;

/* The chunks of one block of a copy. */
typedef struct kept_chunks {
    hid_t copy;          /* borrowed */
    dataset_block chunk; /* the copy's shape of one */
    bool is_shuffled;
    hsize_t maximum[MAX_RANK]; /* of its extent */
    deflated_list list;
    hsize_t elements;
} kept_chunks;

/* Empty when all but `into` and `kept` is zeros. The buffer's type holds no pointers, and is the
 * datasets'. */
typedef struct inflate_queue {
    const block_buffer *into;
    kept_chunks *kept; /* optional */
    deflated_list list;
    size_t decoded_size;
} inflate_queue;

/* As block_read, but the part is sure to be filled only by inflate_finish. The dataset may be
 * closed before then, and `source`, the borrowed name of its file, may not. What is not plainly
 * shuffled and deflated is left to HDF5. */
MUST_CHECK int inflate_read(inflate_queue *queue, const char *source, const placed_dataset *from,
                            const dataset_block *part, error_report *error);
MUST_CHECK int inflate_finish(inflate_queue *queue, error_report *error);
void inflate_free(inflate_queue *queue);

/* Gives false unless the copy is in a store that can take deflated chunks of this type. */
bool kept_start(kept_chunks *kept, hid_t copy, const block_buffer *buffer);
/* Writes the block, if its chunks have all been kept, and otherwise gives 1. Forgets them. */
MUST_CHECK int kept_write(kept_chunks *kept, const dataset_block *block, error_report *error);
void kept_free(kept_chunks *kept);

#endif
