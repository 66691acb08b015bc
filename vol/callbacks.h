/* The store side of the attribute, dataset and copy callbacks.
 *
 * The dispatcher has followed every path and handed native objects to the native connector, so
 * these see store handles alone, copy_object aside. It also makes and closes the handles, pushes
 * the report of a failure, and has checked that the file is writable where a comment says so.
 * Handles that they are given are borrowed. */
#ifndef VOL_CALLBACKS_H
#define VOL_CALLBACKS_H

#include "vol/handle.h"

/* `owner` is the file, group, dataset or committed type that the call's location leads to, so the
 * path in a location's parameters is spent. Each that gives an attribute gives a reference. */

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

/* The file is writable. `parent` is a handle in the dataset's file, and `place` is NULL for an
 * anonymous dataset. Gives a reference. */
MUST_CHECK int dataset_create(const vol_handle *parent, const model_place *place, hid_t type_id,
                              hid_t space_id, hid_t creation_list, model_object **dataset,
                              error_report *error);
/* Runs on each new handle that a program creates or opens, with H5P_DEFAULT where it gave no
 * list. It may keep a copy in the handle's `access_list`. */
MUST_CHECK int dataset_opened(vol_handle *dataset, hid_t access_list, error_report *error);
MUST_CHECK int dataset_get(const vol_handle *dataset, H5VL_dataset_get_args_t *arguments,
                           error_report *error);
/* The file is writable for a change of extent. */
MUST_CHECK int dataset_specific(const vol_handle *dataset, H5VL_dataset_specific_args_t *arguments,
                                error_report *error);
/* The H5VL_NATIVE_DATASET_* operations. `verdict` is as for attribute_specific. */
MUST_CHECK int dataset_optional(const vol_handle *dataset, H5VL_optional_args_t *arguments,
                                hid_t transfer_list, herr_t *verdict, error_report *error);
/* The H5VL_OPT_QUERY_* flags of one of those; 0 when it is not supported. */
uint64_t dataset_optional_flags(int operation);

/* The datasets of one H5Dread_multi or H5Dwrite_multi that lie in stores. */
typedef struct transfer_batch {
    size_t count;
    vol_handle *const *datasets;
    const hid_t *memory_types;
    const hid_t *memory_spaces;
    const hid_t *file_spaces;
    hid_t transfer_list;
} transfer_batch;

MUST_CHECK int transfer_read(const transfer_batch *batch, void *const buffers[],
                             error_report *error);
/* The files are writable. */
MUST_CHECK int transfer_write(const transfer_batch *batch, const void *const buffers[],
                              error_report *error);
/* H5zarr_read_indexed, whose arguments have not been checked. */
MUST_CHECK int transfer_read_indexed(const vol_handle *dataset, hid_t memory_type,
                                     const hsize_t *const index[], const hsize_t count[],
                                     void *buffer, error_report *error);

/* H5Ocopy, where either handle is a store's. The names are paths, yet to be followed: by path.h, or
 * by HDF5's API on IDs from handle_open_id. */
MUST_CHECK int copy_object(const vol_handle *source, const char *source_name,
                           const vol_handle *destination, const char *destination_name,
                           hid_t copy_list, hid_t link_list, error_report *error);

#endif
