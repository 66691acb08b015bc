#include "codecs/box.h"

#include <string.h>

void box_strides(const chunk_form *form, size_t *strides)
{
    size_t stride = form->element_size;
    for (unsigned axis = form->rank; axis-- > 0; stride *= form->shape[axis])
        strides[axis] = stride;
}

static inline __attribute__((always_inline)) void copy_each(uint8_t *target, size_t target_stride,
                                                            const uint8_t *source,
                                                            size_t source_stride, size_t count,
                                                            size_t size)
{
    for (size_t i = 0; i < count; i++)
        memcpy(target + i * target_stride, source + i * source_stride, size);
}

static void copy_row(uint8_t *target, size_t target_stride, const uint8_t *source,
                     size_t source_stride, size_t count, size_t size)
{
    if (target_stride == size && source_stride == size)
        memcpy(target, source, count * size);
    else if (size == 1)
        copy_each(target, target_stride, source, source_stride, count, 1);
    else if (size == 2)
        copy_each(target, target_stride, source, source_stride, count, 2);
    else if (size == 4)
        copy_each(target, target_stride, source, source_stride, count, 4);
    else if (size == 8)
        copy_each(target, target_stride, source, source_stride, count, 8);
    else
        copy_each(target, target_stride, source, source_stride, count, size);
}

static void copy_from_axis(const chunk_form *box, unsigned axis, uint8_t *target,
                           const size_t *target_strides, const uint8_t *source,
                           const size_t *source_strides)
{
    if (axis + 1 == box->rank) {
        copy_row(target, target_strides[axis], source, source_strides[axis], box->shape[axis],
                 box->element_size);
        return;
    }
    for (size_t i = 0; i < box->shape[axis]; i++)
        copy_from_axis(box, axis + 1, target + i * target_strides[axis], target_strides,
                       source + i * source_strides[axis], source_strides);
}

void box_copy(const chunk_form *box, uint8_t *target, const size_t *target_strides,
              const uint8_t *source, const size_t *source_strides)
{
    if (box->rank == 0)
        memcpy(target, source, box->element_size);
    else
        copy_from_axis(box, 0, target, target_strides, source, source_strides);
}
