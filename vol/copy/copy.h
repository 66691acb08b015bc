/* H5Ocopy, where either file is a store. */
#ifndef VOL_COPY_COPY_H
#define VOL_COPY_COPY_H

#include "vol/core/handle.h"

/* The names are paths from the handles, which may be of either kind. A failure removes the copies.
 */
MUST_CHECK int copy_object(const vol_handle *source, const char *source_name,
                           const vol_handle *destination, const char *destination_name,
                           hid_t copy_list, hid_t link_list, error_report *error);

#endif
