/* How a dataset's fill value is spelt: in the field "fill_value", and in two hints. */
#ifndef STORAGE_MODEL_FORMAT_FILL_H
#define STORAGE_MODEL_FORMAT_FILL_H

#include "storage/zarr/array.h"

/* The hint for the fill value that the dataset has when "fill_value" does not follow _FillValue. */
#define OWN_FILL "own_fill"

/* What netCDF gives unwritten elements of a variable with no _FillValue. Empty unless the type is
 * one of its numbers. The result points into `element`. */
byte_view fill_of_netcdf(const zarr_type *type, uint8_t element[sizeof(uint64_t)]);
/* Keeps in a hint the bits that the document's "fill_value" loses, which are those of a NaN. */
MUST_CHECK int fill_describe_bits(json *document, const zarr_type *type, int format, byte_view fill,
                                  error_report *error);
/* Gives the array those bits, and the empty `own` the hint OWN_FILL if that is another value. */
MUST_CHECK int fill_read_hints(const json *hints, zarr_array *array, byte_buffer *own,
                               error_report *error);
/* Whether two elements are the same "fill_value". */
MUST_CHECK int fill_compare(const zarr_array *array, byte_view a, byte_view b, bool *same,
                            error_report *error);

#endif
