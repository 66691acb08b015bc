/* Carries what a transfer and a mapping have in common into the source and into memory.
 *
 * H5Sselect_project_intersection would do that, but in HDF5 1.14.6 and 2.2 it corrupts the heap for
 * some selections, and loses the order of points. A selection pairs its Nth element, its ordinal,
 * with another's. A scalar counts as one axis of length 1. */
#ifndef VOL_DATASET_PROJECTION_H
#define VOL_DATASET_PROJECTION_H

#include "vol/dataset/mapping.h"
#include "vol/translate/selection/selection.h"

/* A selection in which ordinals can be looked up. All zeros may be cleared. */
typedef struct pattern {
    vol_selection held;
    uint64_t size[MAX_RANK]; /* of each axis of a product, whose last block may be cut short */
    uint64_t *before;        /* of runs: the ordinal with which each begins */
    bool is_sorted;
    hsize_t first[MAX_RANK]; /* of a box around it */
    hsize_t end[MAX_RANK];
} pattern;

/* Once `held` is set. */
MUST_CHECK int pattern_complete(pattern *selected, error_report *error);
/* An unlimited axis gets `slices` positions. It may reach past the extent. */
void pattern_of_hyperslab(const hyperslab *slab, hsize_t slices, const hsize_t *extent,
                          pattern *selected);
void pattern_clear(pattern *selected);

/* Whether the first has an element of the second, which is sorted. */
bool patterns_meet(const pattern *file, const pattern *virtual);

typedef struct projection {
    const pattern *file;
    const pattern *memory;
    const pattern *virtual;
    const pattern *source;
    bool is_clipped; /* it leaves out what lies past the source's extent */
    /* Takes over two dataspaces, whose selections pair up. Either may be negative. */
    int (*take)(void *context, hid_t source, hid_t memory, uint64_t count, error_report *error);
    void *context;
} projection;

MUST_CHECK int projection_run(const projection *job, error_report *error);

#endif
