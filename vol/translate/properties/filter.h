/* Filter pipelines, and HDF5 filters for the compressors that stores have and HDF5 lacks. Tools
 * drop a dataset whose creation list names a filter that is not registered. */
#ifndef VOL_TRANSLATE_PROPERTIES_FILTER_H
#define VOL_TRANSLATE_PROPERTIES_FILTER_H

#include "storage/model/model.h"
#include "storage/zarr/array.h"

#include <hdf5.h>

enum {
    FILTER_BLOSC = 32001,
    FILTER_ZSTD = 32015,
    FILTER_SIZE_CHECK = 65470 /* in the range for private use; never in a file */
};

/* Registers each that HDF5 has not got and cannot load. Call it when a store is opened or created.
 * They stay until HDF5 closes, which is also when it unloads the plugin. */
MUST_CHECK int filters_register(error_report *error);

/* Replaces the properties' filters with the list's. */
MUST_CHECK int filters_from_hdf5(hid_t list, model_properties *properties, error_report *error);
/* Appends the properties' filters to the list's. */
MUST_CHECK int filters_to_hdf5(const model_properties *properties, hid_t list, error_report *error);
/* HDF5 reads past the end of a chunk that decodes to too few bytes. This makes it fail instead, by
 * a new first filter, which takes the lowest bit of a mask. The list's own filters wait in `own`,
 * which the caller clears, until a dataset is created from it. Their parameters then stay as they
 * are. */
MUST_CHECK int filters_prepend_size_check(hid_t list, unsigned chunk_size, model_properties *own,
                                          error_report *error);
/* That filter's set_local. */
herr_t filters_add_later_ones(hid_t list, hid_t type, hid_t space);
/* Appends the filters that come nearest to an array's codecs. */
MUST_CHECK int filters_like_codecs(const zarr_compression *codecs, size_t element_size,
                                   uint64_t chunk_size, hid_t list, error_report *error);

#endif
