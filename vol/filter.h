/* HDF5 filters for the compressors that stores have and HDF5 lacks. Tools drop a dataset whose
 * creation list names a filter that is not registered. */
#ifndef VOL_FILTER_H
#define VOL_FILTER_H

#include "common/error.h"

enum {
    FILTER_BLOSC = 32001,
    FILTER_ZSTD = 32015
};

/* Registers each that HDF5 has not got and cannot load. Cheap after the first call. Call it when a
 * store is opened or created. */
MUST_CHECK int filters_register(error_report *error);
/* Takes back what filters_register gave. Call it when the connector terminates. */
void filters_unregister(void);

#endif
