/* Chunks in the form that HDF5's filter pipeline gives them.
 *
 * Where the store has the same chunks, elements and compressor, the compressed bytes go to and from
 * it as they are (codecs/filters.h). Otherwise a chunk passes through its elements, and the
 * dataset's filters run on the way: as our own codecs if we have them, or else in HDF5. */
#ifndef VOL_DATASET_DIRECT_H
#define VOL_DATASET_DIRECT_H

#include "codecs/filters.h"
#include "vol/core/scratch.h"
#include "vol/dataset/chunks.h"

/* For the chunks of one dataset, during one call. */
typedef struct direct_chunks {
    const vol_handle *dataset;
    chunk_grid grid;
    size_t chunk_size;
    hid_t type;
    bool is_known; /* the filters are those of `pipeline` */
    filter_pipeline pipeline;
    hid_t creation_list;
    scratch_dataset scratch;
    byte_buffer elements;
} direct_chunks;

/* Fails for a dataset that is not chunked. After a failure there is nothing to close. */
MUST_CHECK int direct_open(const vol_handle *dataset, direct_chunks *direct, error_report *error);
void direct_close(direct_chunks *direct);

/* Each takes the offset of a chunk's first element. A bit of a mask is set for each filter that was
 * skipped. Reading and writing refuse variable-length data and references. */

/* The bytes stay valid until the file's next such read. KV_ABSENT for a chunk that does not exist.
 */
MUST_CHECK kv_status direct_read(direct_chunks *direct, const hsize_t *offset, byte_view *encoded,
                                 uint32_t *mask, error_report *error);
MUST_CHECK int direct_write(direct_chunks *direct, const hsize_t *offset, byte_view encoded,
                            uint32_t mask, error_report *error);
/* What direct_read would give. It costs as much, unless there are no filters and `exists` says that
 * the chunk is known to exist. */
MUST_CHECK kv_status direct_measure(direct_chunks *direct, const hsize_t *offset, bool exists,
                                    hsize_t *size, uint32_t *mask, error_report *error);

#endif
