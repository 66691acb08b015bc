/* A file in TMPDIR, or else /var/tmp, that holds one slab uncompressed. It has no name, so even a
 * kill leaves nothing. */
#ifndef TOOLS_H5ZARR_CONVERT_SCRATCH_H
#define TOOLS_H5ZARR_CONVERT_SCRATCH_H

#include "convert/plan.h"

/* How many bytes a slab may take. */
uint64_t scratch_room(void);
/* Gives the file's one dataset. Closing that removes the file. */
MUST_CHECK int scratch_create(const walk_plan *plan, unsigned rank, hid_t type, hid_t *dataset,
                              error_report *error);
/* Says that an error was the scratch file's, and gives -1. */
int scratch_explain(error_report *error);

#endif
