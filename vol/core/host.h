/* The program that loaded the plugin, and its HDF5 library. */
#ifndef VOL_CORE_HOST_H
#define VOL_CORE_HOST_H

#include "common/error.h"

#include <hdf5.h>
#include <stdbool.h>

/* A build of HDF5 may lack these drivers. */
bool host_is_s3_driver(hid_t driver);
bool host_is_direct_driver(hid_t driver);
/* Whether HDF5 has failed to open a file natively, and is asking every plugin on its path. Call it
 * before any HDF5 function. */
bool host_is_probing(void);
/* One line on stderr, for what a user would otherwise never see. A line that repeats the last is
 * left out. */
void host_print(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
