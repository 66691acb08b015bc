/* Reading a datatype out of HDF5, part by part. */
#ifndef VOL_TRANSLATE_TYPE_INSPECT_H
#define VOL_TRANSLATE_TYPE_INSPECT_H

#include "storage/model/type/type.h"

#include <hdf5.h>

/* Gives a type for type_release, or NULL with the report filled in. */
MUST_CHECK model_type *type_inspect(hid_t type_id, error_report *error);

#endif
