/* Copies between two layouts of a box of elements. */
#ifndef CODECS_BOX_H
#define CODECS_BOX_H

#include "codecs/chain.h"

/* The bytes between neighbours on each axis, in C order. */
void box_strides(const chunk_form *form, size_t *strides);
/* `box` gives the shape and the element size. */
void box_copy(const chunk_form *box, uint8_t *target, const size_t *target_strides,
              const uint8_t *source, const size_t *source_strides);

#endif
