/* Decodes a native file's deflated chunks on every core. HDF5 would use one, and a slower zlib.
 *
 * Chunks wait in a queue of bounded size, so that those of several files are decoded together. */
#ifndef TOOLS_H5ZARR_CONVERT_INFLATE_H
#define TOOLS_H5ZARR_CONVERT_INFLATE_H

#include "vol/copy/block.h"

/* Empty when all but `into` is zeros. The buffer's type holds no pointers, and is the datasets'. */
typedef struct inflate_queue {
    const block_buffer *into;
    struct deflated_chunk *chunks;
    size_t count;
    size_t capacity;
    size_t decoded_size;
} inflate_queue;

/* As block_read, but the part is sure to be filled only by inflate_finish. The dataset may be
 * closed before then, and `source`, the borrowed name of its file, may not. What is not plainly
 * shuffled and deflated is left to HDF5. */
MUST_CHECK int inflate_read(inflate_queue *queue, const char *source, const placed_dataset *from,
                            const dataset_block *part, error_report *error);
MUST_CHECK int inflate_finish(inflate_queue *queue, error_report *error);
void inflate_free(inflate_queue *queue);

#endif
