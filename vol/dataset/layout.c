#include "vol/dataset/layout.h"

#include "vol/dataset/mapping.h"
#include "vol/translate/properties/properties.h"

static H5D_alloc_time_t usual_allocation_time(model_layout layout)
{
    if (layout == LAYOUT_CHUNKED || layout == LAYOUT_VIRTUAL)
        return H5D_ALLOC_TIME_INCR;
    return layout == LAYOUT_COMPACT ? H5D_ALLOC_TIME_EARLY : H5D_ALLOC_TIME_LATE;
}

static int chunks_from_hdf5(hid_t list, unsigned rank, model_properties *properties,
                            error_report *error)
{
    unsigned options;
    int chunk_rank = H5Pget_chunk(list, MAX_RANK, properties->chunk);
    if (chunk_rank <= 0 || H5Pget_chunk_opts(list, &options) < 0)
        return error_set(error, ERROR_INVALID, "the layout is chunked, but no chunk shape is set");
    if ((unsigned)chunk_rank != rank)
        return error_set(error, ERROR_INVALID, "the chunks have %d axes, and the dataspace has %u",
                         chunk_rank, rank);
    properties->layout = LAYOUT_CHUNKED;
    return options ? settings_add(properties, "chunk_options", options, error) : 0;
}

static int read_layout(hid_t list, unsigned rank, model_properties *properties, error_report *error)
{
    if (mappings_from_hdf5(list, properties, error) < 0)
        return -1;
    if (properties->sources)
        return 0;
    switch (H5Pget_layout(list)) {
    case H5D_CONTIGUOUS:
        properties->layout = LAYOUT_CONTIGUOUS;
        return 0;
    case H5D_COMPACT:
        properties->layout = LAYOUT_COMPACT;
        return 0;
    case H5D_CHUNKED:
        return chunks_from_hdf5(list, rank, properties, error);
    default:
        return error_set(error, ERROR_INVALID, "the creation property list has no known layout");
    }
}

int layout_from_hdf5(hid_t list, unsigned rank, model_properties *properties, error_report *error)
{
    H5D_alloc_time_t when;
    if (read_layout(list, rank, properties, error) < 0)
        return -1;
    if (H5Pget_alloc_time(list, &when) < 0)
        return error_set(error, ERROR_INVALID, "cannot get the allocation time");
    if (when == usual_allocation_time(properties->layout))
        return 0;
    return settings_add(properties, "allocation_time", (uint64_t)when, error);
}

const zarr_array *dataset_foreign_array(const model_object *dataset)
{
    return model_dataset_is_foreign(dataset) ? model_dataset_metadata(dataset) : NULL;
}

bool dataset_chunk_shape(const model_object *dataset, hsize_t *shape)
{
    const model_space *space = model_dataset_space(dataset);
    const zarr_array *array = dataset_foreign_array(dataset);
    if (!array) {
        const model_properties *properties = model_object_properties(dataset);
        for (unsigned axis = 0; axis < space->rank; axis++)
            shape[axis] = properties->chunk[axis];
        return properties->layout == LAYOUT_CHUNKED && space->rank > 0;
    }

    if (space->rank == 0 || array->unsupported)
        return false;
    /* Zarr allows a chunk that is longer than its axis, and HDF5 does not. */
    for (unsigned axis = 0; axis < space->rank; axis++) {
        uint64_t longest = space->maximum[axis] ? space->maximum[axis] : 1;
        shape[axis] = array->chunk_shape[axis] < longest ? array->chunk_shape[axis] : longest;
    }
    return true;
}

bool dataset_has_filters(const model_object *dataset)
{
    const zarr_array *array = dataset_foreign_array(dataset);
    if (!array)
        return model_object_properties(dataset)->filter_count > 0;
    const zarr_compression *codecs = &array->compression;
    return codecs->compressor != ZARR_COMPRESS_NONE || codecs->shuffle || codecs->checksum;
}

static H5D_alloc_time_t allocation_time(const model_properties *properties)
{
    return (H5D_alloc_time_t)settings_find(properties, "allocation_time",
                                           usual_allocation_time(properties->layout));
}

bool dataset_is_allocated_early(const model_object *dataset)
{
    const model_properties *properties = model_object_properties(dataset);
    return properties->sources || allocation_time(properties) == H5D_ALLOC_TIME_EARLY;
}

int layout_to_hdf5(const model_object *dataset, hid_t list, error_report *error)
{
    const model_properties *properties = model_object_properties(dataset);
    unsigned options = (unsigned)settings_find(properties, "chunk_options", 0);
    H5D_alloc_time_t when = allocation_time(properties);
    hsize_t chunk[H5S_MAX_RANK];
    herr_t status = 0;
    if ((properties->layout == LAYOUT_VIRTUAL &&
         mappings_to_hdf5(properties->sources, model_dataset_space(dataset), list, error) < 0) ||
        (properties->layout == LAYOUT_EXTERNAL &&
         raw_files_to_hdf5(properties->sources, NULL, NULL, list, error) < 0))
        return -1;
    if (dataset_chunk_shape(dataset, chunk))
        status = H5Pset_chunk(list, (int)model_dataset_space(dataset)->rank, chunk);
    else if (properties->layout == LAYOUT_COMPACT)
        status = H5Pset_layout(list, H5D_COMPACT);
    if (status < 0 || (options && H5Pset_chunk_opts(list, options) < 0) ||
        (when != usual_allocation_time(properties->layout) && H5Pset_alloc_time(list, when) < 0))
        return error_set(error, ERROR_UNSUPPORTED, "HDF5 does not accept the stored layout");
    return 0;
}
