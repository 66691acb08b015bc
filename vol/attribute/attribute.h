/* A store's attributes, as HDF5 makes, describes and walks them.
 *
 * The caller has followed every path, so these see only store handles, which they borrow. `owner`
 * is a file, group, dataset or committed type. Each that gives an attribute gives a reference. */
#ifndef VOL_ATTRIBUTE_ATTRIBUTE_H
#define VOL_ATTRIBUTE_ATTRIBUTE_H

#include "vol/core/handle.h"

/* The file is writable. */
MUST_CHECK int attribute_create(const vol_handle *owner, const char *name, hid_t type_id,
                                hid_t space_id, hid_t creation_list, model_attribute **attribute,
                                error_report *error);
MUST_CHECK int attribute_open(const vol_handle *owner, const char *name,
                              model_attribute **attribute, error_report *error);
MUST_CHECK int attribute_open_at(const vol_handle *owner, H5_index_t index, H5_iter_order_t order,
                                 hsize_t position, model_attribute **attribute,
                                 error_report *error);
MUST_CHECK int attribute_read(const vol_handle *attribute, hid_t memory_type, void *buffer,
                              hid_t transfer_list, error_report *error);
/* The file is writable. */
MUST_CHECK int attribute_write(const vol_handle *attribute, hid_t memory_type, const void *buffer,
                               hid_t transfer_list, error_report *error);
/* Always about `attribute` itself: one named by a location has been opened for the call. */
MUST_CHECK int attribute_get(const vol_handle *attribute, H5VL_attr_get_args_t *arguments,
                             error_report *error);
/* The file is writable for a delete or a rename. `verdict` starts at 0, and is set to what an
 * iteration's operator last returned; a negative one is no failure of this function. H5Aiterate1
 * comes here too. */
MUST_CHECK int attribute_specific(const vol_handle *owner, H5VL_attr_specific_args_t *arguments,
                                  herr_t *verdict, error_report *error);

#endif
