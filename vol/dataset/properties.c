#include "vol/dataset/properties.h"

#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/dataset/layout.h"
#include "vol/translate/conversion/conversion.h"
#include "vol/translate/netcdf.h"
#include "vol/translate/properties/filter.h"
#include "vol/translate/properties/properties.h"
#include "vol/translate/type/type.h"

#include <stdlib.h>

/* One element as a program holds it. */
typedef struct memory_element {
    conversion_request conversion;
    void *bytes;
} memory_element;

/* After a failure there is nothing to clear. */
static int element_init(vol_file *file, const model_type *type, memory_element *element,
                        error_report *error)
{
    element->conversion = (conversion_request){file, type, type_to_hdf5(type, error), H5P_DEFAULT};
    if (element->conversion.memory_type < 0)
        return -1;
    element->bytes = calloc(1, type->size);
    if (element->bytes)
        return 0;
    H5Tclose(element->conversion.memory_type);
    return error_no_memory(error);
}

static void element_clear(memory_element *element)
{
    hid_t type_id = element->conversion.memory_type;
    if (type_is_variable(element->conversion.stored)) {
        hid_t scalar = H5Screate(H5S_SCALAR);
        H5Treclaim(type_id, scalar, H5P_DEFAULT, element->bytes);
        H5Sclose(scalar);
    }
    H5Tclose(type_id);
    free(element->bytes);
}

static int read_fill(hid_t list, memory_element *element, byte_buffer *fill, error_report *error)
{
    if (H5Pget_fill_value(list, element->conversion.memory_type, element->bytes) < 0)
        return error_from_hdf5(error, "the fill value does not convert to the dataset's type");
    value_list stored = {0};
    if (conversion_write(&element->conversion, element->bytes, 1, NULL, &stored, error) < 0)
        return -1;
    int status = buffer_append(fill, stored.bytes.data, stored.bytes.size, error);
    value_list_free(&stored);
    return status;
}

static int fill_from_hdf5(const dataset_request *request, model_properties *properties,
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
    memory_element element;
    if (element_init(request->file, request->type, &element, error) < 0)
        return -1;
    int status = read_fill(request->list, &element, &properties->fill, error);
    element_clear(&element);
    return status;
}

static int write_fill(const vol_handle *dataset, byte_view fill, hid_t list, error_report *error)
{
    const model_type *type = model_object_type(dataset->object);
    if (netcdf_needs_variable_text(dataset->object))
        return 0;
    if (!type_is_variable(type) && fill.size != type_stored_size(type))
        return error_set(error, ERROR_CORRUPT, "the fill value does not fit the type");

    memory_element element;
    const void *stored = type_is_variable(type) ? (const void *)&fill : fill.data;
    if (element_init(dataset->file, type, &element, error) < 0)
        return -1;
    int status = conversion_read(&element.conversion, stored, 1, element.bytes, error);
    if (status < 0)
        goto done;
    if (H5Pset_fill_value(list, element.conversion.memory_type, element.bytes) < 0)
        status = error_from_hdf5(error, "HDF5 does not accept the fill value");
done:
    element_clear(&element);
    return status;
}

static int fill_to_hdf5(const vol_handle *dataset, hid_t list, error_report *error)
{
    const zarr_array *array = dataset_foreign_array(dataset->object);
    if (array) {
        /* Every Zarr array has a fill value. Zero shows as HDF5's default, which is also zero. */
        if (array->unsupported || view_is_zero(buffer_view(&array->fill)))
            return 0;
        return write_fill(dataset, buffer_view(&array->fill), list, error);
    }

    const model_properties *properties = model_object_properties(dataset->object);
    if (properties->fill_state == FILL_GIVEN)
        return write_fill(dataset, buffer_view(&properties->fill), list, error);
    if (properties->fill_state == FILL_UNDEFINED &&
        H5Pset_fill_value(list, H5T_NATIVE_UCHAR, NULL) < 0)
        return error_from_hdf5(error, "cannot leave the fill value undefined");
    return 0;
}

int dataset_list_with_fill(const vol_handle *dataset, hid_t *list, error_report *error)
{
    if (dataset->tag == HANDLE_STORE)
        return fill_to_hdf5(dataset, *list = H5Pcreate(H5P_DATASET_CREATE), error);
    *list = native_dataset_get(dataset->native, H5VL_DATASET_GET_DCPL);
    return *list < 0 ? error_from_hdf5(error, "cannot get the fill value") : 0;
}

int dataset_properties_from_hdf5(const dataset_request *request, model_properties *properties,
                                 error_report *error)
{
    if (properties_from_hdf5(PROPERTIES_OF_DATASET, request->list, properties, error) < 0)
        return -1;
    if (layout_from_hdf5(request->list, request->space->rank, properties, error) < 0 ||
        fill_from_hdf5(request, properties, error) < 0 ||
        dataset_check(request, properties, error) < 0) {
        properties_clear(properties);
        return -1;
    }
    return 0;
}

static int foreign_filters_to_hdf5(const model_object *dataset, hid_t list, error_report *error)
{
    hsize_t chunk[H5S_MAX_RANK] = {0};
    if (!dataset_chunk_shape(dataset, chunk))
        return 0;
    const model_type *type = model_object_type(dataset);
    uint64_t chunk_size = type->size;
    for (unsigned axis = 0; axis < model_dataset_space(dataset)->rank; axis++)
        chunk_size *= chunk[axis];

    zarr_compression codecs = model_dataset_metadata(dataset)->compression;
    /* HDF5 cannot checksum variable-length data, so a copy that asked for it would fail. */
    codecs.checksum &= !type_is_variable(type);
    return filters_like_codecs(&codecs, type->size, chunk_size, list, error);
}

/* Native HDF5 always fills variable-length data, and its list then says so. */
static int fill_time_to_hdf5(const model_object *dataset, hid_t list, error_report *error)
{
    const model_properties *properties = model_object_properties(dataset);
    if (!dataset_type_has_sequence(model_object_type(dataset)) ||
        properties->fill_state != FILL_DEFAULT ||
        settings_find(properties, "fill_time", H5D_FILL_TIME_IFSET) != H5D_FILL_TIME_IFSET ||
        H5Pset_fill_time(list, H5D_FILL_TIME_ALLOC) >= 0)
        return 0;
    return error_from_hdf5(error, "cannot set the fill time");
}

int dataset_properties_to_hdf5(const vol_handle *dataset, hid_t *list, error_report *error)
{
    const model_object *object = dataset->object;
    const model_properties *properties = model_object_properties(object);
    hid_t made;
    if (properties_to_hdf5(PROPERTIES_OF_DATASET, properties, &made, error) < 0)
        return -1;
    if (layout_to_hdf5(object, made, error) < 0 || fill_to_hdf5(dataset, made, error) < 0 ||
        fill_time_to_hdf5(object, made, error) < 0 ||
        (dataset_foreign_array(object) && foreign_filters_to_hdf5(object, made, error) < 0)) {
        H5Pclose(made);
        return -1;
    }
    *list = made;
    return 0;
}
