/* Elements that are in memory already, as part of a block. */
#ifndef TOOLS_H5ZARR_SOURCE_PART_H
#define TOOLS_H5ZARR_SOURCE_PART_H

#include "vol/copy/block.h"

/* Copies a part into the buffer, from `elements`, which are all of `block` and hold no pointers. */
void part_deliver(const uint8_t *elements, const dataset_block *block, const dataset_block *part,
                  const block_buffer *into);

#endif
