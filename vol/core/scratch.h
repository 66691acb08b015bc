/* A native dataset of one chunk, in memory, with the type and filters of one of ours. HDF5 has no
 * other way to ask a filter whether it suits a dataset, or to run a pipeline. A twin has IDs, so it
 * never outlives the call that made it. */
#ifndef VOL_DATASET_TWIN_H
#define VOL_DATASET_TWIN_H

#include "common/buffer.h"

#include <hdf5.h>

typedef struct dataset_twin {
    hid_t file;
    hid_t dataset;
    hid_t type;
} dataset_twin;

/* The list is a chunked one. After a failure there is nothing to close. */
MUST_CHECK int twin_open(hid_t type_id, hid_t list, dataset_twin *twin, error_report *error);
void twin_close(dataset_twin *twin);

/* Between a chunk's elements, in the twin's type, and what H5Dread_chunk gives for them. A bit of
 * the mask is set for each filter that was skipped. */
MUST_CHECK int twin_encode(dataset_twin *twin, const void *elements, byte_buffer *encoded,
                           uint32_t *mask, error_report *error);
MUST_CHECK int twin_decode(dataset_twin *twin, byte_view encoded, uint32_t mask, void *elements,
                           error_report *error);

#endif
