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
    SELECTION_RUNS,
    SELECTION_POINTS, /* in any order, with repeats; on writing, the last repeat wins */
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

#endif
