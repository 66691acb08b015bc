/* What lets a native result be resumed.
 *
 * Such a file is valid only between flushes in which HDF5 has written no metadata. So HDF5 is told
 * to keep that in memory, and the file is flushed every few megabytes. The run's record says how
 * far it had come at the last flush, and says nothing while the file may be damaged. */
#ifndef TOOLS_H5ZARR_RESULT_CHECKPOINT_H
#define TOOLS_H5ZARR_RESULT_CHECKPOINT_H

#include "destination/destination.h"
#include "values/share.h"

typedef struct native_checkpoints {
    convert_destination *destination;
    hid_t file;
    uint64_t bytes; /* written since the last */
} native_checkpoints;

/* Once the file has all its objects, or has been opened to be resumed. */
MUST_CHECK int checkpoint_start(native_checkpoints *checkpoints, error_report *error);
/* Datasets are copied in the order of their numbers. Says what is finished of this one. */
MUST_CHECK int checkpoint_begin_dataset(native_checkpoints *checkpoints, size_t number, hid_t copy,
                                        dataset_share *share, error_report *error);
MUST_CHECK int checkpoint_after_block(native_checkpoints *checkpoints, size_t number,
                                      dataset_share *share, const block_walk *walk,
                                      const dataset_block *block, error_report *error);

/* After a failure, which `status` tells and which these two then return, the file stays as it was
 * at the last checkpoint. */

/* Before the copy is closed. */
MUST_CHECK int checkpoint_end_dataset(native_checkpoints *checkpoints, size_t number, hid_t copy,
                                      int status, error_report *error);
/* A failure leaves the file open, and the process must then end without HDF5's own clean-up. If one
 * of the file's objects has failed to close, closing the file would crash. */
MUST_CHECK int checkpoint_close(native_checkpoints *checkpoints, int status, error_report *error);

#endif
