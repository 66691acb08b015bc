/* What the calls that read need of clear.c. */
#ifndef STORAGE_GATHER_API_CLEAR_H
#define STORAGE_GATHER_API_CLEAR_H

#include "storage/gather/gather.h"

/* Clears the part of the array's growth that no read has seen yet. */
MUST_CHECK int growth_reveal(gather_array *array, error_report *error);

#endif
