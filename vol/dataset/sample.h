/* The size of a variable-length element shows only when one is written. */
#ifndef VOL_DATASET_SAMPLE_H
#define VOL_DATASET_SAMPLE_H

#include "vol/translate/conversion/conversion.h"

/* If this is the first write of such a dataset, fits its chunks to a sample of the elements. The
 * transfer has its selections and its buffer. */
MUST_CHECK int sample_first_write(const vol_handle *dataset, const conversion_request *request,
                                  const gather_transfer *transfer, error_report *error);

#endif
