/* HDF5 datatypes as plain C, and the form in which their elements are stored.
 *
 * A type is immutable once sealed, and shared by reference count. Its stored form is packed. A
 * type that holds a variable-length string, a sequence or a reference is "variable": its stored
 * element is a byte string, in the encoding of value.h. */
#ifndef STORAGE_MODEL_TYPE_H
#define STORAGE_MODEL_TYPE_H

#include "storage/zarr/data_type.h"

typedef struct model_type model_type;

model_type *type_retain(model_type *type);
void type_release(model_type *type);
bool type_equal(const model_type *a, const model_type *b);
bool type_is_variable(const model_type *type);
bool type_has_references(const model_type *type);
/* The bytes of one stored element; 0 when variable. */
size_t type_stored_size(const model_type *type);

/* The exact type, for hints. */
MUST_CHECK int type_to_json(const model_type *type, json **description, error_report *error);
MUST_CHECK int type_from_json(const json *description, model_type **type, error_report *error);

/* The Zarr type whose elements are the stored form. An array type gives its base, and the axes that
 * follow the dataset's own, where no more than `spare_axes` are needed. */
typedef struct type_in_zarr {
    zarr_type type;
    unsigned axis_count;
    uint64_t axes[MAX_RANK];
} type_in_zarr;

MUST_CHECK int type_to_zarr(const model_type *type, unsigned spare_axes, type_in_zarr *mapped,
                            error_report *error);
/* The type that shows an array with no hint. Its stored form is the array's element. */
MUST_CHECK int type_from_zarr(const zarr_type *stored, model_type **type, error_report *error);
/* Whether a hinted type still describes the array; if so, how many trailing axes are its own. */
bool type_fits_zarr(const model_type *type, const zarr_type *stored, unsigned rank,
                    const uint64_t *shape, unsigned *axis_count);

#endif
