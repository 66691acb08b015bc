/* A store's attributes, as HDF5 makes, describes and iterates over them.
 *
 * The caller has followed every path, so these see only store handles, which they borrow. `owner`
 * is a file, group, dataset or committed type. */
#ifndef VOL_ATTRIBUTE_ATTRIBUTE_H
#define VOL_ATTRIBUTE_ATTRIBUTE_H

#include "vol/core/handle.h"
#include "vol/core/native.h"

extern const H5VL_attr_class_t attribute_callbacks;

MUST_CHECK int attribute_create(const vol_handle *owner, const create_request *request,
                                vol_handle **attribute, error_report *error);
/* By the location's index if it has one, and else by `name`. */
MUST_CHECK int attribute_open(const vol_handle *owner, const H5VL_loc_params_t *location,
                              const char *name, vol_handle **attribute, error_report *error);
MUST_CHECK int attribute_read(const vol_handle *attribute, hid_t memory_type, void *buffer,
                              hid_t transfer_list, error_report *error);
MUST_CHECK int attribute_write(const vol_handle *attribute, hid_t memory_type, const void *buffer,
                               hid_t transfer_list, error_report *error);
/* Always about `attribute` itself, whatever location the arguments have. */
MUST_CHECK int attribute_get(const vol_handle *attribute, H5VL_attr_get_args_t *arguments,
                             error_report *error);
/* `op_result` starts at 0, and is set to what an iteration's operator last returned. A negative one
 * is no failure of this function. */
MUST_CHECK int attribute_specific(const vol_handle *owner, H5VL_attr_specific_args_t *arguments,
                                  herr_t *op_result, error_report *error);

#endif
