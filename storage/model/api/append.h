/* What `h5zarr append` and `h5zarr verify` need, and HDF5 has no call for. */
#ifndef STORAGE_MODEL_API_APPEND_H
#define STORAGE_MODEL_API_APPEND_H

#include "storage/model/object/kinds.h"

/* For a file that has just been opened for writing. Until it closes, the dimension counts as
 * unlimited, so that its variables may differ in length. The name is borrowed. */
void model_append_begin(model_file *file, const char *dimension);
/* Makes an axis at least this long, whatever its maximum and the dataset's layout. */
MUST_CHECK int model_append_extend(model_object *dataset, unsigned axis, uint64_t length,
                                   error_report *error);
/* Whether the consolidated metadata lacks a loaded array, or shows it with another shape. */
MUST_CHECK int model_append_is_hidden(model_file *file, bool *is_hidden, error_report *error);
/* Has the close renew the consolidated metadata, if that is so or it is withdrawn. */
MUST_CHECK int model_append_consolidate(model_file *file, error_report *error);

#endif
