/* What groups, datasets and committed types do alike. The create and open callbacks serve a file
 * of either kind, and give NULL with an error pushed. */
#ifndef VOL_PATH_OBJECT_H
#define VOL_PATH_OBJECT_H

#include "vol/core/handle.h"
#include "vol/core/native.h"

/* Gives a reference. `parent` is in a writable store. `place` is NULL for an anonymous object. */
typedef int (*store_creator)(const vol_handle *parent, const model_place *place,
                             const create_request *request, model_object **object,
                             error_report *error);

vol_handle *path_create_object(const vol_handle *start, const create_request *request,
                               store_creator create);
vol_handle *path_open_object(const vol_handle *start, const H5VL_loc_params_t *location,
                             H5I_type_t kind, const char *path, hid_t access_list);

/* H5Oflush and its kin, in a store. It then calls the function of H5Pset_object_flush_cb. */
MUST_CHECK int object_flush(const vol_handle *handle, hid_t id, error_report *error);

#endif
