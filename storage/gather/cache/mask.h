/* Which bytes of a chunk have been written: a bit for each, lowest bit first. */
#ifndef STORAGE_GATHER_CACHE_MASK_H
#define STORAGE_GATHER_CACHE_MASK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The bytes that the mask of a chunk takes. It starts as zeros. */
size_t mask_size(size_t chunk_bytes);
void mask_set_long(uint8_t *mask, size_t offset, size_t size);

static inline void mask_set(uint8_t *mask, size_t offset, size_t size)
{
    if (offset % 8 + size <= 8)
        mask[offset / 8] |= (uint8_t)(((1U << size) - 1) << offset % 8);
    else
        mask_set_long(mask, offset, size);
}

/* The first unwritten or written byte from `offset` on, or `end`. */
size_t mask_find_gap(const uint8_t *mask, size_t offset, size_t end);
size_t mask_find_written(const uint8_t *mask, size_t offset, size_t end);
/* Copies the bytes that were written or, with `written` false, the others. */
void mask_blend(uint8_t *to, const uint8_t *from, const uint8_t *mask, size_t size, bool written);

#endif
