/* The files and stores that are converted, each as an HDF5 file, whatever it is and wherever.
 *
 * HDF5's own calls give a source's structure and attributes. Its datasets' elements must be read
 * with source_read, and never with H5Dread or block_read: a classic netCDF file is shown as an
 * HDF5 file that has none.
 *
 * Once a file has been opened, any later open or read that finds it changed fails. */
#ifndef TOOLS_H5ZARR_SOURCE_SOURCE_H
#define TOOLS_H5ZARR_SOURCE_SOURCE_H

#include "storage/kv/kv.h"
#include "vol/copy/walk.h"

enum {
    /* While any source is open, so many that were opened last stay open too. Opening one of those
     * again costs nothing. */
    SOURCES_KEPT_OPEN = 16
};

/* As H5Fopen to read, with an access list that has the connector's options. */
MUST_CHECK int source_file_open(const char *name, hid_t access_list, hid_t *file,
                                error_report *error);
/* Takes an ID that is not positive too. */
void source_file_close(hid_t file);
/* The size and version that a source had when it was first opened. False for most stores. */
bool source_file_version(const char *name, uint64_t *size, kv_version *version);
/* For a file, or an object in it. Classic netCDF is no store. */
bool source_is_store(hid_t object);

/* As block_read and block_coverage_of. The dataset need not be a source's. */
MUST_CHECK int source_read(const placed_dataset *from, const dataset_block *part,
                           const block_buffer *into, error_report *error);
MUST_CHECK int source_coverage(hid_t dataset, block_coverage *coverage, error_report *error);

/* Reads bytes of a source that is open, and is one file, such as those of its user block. */
MUST_CHECK int source_read_bytes(const char *name, hid_t access_list, uint64_t offset, void *bytes,
                                 size_t size, error_report *error);

/* As error_from_hdf5, with "cannot VERB NAME", unless the connector's message says that itself. */
int convert_cannot(const char *verb, const char *name, error_report *error);

#endif
