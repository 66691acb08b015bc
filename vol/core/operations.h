/* How the H5zarr_* functions reach the connector, which may be another copy of this library: as
 * optional operations, whose numbers lie far past those that HDF5 hands out. */
#ifndef VOL_CORE_OPERATIONS_H
#define VOL_CORE_OPERATIONS_H

#include <hdf5.h>

enum {
    OPERATION_READ_INDEXED = 470 << 16,
    OPERATION_GET_STATS
};

typedef struct read_indexed_arguments {
    hid_t memory_type;
    const hsize_t *const *index;
    const hsize_t *count;
    void *buffer;
} read_indexed_arguments;

typedef struct get_stats_arguments {
    void *stats;
    size_t size;
} get_stats_arguments;

#endif
