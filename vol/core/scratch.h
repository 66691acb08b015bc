/* A scratch dataset: a native dataset of one chunk, in memory, with a given type and filters. HDF5
 * has no other way to ask a filter whether it suits a dataset, or to run a pipeline. It has IDs,
 * which a program could count, so it never outlives the callback that made it. */
#ifndef VOL_CORE_SCRATCH_H
#define VOL_CORE_SCRATCH_H

#include "common/buffer.h"

#include <hdf5.h>

typedef struct scratch_dataset {
    hid_t file;
    hid_t dataset;
    hid_t type;
} scratch_dataset;

/* The list is a chunked one. After a failure there is nothing to close. */
MUST_CHECK int scratch_dataset_open(hid_t type_id, hid_t list, scratch_dataset *scratch,
                                    error_report *error);
void scratch_dataset_close(scratch_dataset *scratch);

/* Between a chunk's elements, in the dataset's type, and what H5Dread_chunk gives for them. A bit
 * of the mask is set for each filter that was skipped. */
MUST_CHECK int scratch_dataset_encode(scratch_dataset *scratch, const void *elements,
                                      byte_buffer *encoded, uint32_t *mask, error_report *error);
MUST_CHECK int scratch_dataset_decode(scratch_dataset *scratch, byte_view encoded, uint32_t mask,
                                      void *elements, error_report *error);

#endif
