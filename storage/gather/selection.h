/* A sequence of elements of a dense C-order space, in one of three plain forms.
 *
 * A transfer pairs the Nth element of one selection with the Nth of another. Offsets count
 * elements from the start of the space. A selection borrows its lists, and lies inside its space.
 */
#ifndef STORAGE_GATHER_SELECTION_H
#define STORAGE_GATHER_SELECTION_H

#include "common/limits.h"

#include <stddef.h>

typedef enum selection_form {
    SELECTION_PRODUCT, /* every combination of the axes' positions, last axis fastest */
    SELECTION_RUNS,    /* that do not overlap */
    SELECTION_POINTS,  /* in any order, with repeats; on writing, the last repeat wins */
} selection_form;

/* `count` blocks from `start`, or with `index`, its `count` positions in any order. */
typedef struct selection_axis {
    uint64_t start;
    uint64_t stride;
    uint64_t count;
    uint64_t block;
    const uint64_t *index;
} selection_axis;

typedef struct selection_run {
    uint64_t offset;
    uint64_t length;
} selection_run;

typedef struct selection {
    selection_form form;
    unsigned rank;
    uint64_t element_count;
    uint64_t extent[MAX_RANK];
    selection_axis axes[MAX_RANK];
    const selection_run *runs;
    size_t run_count;
    const uint64_t *points; /* `element_count` offsets */
} selection;

void selection_set_all(selection *selected, unsigned rank, const uint64_t *extent);

static inline uint64_t selection_axis_size(const selection_axis *axis)
{
    return axis->index ? axis->count : axis->count * axis->block;
}

/* The Nth position that an axis selects. */
static inline uint64_t selection_axis_position(const selection_axis *axis, uint64_t ordinal)
{
    if (axis->index)
        return axis->index[ordinal];
    if (axis->block == 1)
        return axis->start + ordinal * axis->stride;
    return axis->start + ordinal / axis->block * axis->stride + ordinal % axis->block;
}

/* The offset of the Nth element of a product. */
static inline uint64_t selection_product_offset(const selection *product, uint64_t ordinal)
{
    uint64_t offset = 0;
    uint64_t step = 1;
    for (unsigned d = product->rank; d-- > 0; step *= product->extent[d]) {
        uint64_t size = selection_axis_size(&product->axes[d]);
        offset += selection_axis_position(&product->axes[d], ordinal % size) * step;
        ordinal /= size;
    }
    return offset;
}

/* The same positions in their plainest spelling: evenly spaced ones have no index and blocks of
 * one. */
selection_axis selection_axis_simplify(const selection_axis *axis);

#endif
