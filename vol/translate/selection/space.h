/* HDF5 dataspaces as the model's, and back. Only the extent crosses, never a selection. */
#ifndef VOL_TRANSLATE_SELECTION_SPACE_H
#define VOL_TRANSLATE_SELECTION_SPACE_H

#include "storage/model/model.h"

#include <hdf5.h>

/* Refuses a space of 2^64 elements or more. So do the two below. */
MUST_CHECK int space_check(const model_space *space, error_report *error);
MUST_CHECK int space_from_hdf5(hid_t space_id, model_space *space, error_report *error);
/* The caller closes the ID. */
MUST_CHECK int space_to_hdf5(const model_space *space, hid_t *space_id, error_report *error);

#endif
