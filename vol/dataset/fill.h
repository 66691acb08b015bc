/* Fill values, between a creation list and their stored form. */
#ifndef VOL_DATASET_FILL_H
#define VOL_DATASET_FILL_H

#include "vol/dataset/properties.h"

MUST_CHECK int fill_from_hdf5(const dataset_request *request, model_properties *properties,
                              error_report *error);
MUST_CHECK int fill_to_hdf5(const vol_handle *dataset, hid_t list, error_report *error);

#endif
