#include "vol/dataset/fill.h"

#include "vol/core/report.h"
#include "vol/dataset/properties.h"
#include "vol/translate/type/type.h"

#include <stdlib.h>
#include <string.h>

#define CANNOT_FILL "cannot fill what has no source"

static int fill_from_list(hid_t list, virtual_fill *fill, error_report *error)
{
    hid_t type_id = fill->call->memory_types[0];
    H5D_fill_value_t state;
    if (H5Pfill_value_defined(list, &state) < 0)
        return error_from_hdf5(error, CANNOT_FILL);
    if (state == H5D_FILL_VALUE_UNDEFINED)
        return 0;
    model_type *type = type_from_hdf5(type_id, error);
    if (!type)
        return -1;
    bool is_given = state == H5D_FILL_VALUE_USER_DEFINED;
    uint8_t *value = calloc(2, fill->size = type->size);
    hid_t bytes = H5Tcreate(H5T_OPAQUE, type->size);
    int status = value ? 0 : error_no_memory(error);
    if (status == 0 && ((is_given && H5Pget_fill_value(list, type_id, value) < 0) ||
                        H5Dfill(value, bytes, fill->buffer, bytes, fill->memory) < 0))
        status = error_from_hdf5(error, CANNOT_FILL);
    if (status == 0 && is_given && type_is_variable(type))
        fill->shared = value;
    else
        free(value);
    id_close(bytes);
    type_release(type);
    return status;
}

int fill_begin(const vol_handle *dataset, const transfer_batch *call, void *buffer, hid_t memory,
               virtual_fill *fill, error_report *error)
{
    hid_t list = 0;
    *fill = (virtual_fill){call, buffer, .memory = memory};
    int status =
        dataset_list_with_fill(dataset, &list, error) < 0 ? -1 : fill_from_list(list, fill, error);
    id_close(list);
    return status;
}

/* Converting to the same type copies the parts, with the program's allocator. */
static herr_t separate(void *element, hid_t type, unsigned rank, const hsize_t *point,
                       void *context)
{
    (void)rank, (void)point;
    const virtual_fill *fill = context;
    if (memcmp(element, fill->shared, fill->size) != 0)
        return 0;
    memset(fill->shared + fill->size, 0, fill->size);
    return H5Tconvert(type, type, 1, element, fill->shared + fill->size, fill->call->transfer_list);
}

int fill_end(virtual_fill *fill, int status, error_report *error)
{
    if (fill->shared) {
        hid_t type = fill->call->memory_types[0], scalar = H5Screate(H5S_SCALAR);
        if (H5Diterate(fill->buffer, type, fill->memory, separate, fill) < 0 && status == 0)
            status = error_from_hdf5(error, CANNOT_FILL);
        H5Treclaim(type, scalar, H5P_DEFAULT, fill->shared);
        id_close(scalar);
        free(fill->shared);
    }
    id_close(fill->memory);
    return status;
}
