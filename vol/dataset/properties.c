#include "vol/dataset/properties.h"

#include "vol/dataset/layout.h"
#include "vol/translate/properties/filter.h"
#include "vol/translate/properties/properties.h"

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

int dataset_properties_to_hdf5(const vol_handle *dataset, hid_t *list, error_report *error)
{
    const model_object *object = dataset->object;
    const model_properties *properties = model_object_properties(object);
    hid_t made;
    if (properties_to_hdf5(PROPERTIES_OF_DATASET, properties, &made, error) < 0)
        return -1;
    if (layout_to_hdf5(object, made, error) < 0 || fill_to_hdf5(dataset, made, error) < 0 ||
        (dataset_foreign_array(object) && foreign_filters_to_hdf5(object, made, error) < 0)) {
        H5Pclose(made);
        return -1;
    }
    *list = made;
    return 0;
}
