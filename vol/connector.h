/* The connector's class, and the families of callbacks that make it up. */
#ifndef VOL_CONNECTOR_H
#define VOL_CONNECTOR_H

#include <hdf5.h>

const H5VL_class_t *connector_class(void);

/* The connector's info is its option string, from malloc. */
extern const H5VL_info_class_t info_callbacks;
extern const H5VL_attr_class_t attribute_callbacks;
extern const H5VL_dataset_class_t dataset_callbacks;
extern const H5VL_datatype_class_t committed_type_callbacks;
extern const H5VL_file_class_t file_callbacks;
extern const H5VL_group_class_t group_callbacks;
extern const H5VL_link_class_t link_callbacks;
extern const H5VL_object_class_t object_callbacks;
extern const H5VL_blob_class_t blob_callbacks;
extern const H5VL_token_class_t token_callbacks;

/* How the public functions reach the connector, which may be another copy of this library. The
 * numbers lie far past those that HDF5 hands out. */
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
