/* HDF5 datatype IDs as the model's types, and back. No ID is kept, so none shows in a count. */
#ifndef VOL_TRANSLATE_TYPE_TYPE_H
#define VOL_TRANSLATE_TYPE_TYPE_H

#include "vol/core/handle.h"

/* Gives a type for type_release, or NULL. */
MUST_CHECK model_type *type_from_hdf5(hid_t type_id, error_report *error);
/* The same, past the cache of recent types. */
MUST_CHECK model_type *type_inspect(hid_t type_id, error_report *error);
/* A quick test that `type_id` is `type`. It knows only native numbers already translated. */
bool type_is_native_number(hid_t type_id, const model_type *type);
/* A new transient ID, which the caller closes. Negative on failure. */
MUST_CHECK hid_t type_to_hdf5(const model_type *type, error_report *error);

/* The bytes of an element in a native file, which keeps variable-length parts in a heap. */
uint64_t type_size_in_file(const model_type *type);

/* The type of a new dataset or attribute in the store of `parent`, for type_use_release. It refuses
 * what HDF5 does, such as an empty compound. A type committed in another file is transient here. */
MUST_CHECK int type_use_from_hdf5(const vol_handle *parent, hid_t type_id, model_type_use *use,
                                  error_report *error);
/* What H5Dget_type and H5Aget_type give: `committed`, whose reference this takes over, or where
 * that is NULL a transient type. */
MUST_CHECK int type_use_to_hdf5(const vol_handle *user, const model_type *type,
                                model_object *committed, hid_t *type_id, error_report *error);
void type_use_release(model_type_use *use);

#endif
