/* Reads and writes of datasets in stores. Handles are borrowed. */
#ifndef VOL_DATASET_TRANSFER_H
#define VOL_DATASET_TRANSFER_H

#include "vol/core/handle.h"
#include "vol/core/operations.h"

/* The arguments of H5Dread_multi or H5Dwrite_multi. Each array has `count` items. */
typedef struct transfer_batch {
    size_t count;
    void *const *datasets; /* handles */
    hid_t *memory_types;
    hid_t *memory_spaces;
    hid_t *file_spaces;
    hid_t transfer_list;
    void **buffers;
    bool writing;
} transfer_batch;

/* For one or more datasets, all in stores. */
MUST_CHECK int transfer_run(const transfer_batch *batch, error_report *error);
/* Whether the transfer list turns checksums off, or has a filter callback. */
bool transfer_may_salvage(hid_t list);
/* Reads past damage, as far as such a list allows. */
MUST_CHECK int transfer_salvage(const vol_handle *dataset, hid_t list, gather_transfer *transfer,
                                error_report *error);
/* H5zarr_read_indexed, whose arguments have not been checked. */
MUST_CHECK int transfer_read_indexed(const vol_handle *dataset,
                                     const read_indexed_arguments *arguments, error_report *error);
/* Gives what reading the selection would allocate for variable-length data. */
MUST_CHECK int transfer_measure(const vol_handle *dataset,
                                const H5VL_native_dataset_get_vlen_buf_size_t *query,
                                error_report *error);
/* Puts "cannot read PATH" or "cannot write PATH" before an error. Gives -1. */
int transfer_name_in_error(const vol_handle *dataset, bool writing, error_report *error);

#endif
