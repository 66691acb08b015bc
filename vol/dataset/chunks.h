/* Which of a dataset's chunks exist, as HDF5 sees them.
 *
 * HDF5's chunks are those of the creation list. Where small ones were merged, all that share a
 * stored chunk exist once any was written. */
#ifndef VOL_DATASET_CHUNKS_H
#define VOL_DATASET_CHUNKS_H

#include "vol/core/handle.h"

/* Blocks of one shape that cover a space, numbered in C order. */
typedef struct chunk_grid {
    unsigned rank;
    hsize_t extent[MAX_RANK];
    hsize_t shape[MAX_RANK];
    uint64_t chunk_elements;
} chunk_grid;

/* Fails for a dataset that is not chunked. */
MUST_CHECK int chunks_grid(const model_object *dataset, chunk_grid *grid, error_report *error);
/* The first element of a chunk. */
void grid_offset(const chunk_grid *grid, uint64_t number, hsize_t *offset);
/* The shape of the part of the chunk at `offset` that lies inside the extent. */
void grid_clip(const chunk_grid *grid, const hsize_t *offset, hsize_t *count);

/* The blocks of any grid over the dataset that may hold more than the fill value. Lists the
 * dataset's keys. After a failure there is nothing to free. */
MUST_CHECK int chunks_list(model_object *dataset, const chunk_grid *grid, chunk_list *list,
                           error_report *error);
/* As chunks_list, for the grid of chunks_grid, but from the file's cache. Other processes' chunks
 * show after a refresh. The list is borrowed until the next call. */
MUST_CHECK int chunks_list_cached(const vol_handle *dataset, const chunk_grid *grid,
                                  const chunk_list **list, error_report *error);
/* Whether the chunk that holds an element exists. */
MUST_CHECK int chunks_has(model_object *dataset, const hsize_t *element, bool *exists,
                          error_report *error);

MUST_CHECK int chunks_space_status(model_object *dataset, H5D_space_status_t *status,
                                   error_report *error);
/* As native HDF5 would say, but for filtered chunks, where it is the bytes in the store. */
MUST_CHECK int chunks_storage_size(model_object *dataset, hsize_t *size, error_report *error);

#endif
