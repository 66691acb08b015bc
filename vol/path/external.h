/* Finding the file of a store's external link, in the places where HDF5 looks. */
#ifndef VOL_LINK_EXTERNAL_H
#define VOL_LINK_EXTERNAL_H

#include "vol/core/handle.h"

/* Gives an ID of this connector, of either kind, which the caller closes. `path` points into
 * `value`, the link's packed value. */
MUST_CHECK int external_open(const vol_handle *group, byte_view value, hid_t access_list,
                             hid_t *file, const char **path, error_report *error);

#endif
