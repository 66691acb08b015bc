/* The size of a variable-length element shows only when one is written. */
#ifndef VOL_DATASET_SAMPLE_H
#define VOL_DATASET_SAMPLE_H

#include "vol/translate/conversion/conversion.h"

/* Fits a new dataset's chunks to a sample of the elements. The transfer has its selections and its
 * buffer. `is_alone` says that no other transfer of the call has borrowed the chunks. */
MUST_CHECK int sample_write(const vol_handle *dataset, const conversion_request *request,
                            const gather_transfer *transfer, bool is_alone, error_report *error);

#endif
