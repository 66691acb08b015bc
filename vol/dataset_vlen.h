#ifndef VOL_DATASET_VLEN_H
#define VOL_DATASET_VLEN_H

#include "vol/handle.h"

MUST_CHECK int transfer_measure(const vol_handle *dataset, hid_t memory_type, hid_t file_space,
                                uint64_t *size, error_report *error);

#endif
