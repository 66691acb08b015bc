/* Chunks in the form that HDF5's filter pipeline gives them.
 *
 * That is seldom the stored form: the codecs, the chunk shape and a compound's padding may all
 * differ. So a chunk passes through its elements, and the dataset's filters run on the way. */
#ifndef VOL_DATASET_DIRECT_H
#define VOL_DATASET_DIRECT_H

#include "vol/core/scratch.h"
#include "vol/dataset/chunks.h"

/* For the chunks of one dataset, during one call. */
typedef struct direct_chunks {
    const vol_handle *dataset;
    chunk_grid grid;
    size_t chunk_size;
    hid_t type;
    hid_t creation_list;
    scratch_dataset scratch;
    byte_buffer elements;
    byte_buffer encoded;
} direct_chunks;

/* Fails for a dataset that is not chunked. After a failure there is nothing to close. */
MUST_CHECK int direct_open(const vol_handle *dataset, direct_chunks *direct, error_report *error);
void direct_close(direct_chunks *direct);

/* Each takes the offset of a chunk's first element. A bit of a mask is set for each filter that was
 * skipped. Reading and writing refuse variable-length data and references. */

/* The bytes stay valid until the next call. */
MUST_CHECK int direct_read(direct_chunks *direct, const hsize_t *offset, byte_view *encoded,
                           uint32_t *mask, error_report *error);
MUST_CHECK int direct_write(direct_chunks *direct, const hsize_t *offset, byte_view encoded,
                            uint32_t mask, error_report *error);
/* What direct_read would give. It costs as much, unless there are no filters. */
MUST_CHECK int direct_measure(direct_chunks *direct, const hsize_t *offset, hsize_t *size,
                              uint32_t *mask, error_report *error);

#endif
