/* The selection of a region reference. */
#ifndef VOL_TRANSLATE_REFERENCE_REGION_H
#define VOL_TRANSLATE_REFERENCE_REGION_H

#include "storage/model/value/value.h"

#include <hdf5.h>

MUST_CHECK int region_from_space(hid_t space_id, value_reference *reference, error_report *error);
/* Replaces the selection of a space of the reference's rank. */
MUST_CHECK int region_select(const value_reference *reference, hid_t space_id, error_report *error);

#endif
