/* The dataset callbacks. Handles are borrowed. */
#ifndef VOL_DATASET_DATASET_H
#define VOL_DATASET_DATASET_H

#include "vol/dataset/transfer.h"

extern const H5VL_dataset_class_t dataset_callbacks;

/* For a copy of a dataset of either kind. A dataset that is created with the list gets the
 * original's stored type, where no datatype ID can describe that. The original must be open then.
 */
herr_t dataset_keep_stored_type(hid_t creation_list, hid_t original);
/* Makes a store's dataset that is created with this list get exactly these chunks and shards. */
herr_t dataset_ask_for_shapes(hid_t creation_list, const stored_shapes *shapes);
/* Whether a creation list is that of a virtual or external dataset. */
bool dataset_list_has_sources(hid_t creation_list);
/* In a source of h5zarr convert, opens all that a virtual or external dataset leads to, and adds
 * each file's location to the keys of `files`. Does nothing for another dataset. */
MUST_CHECK int dataset_list_files(hid_t dataset, json *files, error_report *error);

/* The read and write callbacks. A failure is on HDF5's stack. */
herr_t dataset_transfer(const transfer_batch *all);
/* The H5VL_NATIVE_DATASET_* operations, and H5zarr_read_indexed. `op_result` is set to what a chunk
 * iteration's operator last returned. */
MUST_CHECK int dataset_optional(const vol_handle *dataset, H5VL_optional_args_t *operation,
                                herr_t *op_result, error_report *error);
/* The H5VL_OPT_QUERY_* flags of a native operation; 0 when it is not supported. */
uint64_t dataset_optional_flags(int operation);

#endif
