/* Between a program's elements and stored ones, with native HDF5's results.
 *
 * Compound members match by name, and those that one side lacks are left alone. An opaque memory
 * type with no tag, of the stored element's size, takes the stored bytes. Variable-length data is
 * allocated as the transfer list says, and belongs to the program. */
#ifndef VOL_TRANSLATE_CONVERSION_CONVERSION_H
#define VOL_TRANSLATE_CONVERSION_CONVERSION_H

#include "storage/gather/element_map.h"
#include "storage/model/value/value.h"
#include "vol/core/handle.h"

typedef struct vol_conversion vol_conversion;

typedef struct conversion_request {
    vol_file *file; /* where references lead */
    const model_type *stored;
    hid_t memory_type;
    hid_t transfer_list; /* or H5P_DEFAULT */
} conversion_request;

/* For one transfer, and cheap enough to make for each. Fails when HDF5 has no conversion. The
 * request's members must outlive it. The conversion is NULL where the map only copies. */
MUST_CHECK int conversion_open(const conversion_request *request, bool writing,
                               vol_conversion **conversion, element_map *map, error_report *error);
/* Takes NULL. */
void conversion_close(vol_conversion *conversion);

/* Whole buffers of `count` dense elements, for attributes and fill values. Stored elements are
 * packed bytes or, for a variable type, an array of byte_view. */
MUST_CHECK int conversion_read(const conversion_request *request, const void *stored, size_t count,
                               void *memory, error_report *error);
/* Fills an empty list. Members that the memory type lacks come from `current`, or with NULL, are
 * zero. With a count of 1, the list's `bytes` are the element, whatever the type. */
MUST_CHECK int conversion_write(const conversion_request *request, const void *memory, size_t count,
                                const void *current, value_list *stored, error_report *error);

/* For H5Dvlen_get_buf_size. Reading through this map adds to *size what a real read would allocate,
 * and writes nothing that matters: its memory elements are one byte each. */
MUST_CHECK int conversion_open_measuring(const conversion_request *request, uint64_t *size,
                                         vol_conversion **conversion, element_map *map,
                                         error_report *error);

#endif
