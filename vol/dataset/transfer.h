/* Reads of a store's dataset that callbacks other than H5Dread need. */
#ifndef VOL_DATASET_TRANSFER_H
#define VOL_DATASET_TRANSFER_H

#include "vol/handle.h"

/* Gives what reading the selection would allocate for variable-length data. */
MUST_CHECK int transfer_measure(const vol_handle *dataset, hid_t memory_type, hid_t file_space,
                                uint64_t *size, error_report *error);

#endif
