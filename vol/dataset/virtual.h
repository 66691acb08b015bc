/* The extent and the elements of virtual and external datasets. Where mappings overlap, the later
 * one counts. */
#ifndef VOL_DATASET_VIRTUAL_H
#define VOL_DATASET_VIRTUAL_H

#include "vol/dataset/projection.h"
#include "vol/dataset/sources.h"
#include "vol/dataset/transfer.h"

/* virtual.c */

/* Makes the extent follow the sources of unlimited mappings, as H5Dget_space does. */
MUST_CHECK int virtual_measure(dataset_sources *sources, error_report *error);
/* Fails for an extent that would cut a limited mapping. */
MUST_CHECK int virtual_check_extent(const dataset_sources *sources, const hsize_t *extent,
                                    error_report *error);

/* A mapping, or one of the numbered blocks of one. */
typedef struct virtual_part {
    const json *mapping;
    hsize_t number;
    hyperslab slab; /* where the mapping is unlimited; a numbered block is limited */
    bool has_slab;
    bool is_counted; /* false for a numbered block past the last source that was found */
} virtual_part;

typedef int (*part_visitor)(void *context, const virtual_part *part, error_report *error);
/* Visits the parts that may lie in a box. */
MUST_CHECK int virtual_visit(const dataset_sources *sources, const hsize_t *first,
                             const hsize_t *end, part_visitor visit, void *context,
                             error_report *error);
/* Opens side by side the stores at URLs that a selection meets. NULL is all of the dataset. */
void virtual_open_ahead(dataset_sources *sources, const pattern *file);
/* Opens the sources of those parts, to learn whether sources_are_left_to_hdf5. */
MUST_CHECK int virtual_look_for_stores(dataset_sources *sources, const hsize_t *first,
                                       const hsize_t *end, error_report *error);
/* The part's selection in the dataset. It needs pattern_clear after a failure too, as does the
 * next. */
MUST_CHECK int virtual_select(const dataset_sources *sources, const virtual_part *part,
                              pattern *virtual, error_report *error);
/* Its selection in a source. An unlimited `virtual` is cut to what the source has. */
MUST_CHECK int virtual_select_source(const dataset_sources *sources, const virtual_part *part,
                                     const model_space *space, pattern *virtual, pattern *source,
                                     error_report *error);

/* virtual_transfer.c */

/* For a batch of one. Does nothing if it turns out that sources_are_left_to_hdf5. */
MUST_CHECK int virtual_transfer(dataset_sources *sources, const transfer_batch *call,
                                error_report *error);
/* As their namesakes in transfer.h. */
MUST_CHECK int virtual_read_indexed(dataset_sources *sources,
                                    const read_indexed_arguments *arguments, error_report *error);
MUST_CHECK int virtual_measure_elements(dataset_sources *sources,
                                        const H5VL_native_dataset_get_vlen_buf_size_t *query,
                                        error_report *error);

#endif
