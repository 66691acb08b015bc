/* Reads and writes of datasets in stores. Handles are borrowed. */
#ifndef VOL_DATASET_TRANSFER_H
#define VOL_DATASET_TRANSFER_H

#include "vol/core/handle.h"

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
/* Gives what reading the selection would allocate for variable-length data. */
MUST_CHECK int transfer_measure(const vol_handle *dataset, hid_t memory_type, hid_t file_space,
                                uint64_t *size, error_report *error);

#endif
