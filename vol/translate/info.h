/* What HDF5's queries say of a store's objects, links and names. */
#ifndef VOL_TRANSLATE_INFO_H
#define VOL_TRANSLATE_INFO_H

#include "vol/core/handle.h"

/* Gives a name or comment as HDF5 does: cut to fit `size` with its NUL, and its whole length.
 * Each pointer may be NULL, and a NULL text is empty. */
void text_to_hdf5(const char *text, char *buffer, size_t size, size_t *length);

H5O_type_t object_type_to_hdf5(const model_object *object);
/* Fills the H5O_INFO_* `fields`, and leaves the rest as HDF5 does. */
MUST_CHECK int object_info_to_hdf5(const vol_file *file, model_object *object, unsigned fields,
                                   H5O_info2_t *info, error_report *error);
/* For a hard link it also gives a reference to the object, unless `object` is NULL. */
MUST_CHECK int link_info_to_hdf5(model_object *group, const model_link *link, H5L_info2_t *info,
                                 model_object **object, error_report *error);

#endif
