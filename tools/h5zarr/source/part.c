#include "source/part.h"

#include "codecs/box.h"

/* Gives the offset of a part in a dense block, and the block's strides. */
static size_t locate(const dataset_block *part, const dataset_block *block, size_t element_size,
                     size_t *strides)
{
    size_t offset = 0, stride = element_size;
    for (unsigned axis = block->rank; axis-- > 0; stride *= block->shape[axis]) {
        strides[axis] = stride;
        offset += (part->start[axis] - block->start[axis]) * stride;
    }
    return offset;
}

void part_deliver(const uint8_t *elements, const dataset_block *block, const dataset_block *part,
                  const block_buffer *into)
{
    chunk_form box = {.rank = part->rank, .element_size = into->type->size};
    for (unsigned axis = 0; axis < box.rank; axis++)
        box.shape[axis] = part->shape[axis];
    size_t target_strides[MAX_RANK], source_strides[MAX_RANK];
    size_t target = locate(part, &into->block, box.element_size, target_strides);
    size_t source = locate(part, block, box.element_size, source_strides);
    box_copy(&box, (uint8_t *)into->elements + target, target_strides, elements + source,
             source_strides);
}
