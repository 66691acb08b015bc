/* What native HDF5 checks when a dataset is created. A store could hold some of what these refuse,
 * but it could then not be copied to an ordinary file. */
#ifndef VOL_DATASET_CHECKS_H
#define VOL_DATASET_CHECKS_H

#include "vol/dataset/properties.h"

/* Also lets each filter fit its parameters to the dataset. */
MUST_CHECK int dataset_check(const dataset_request *request, model_properties *properties,
                             error_report *error);

#endif
