/* The files and stores that are converted, each as an HDF5 file, whatever it is and wherever.
 *
 * HDF5's own calls give a source's structure and attributes. Its datasets' elements must be read
 * with source_read, and never with H5Dread or block_read: a classic netCDF file is shown as an
 * HDF5 file that has none. */
#ifndef TOOLS_H5ZARR_SOURCE_SOURCE_H
#define TOOLS_H5ZARR_SOURCE_SOURCE_H

#include "vol/copy/walk.h"

/* As H5Fopen to read, with an access list that has the connector's options. Close the file with
 * id_close. The few sources that were opened last stay open even then, so opening one of those
 * again costs nothing. */
MUST_CHECK int source_file_open(const char *name, hid_t access_list, hid_t *file,
                                error_report *error);

/* As block_read and block_coverage_of. The dataset need not be a source's. */
MUST_CHECK int source_read(const placed_dataset *from, const dataset_block *part,
                           const block_buffer *into, error_report *error);
MUST_CHECK int source_coverage(hid_t dataset, block_coverage *coverage, error_report *error);

#endif
