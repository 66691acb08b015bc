/* From the names in a mapping to the dataset that they mean. */
#ifndef VOL_DATASET_SOURCE_WALK_H
#define VOL_DATASET_SOURCE_WALK_H

#include "vol/dataset/sources.h"

#define VIRTUAL_PREFIX_VARIABLE "HDF5_VDS_PREFIX"

/* The file "." is the virtual dataset's own. `source` starts as NULL, and stays so if the file or
 * the dataset is missing. The caller frees it, after a failure too. */
MUST_CHECK int source_walk_open(dataset_sources *sources, const char *file, const char *path,
                                vol_handle **source, error_report *error);

#endif
