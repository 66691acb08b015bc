/* Real native objects that stand in for a store's.
 *
 * HDF5 refuses the older link, object and reference calls, which h5py and netCDF use, unless the
 * last connector of a stack is the native one. So we say that it is, and HDF5 then reads what
 * get_object returns as its own structures. Each open of a store therefore has an anchor: an empty
 * in-memory file, with one object of each kind in it. None has an ID, so no program can see or
 * count them. */
#ifndef VOL_CORE_ANCHOR_H
#define VOL_CORE_ANCHOR_H

#include "common/error.h"

#include <hdf5.h>

typedef struct vol_anchor {
    void *objects[H5I_NTYPES];
    size_t holders[H5I_NTYPES];
} vol_anchor;

/* Only inside a callback. An anchor may serve a later open, so nothing may be changed in it. */
MUST_CHECK int anchor_create(vol_anchor **anchor, error_report *error);
/* Takes NULL. While HDF5 runs, one anchor is kept for the next open. */
void anchor_free(vol_anchor *anchor);
void anchor_free_spare(void);

/* Each store handle holds the object of its kind, which is made on first need. */
MUST_CHECK int anchor_hold(vol_anchor *anchor, H5I_type_t type, error_report *error);
void anchor_drop(vol_anchor *anchor, H5I_type_t type);
/* Closes the objects that no handle holds, but not the file. */
void anchor_close_unheld(vol_anchor *anchor);

static inline void *anchor_file(const vol_anchor *anchor)
{
    return anchor->objects[H5I_FILE];
}

#endif
