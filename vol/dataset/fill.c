#include "vol/dataset/fill.h"

#include "storage/model/dataset/dataset.h"
#include "vol/translate/conversion/conversion.h"
#include "vol/core/report.h"
#include "vol/translate/type/type.h"

#include <stdlib.h>

/* One element as a program holds it. */
typedef struct held_element {
    conversion_request conversion;
    void *bytes;
} held_element;

static int hold(vol_file *file, const model_type *type, held_element *element, error_report *error)
{
    element->conversion = (conversion_request){file, type, H5I_INVALID_HID, H5P_DEFAULT};
    element->bytes = calloc(1, type->size);
    if (!element->bytes)
        return error_no_memory(error);
    return type_to_hdf5(type, &element->conversion.memory_type, error);
}

static void let_go(held_element *element)
{
    hid_t type_id = element->conversion.memory_type;
    if (type_id >= 0 && type_is_variable(element->conversion.stored)) {
        hid_t scalar = H5Screate(H5S_SCALAR);
        H5Treclaim(type_id, scalar, H5P_DEFAULT, element->bytes);
        H5Sclose(scalar);
    }
    if (type_id >= 0)
        H5Tclose(type_id);
    free(element->bytes);
}

static int store_fill(hid_t list, held_element *element, byte_buffer *fill, error_report *error)
{
    if (H5Pget_fill_value(list, element->conversion.memory_type, element->bytes) < 0)
        return error_from_hdf5(error, "the fill value does not convert to the dataset's type");
    value_list stored = {0};
    int status = conversion_write(&element->conversion, element->bytes, 1, NULL, &stored, error);
    if (status == 0)
        status = buffer_append(fill, stored.bytes.data, stored.bytes.size, error);
    value_list_free(&stored);
    return status;
}

int fill_from_hdf5(const dataset_request *request, model_properties *properties,
                   error_report *error)
{
    H5D_fill_value_t state;
    if (H5Pfill_value_defined(request->list, &state) < 0)
        return error_set(error, ERROR_INVALID, "cannot get the fill value");
    if (state != H5D_FILL_VALUE_USER_DEFINED) {
        properties->fill_state = state == H5D_FILL_VALUE_DEFAULT ? FILL_DEFAULT : FILL_UNDEFINED;
        return 0;
    }

    properties->fill_state = FILL_GIVEN;
    held_element element;
    int status = hold(request->file, request->type, &element, error);
    if (status == 0)
        status = store_fill(request->list, &element, &properties->fill, error);
    let_go(&element);
    return status;
}

static int show_fill(const vol_handle *dataset, byte_view fill, hid_t list, error_report *error)
{
    const model_type *type = model_object_type(dataset->object);
    if (!type_is_variable(type) && fill.size != type_stored_size(type))
        return error_set(error, ERROR_CORRUPT, "the fill value does not fit the type");

    held_element element;
    const void *stored = type_is_variable(type) ? (const void *)&fill : fill.data;
    int status = hold(dataset->file, type, &element, error);
    if (status == 0)
        status = conversion_read(&element.conversion, stored, 1, element.bytes, error);
    if (status == 0 && H5Pset_fill_value(list, element.conversion.memory_type, element.bytes) < 0)
        status = error_from_hdf5(error, "HDF5 does not accept the fill value");
    let_go(&element);
    return status;
}

static bool is_zero(byte_view bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if (bytes.data[i])
            return false;
    return true;
}

int fill_to_hdf5(const vol_handle *dataset, hid_t list, error_report *error)
{
    const zarr_array *array = dataset_foreign_array(dataset->object);
    if (array) {
        /* Every Zarr array has a fill value, and zero is HDF5's when none was chosen. */
        if (array->unsupported || is_zero(buffer_view(&array->fill)))
            return 0;
        return show_fill(dataset, buffer_view(&array->fill), list, error);
    }

    const model_properties *properties = model_object_properties(dataset->object);
    if (properties->fill_state == FILL_GIVEN)
        return show_fill(dataset, buffer_view(&properties->fill), list, error);
    if (properties->fill_state == FILL_UNDEFINED &&
        H5Pset_fill_value(list, H5T_NATIVE_UCHAR, NULL) < 0)
        return error_from_hdf5(error, "cannot leave the fill value undefined");
    return 0;
}
