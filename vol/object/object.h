/* What the callbacks of groups, datasets and committed types share. */
#ifndef VOL_OBJECT_H
#define VOL_OBJECT_H

#include "vol/core/handle.h"

/* Fills the H5O_INFO_* `fields`, and leaves the rest as HDF5 does. */
MUST_CHECK int object_describe(const vol_file *file, model_object *object, unsigned fields,
                               H5O_info2_t *info, error_report *error);
/* Does nothing in a read-only file. */
MUST_CHECK int object_flush(const vol_handle *handle, error_report *error);

#endif
