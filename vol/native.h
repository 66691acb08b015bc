/* HDF5's native connector, which serves ordinary files and anchors.
 *
 * Its callbacks are called directly. The H5VL* wrappers would print each error a second time, and
 * would need a copy of the file access list that names the native connector. */
#ifndef VOL_NATIVE_H
#define VOL_NATIVE_H

#include "common/error.h"

#include <hdf5.h>

/* Set by native_load, which runs before any file is looked at. */
extern const H5VL_class_t *native_vol;
MUST_CHECK int native_load(error_report *error);

herr_t native_close(void *object, H5I_type_t type, hid_t transfer_list, void **request);

/* An empty file in memory, with no chunk cache. `owner` is an address that no other such file has.
 * Negative on failure, with the cause on HDF5's stack. */
hid_t native_create_in_memory(const void *owner);

/* The type to create a native dataset or attribute with. HDF5 would take the anchor of a store's
 * committed type for the type itself, so that one is copied. Negative on failure. */
hid_t native_type_begin(hid_t type_id);
/* Closes the copy, if there is one, and keeps the error stack. */
void native_type_end(hid_t given, hid_t used);

#endif
