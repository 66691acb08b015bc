/* A dataset's layout as its creation list shows it, which need not be how it is stored. */
#ifndef VOL_DATASET_LAYOUT_H
#define VOL_DATASET_LAYOUT_H

#include "storage/model/model.h"

#include <hdf5.h>

/* Adds the list's layout, chunk shape, sources and allocation time to the properties. */
MUST_CHECK int layout_from_hdf5(hid_t list, unsigned rank, model_properties *properties,
                                error_report *error);
MUST_CHECK int layout_to_hdf5(const model_object *dataset, hid_t list, error_report *error);

/* NULL unless the dataset is another program's array. */
const zarr_array *dataset_foreign_array(const model_object *dataset);
/* False when it shows no chunks. */
bool dataset_chunk_shape(const model_object *dataset, hsize_t *shape);
bool dataset_has_filters(const model_object *dataset);
/* Whether native HDF5 would have given it all its space when it was created. */
bool dataset_is_allocated_early(const model_object *dataset);

#endif
