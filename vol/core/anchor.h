/* Real native objects that stand in for a store's.
 *
 * HDF5 refuses the older link, object and reference calls, which h5py and netCDF use, unless the
 * last connector of a stack is the native one. So we say that it is, and HDF5 then reads what
 * get_object returns as its own structures. Each open of a store therefore has an empty in-memory
 * file, with one object of each kind in it. None has an ID, so no program can see or count them. */
#ifndef VOL_ANCHOR_H
#define VOL_ANCHOR_H

#include "vol/core/handle.h"

typedef struct vol_anchor vol_anchor;

/* Only inside a callback. An anchor may serve a later open, so nothing may be changed in it. */
MUST_CHECK int anchor_create(vol_file *file, vol_anchor **anchor, error_report *error);
void anchor_free(vol_anchor *anchor);

/* Each store handle holds the object of its kind, which is made on first need. */
MUST_CHECK int anchor_hold(vol_anchor *anchor, H5I_type_t type, error_report *error);
void anchor_drop(vol_anchor *anchor, H5I_type_t type);

void *anchor_file(const vol_anchor *anchor);
/* NULL for a native file that is no anchor. */
vol_file *anchor_owner(const void *native_file);
/* What the native connector is to be given for a handle of either kind. */
void *anchor_native_object(const vol_handle *handle);

/* HDF5 has begun to shut down, so no call of the program's is there to take an error. */
bool anchor_library_is_closing(void);

/* Until it is called with NULL, HDF5 gets this object back as it is when it asks to wrap it. */
void anchor_leave_unwrapped(const void *object);

extern const H5VL_wrap_class_t anchor_wrap_callbacks;
herr_t anchor_get_connector(void *object, H5VL_get_conn_lvl_t level, const H5VL_class_t **class);

#endif
