/* Between handles and HDF5's IDs. */
#ifndef VOL_CORE_ID_H
#define VOL_CORE_ID_H

#include "vol/core/handle.h"

#endif
