/* An HDF5 file driver that reads from bytes.h, for a native file behind a URL. */
#ifndef TOOLS_H5ZARR_SOURCE_DRIVER_H
#define TOOLS_H5ZARR_SOURCE_DRIVER_H

#include "source/bytes.h"

#include <hdf5.h>

/* For a file that the connector and HDF5 must not look for on disk. */
#define NAME_OF_NO_FILE "/dev/null/source"

/* As H5Fopen to read. The bytes are borrowed until the file and all its objects are closed. */
hid_t driver_open_file(file_bytes *bytes, hid_t access_list);

#endif
