#include "vol/dataset/dataset.h"

#include "vol/core/id.h"
#include "vol/core/report.h"
#include "vol/dataset/chunks.h"
#include "vol/dataset/properties.h"
#include "vol/translate/selection/space.h"
#include "vol/translate/type/type.h"

#include <inttypes.h>

/* A creation list may hold the ID of the dataset that is being copied under this name. */
static const char ORIGINAL_PROPERTY[] = "vol-zarr original";

herr_t dataset_keep_stored_type(hid_t creation_list, hid_t original)
{
    const vol_handle *handle = handle_of_id(original);
    const model_type *type =
        handle && handle->tag == HANDLE_STORE ? model_object_type(handle->object) : NULL;
    if (!type || !type->has_utf32 || type->stored_as_is)
        return 0;
    return H5Pinsert2(creation_list, ORIGINAL_PROPERTY, sizeof original, &original, NULL, NULL,
                      NULL, NULL, NULL, NULL);
}

static void adopt_stored_type(hid_t creation_list, model_type_use *use)
{
    hid_t original;
    if (H5Pexist(creation_list, ORIGINAL_PROPERTY) <= 0 ||
        H5Pget(creation_list, ORIGINAL_PROPERTY, &original) < 0)
        return;
    const vol_handle *handle = handle_of_id(original);
    if (!handle || handle->tag != HANDLE_STORE || handle->type != H5I_DATASET)
        return;
    type_release(use->type);
    use->type = type_retain(model_object_type(handle->object));
}

int dataset_create(const vol_handle *parent, const model_place *place,
                   const create_request *creation, model_object **dataset, error_report *error)
{
    model_space space;
    model_type_use type;
    if (space_from_hdf5(creation->space_id, &space, error) < 0 ||
        type_use_from_hdf5(parent, creation->type_id, &type, error) < 0)
        return -1;
    adopt_stored_type(creation->creation_list, &type);

    dataset_request request = {parent->file, creation->type_id, creation->creation_list, type.type,
                               &space};
    model_properties properties = {0};
    int status = -1;
    if (dataset_properties_from_hdf5(&request, &properties, error) < 0)
        goto done;
    status = model_dataset_create(&parent->file->options, parent->file->model, place, &type,
                                       &space, &properties, dataset, error);
done:
    properties_clear(&properties);
    type_use_release(&type);
    return status;
}

/* A store has no use for HDF5's chunk cache, but netCDF reads its sizes back for programs. */
static hid_t inherit_access_list(const vol_file *file)
{
    size_t slots, bytes;
    double weight;
    if (H5Pget_cache(file->access_list, NULL, &slots, &bytes, &weight) < 0)
        return H5I_INVALID_HID;
    hid_t list = H5Pcreate(H5P_DATASET_ACCESS);
    if (list < 0 || H5Pset_chunk_cache(list, slots, bytes, weight) >= 0)
        return list;
    H5Pclose(list);
    return H5I_INVALID_HID;
}

static int get_access_list(const vol_handle *dataset, hid_t *list, error_report *error)
{
    *list = dataset->access_list == H5P_DEFAULT ? inherit_access_list(dataset->file)
                                                : H5Pcopy(dataset->access_list);
    return *list < 0 ? error_from_hdf5(error, "cannot make a dataset access property list") : 0;
}

static int get_type(const vol_handle *dataset, hid_t *type_id, error_report *error)
{
    model_object *committed;
    if (model_dataset_committed_type(dataset->object, &committed, error) < 0)
        return -1;
    return type_use_to_hdf5(dataset->file, model_object_type(dataset->object), committed, type_id,
                            error);
}

int dataset_get(const vol_handle *dataset, H5VL_dataset_get_args_t *arguments, error_report *error)
{
    switch (arguments->op_type) {
    case H5VL_DATASET_GET_DAPL:
        return get_access_list(dataset, &arguments->args.get_dapl.dapl_id, error);
    case H5VL_DATASET_GET_DCPL:
        return dataset_properties_to_hdf5(dataset, &arguments->args.get_dcpl.dcpl_id, error);
    case H5VL_DATASET_GET_SPACE:
        return space_to_hdf5(model_dataset_space(dataset->object),
                             &arguments->args.get_space.space_id, error);
    case H5VL_DATASET_GET_SPACE_STATUS:
        return chunks_space_status(dataset->object, arguments->args.get_space_status.status, error);
    case H5VL_DATASET_GET_STORAGE_SIZE:
        return chunks_storage_size(dataset->object, arguments->args.get_storage_size.storage_size,
                                   error);
    case H5VL_DATASET_GET_TYPE:
        return get_type(dataset, &arguments->args.get_type.type_id, error);
    default:
        return error_set(error, ERROR_UNSUPPORTED, "unknown dataset query %d", arguments->op_type);
    }
}

static int set_extent(const vol_handle *handle, const hsize_t *extent, error_report *error)
{
    model_object *dataset = handle->object;
    if (handle_check_writable(handle, error) < 0)
        return -1;
    /* Zarr has no maximum shape, so another program's array may take any. */
    bool is_bounded = !model_dataset_is_foreign(dataset);
    if (is_bounded && model_object_properties(dataset)->layout != LAYOUT_CHUNKED)
        return error_set(error, ERROR_INVALID, "only a chunked dataset can change its extent");

    model_space space = *model_dataset_space(dataset);
    for (unsigned axis = 0; axis < space.rank; axis++) {
        if (extent[axis] == H5S_UNLIMITED)
            return error_set(error, ERROR_INVALID, "the length of an axis cannot be unlimited");
        if (is_bounded && extent[axis] > space.maximum[axis])
            return error_set(error, ERROR_INVALID,
                             "axis %u cannot exceed its maximal size of %" PRIu64, axis,
                             space.maximum[axis]);
        space.extent[axis] = extent[axis];
    }
    if (space_check(&space, error) < 0)
        return -1;
    return model_dataset_resize(dataset, space.extent, error);
}

int dataset_specific(const vol_handle *dataset, H5VL_dataset_specific_args_t *arguments,
                     error_report *error)
{
    switch (arguments->op_type) {
    case H5VL_DATASET_SET_EXTENT:
        return set_extent(dataset, arguments->args.set_extent.size, error);
    case H5VL_DATASET_FLUSH:
        return handle_flush(dataset, error);
    case H5VL_DATASET_REFRESH:
        return model_object_refresh(dataset->object, error);
    default:
        return error_set(error, ERROR_UNSUPPORTED, "unknown dataset operation %d",
                         arguments->op_type);
    }
}
