/* Where old-style region references (hdset_reg_ref_t) point while a program holds them.
 *
 * HDF5 makes and follows them without asking the connector. Each is the ID of a token and a
 * selection in the global heap of what get_object gives for the file. For the extent, HDF5 then
 * reads an object header at the address that the token spells.
 *
 * So for those calls get_object gives a native file in memory, whose driver makes up such a header
 * for any dataset of the store. One file serves all stores until HDF5 closes, since a reference
 * outlives the open that made it. */
#ifndef VOL_CORE_REGION_HEAP_H
#define VOL_CORE_REGION_HEAP_H

#include "vol/core/open_file.h"

/* The native file, ready to describe the datasets of `store`. NULL if it cannot be made. */
void *region_heap_for(const vol_file *store);
/* Fills an hdset_reg_ref_t. Equal regions of one dataset give equal references. */
MUST_CHECK int region_heap_add(uint64_t token, hid_t space_id, void *reference,
                               error_report *error);
/* If HDF5 has just failed to get a region because its dataset is gone, that token. Else 0. */
uint64_t region_heap_missing_token(void);
void region_heap_free(void);

#endif
