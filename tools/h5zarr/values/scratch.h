/* A file in TMPDIR, or else /var/tmp, that holds one slab uncompressed. It has no name, so even a
 * kill leaves nothing. */
#ifndef TOOLS_H5ZARR_VALUES_SCRATCH_H
#define TOOLS_H5ZARR_VALUES_SCRATCH_H

#include "vol/copy/block.h"

/* How many bytes a slab may take. */
uint64_t scratch_file_room(void);
/* Gives the file's one dataset, which scratch_file_close takes. */
MUST_CHECK int scratch_file_create(unsigned rank, const hsize_t *extent, const hsize_t *chunk,
                                   hid_t type, hid_t *dataset, error_report *error);
/* Says that an error was the scratch file's, and gives -1. */
int scratch_file_explain(error_report *error);
void scratch_file_close(hid_t dataset);

/* Makes all later writes to a native file succeed and change nothing, if it can. HDF5 cannot close
 * anything without writing to it, and does not survive a close that fails, as on a full disk. */
bool native_discard_writes(hid_t file);

#endif
