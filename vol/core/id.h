/* Between handles and HDF5's IDs. HDF5's API takes and gives only the native object behind an ID,
 * so handles cross it by way of the wrap callbacks. */
#ifndef VOL_CORE_ID_H
#define VOL_CORE_ID_H

#include "vol/core/handle.h"
#include "vol/core/native.h"

extern const H5VL_wrap_class_t wrap_callbacks;

/* Borrowed. NULL for an ID that is not this connector's, such as a transient datatype. */
vol_handle *handle_of_id(hid_t id);
/* The same, but NULL for a native handle too. */
const vol_handle *store_handle_of_id(hid_t id);
/* Gives the handle an ID, which then owns it. A failure frees it. Only inside a callback. */
MUST_CHECK int handle_register(vol_handle *handle, hid_t *id, error_report *error);
/* A new ID for what handle_duplicate gives. The caller closes it with H5Oclose. */
MUST_CHECK int handle_open_id(const vol_handle *handle, hid_t *id, error_report *error);

/* native_create, for a request whose type ID may be that of a store's committed type. Gives NULL
 * with an error pushed. */
vol_handle *handle_create_native(void *parent, const H5VL_loc_params_t *location,
                                 create_request request);

#endif
