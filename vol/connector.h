/* The connector's class, which HDF5 gets from the plugin and H5Pset_fapl_zarr registers. */
#ifndef VOL_CONNECTOR_H
#define VOL_CONNECTOR_H

#include <hdf5.h>

const H5VL_class_t *connector_class(void);

#endif
