/* Data transforms (H5Pset_data_transform), which work on elements of the memory type. */
#ifndef VOL_TRANSLATE_CONVERSION_TRANSFORM_H
#define VOL_TRANSLATE_CONVERSION_TRANSFORM_H

#include "common/error.h"

#include <hdf5.h>

/* Gives the list's expression, from malloc, or NULL when it has none. */
MUST_CHECK int transform_find(hid_t transfer_list, char **expression, error_report *error);
/* The two buffers may be the same. */
MUST_CHECK int transform_apply(const char *expression, hid_t type_id, const void *source,
                               void *destination, size_t count, error_report *error);

#endif
