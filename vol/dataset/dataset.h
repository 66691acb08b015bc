/* A store's datasets, as HDF5 makes, describes and resizes them. Handles are borrowed. */
#ifndef VOL_DATASET_DATASET_H
#define VOL_DATASET_DATASET_H

#include "vol/core/handle.h"
#include "vol/core/native.h"

/* A store_creator. */
MUST_CHECK int dataset_create(const vol_handle *parent, const model_place *place,
                              const create_request *creation, model_object **dataset,
                              error_report *error);
/* For a new handle, so that the list reads back. */
MUST_CHECK int dataset_keep_access_list(vol_handle *dataset, hid_t access_list,
                                        error_report *error);
MUST_CHECK int dataset_get(const vol_handle *dataset, H5VL_dataset_get_args_t *arguments,
                           error_report *error);
/* The file is writable for a change of extent. */
MUST_CHECK int dataset_specific(const vol_handle *dataset, H5VL_dataset_specific_args_t *arguments,
                                error_report *error);
/* The H5VL_NATIVE_DATASET_* operations. `verdict` is set to what a chunk iteration's operator last
 * returned. */
MUST_CHECK int dataset_optional(const vol_handle *dataset, H5VL_optional_args_t *arguments,
                                herr_t *verdict, error_report *error);
/* The H5VL_OPT_QUERY_* flags of one of those; 0 when it is not supported. */
uint64_t dataset_optional_flags(int operation);

#endif
