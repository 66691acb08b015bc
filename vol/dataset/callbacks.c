#include "vol/dataset/dataset.h"

#include "vol/core/id.h"
#include "vol/core/report.h"
#include "vol/dataset/chunks.h"
#include "vol/dataset/properties.h"
#include "vol/dataset/virtual.h"
#include "vol/path/object.h"
#include "vol/translate/netcdf.h"
#include "vol/translate/selection/space.h"
#include "vol/translate/type/type.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A creation list may hold the ID of the dataset that is being copied under this name. */
static const char ORIGINAL_PROPERTY[] = "vol-zarr original";

herr_t dataset_keep_stored_type(hid_t creation_list, hid_t original)
{
    const vol_handle *handle = handle_of_id(original);
    const model_type *type =
        handle && handle->tag == HANDLE_STORE ? model_object_type(handle->object) : NULL;
    if (!type || !type->is_recoded || type->stored_as_is)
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

static const char SHAPES_PROPERTY[] = "vol-zarr shapes";

herr_t dataset_ask_for_shapes(hid_t creation_list, const stored_shapes *shapes)
{
    return H5Pinsert2(creation_list, SHAPES_PROPERTY, sizeof *shapes, (void *)shapes, NULL, NULL,
                      NULL, NULL, NULL, NULL);
}

static int create_in_store(const vol_handle *parent, const model_place *place,
                           const create_request *creation, model_object **dataset,
                           error_report *error)
{
    model_space space;
    model_type_use type;
    if (space_from_hdf5(creation->space_id, &space, error) < 0 ||
        type_use_from_hdf5(parent, creation->type_id, &type, error) < 0)
        return -1;
    adopt_stored_type(creation->creation_list, &type);

    model_properties properties = {0};
    int status = type_widen(&type.type, error);
    dataset_request request = {parent->file, creation->type_id, creation->creation_list, type.type,
                               &space};
    if (status < 0 || (status = dataset_properties_from_hdf5(&request, &properties, error)) < 0)
        goto done;
    model_options options = parent->file->options;
    stored_shapes shapes;
    if (H5Pexist(creation->creation_list, SHAPES_PROPERTY) > 0 &&
        H5Pget(creation->creation_list, SHAPES_PROPERTY, &shapes) >= 0)
        options.shapes = &shapes;
    status = model_dataset_create(&options, parent->file->model, place, &type, &space, &properties,
                                  dataset, error);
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

/* As natively, it shows the prefix that applies. */
static herr_t show_prefix(const dataset_sources *sources, hid_t list)
{
    if (!sources || !*sources->prefix)
        return 0;
    return (sources->is_external ? H5Pset_efile_prefix : H5Pset_virtual_prefix)(list,
                                                                                sources->prefix);
}

static int get_access_list(vol_handle *dataset, hid_t *list, error_report *error)
{
    dataset_sources *sources;
    if (sources_of(dataset, &sources, error) < 0)
        return -1;
    *list = dataset->access_list == H5P_DEFAULT ? inherit_access_list(dataset->file)
                                                : H5Pcopy(dataset->access_list);
    if (*list >= 0 && show_prefix(sources, *list) >= 0)
        return 0;
    report_take(error, "cannot make a dataset access property list");
    id_close(*list);
    return -1;
}

static int get_type(const vol_handle *dataset, hid_t *type_id, error_report *error)
{
    model_object *committed;
    if (netcdf_needs_variable_text(dataset->object)) {
        bool utf8 = model_object_type(dataset->object)->utf8;
        model_type *text = type_new_string(0, STRING_NULL_TERMINATED, utf8, error);
        int status = text ? type_use_to_hdf5(dataset, text, NULL, type_id, error) : -1;
        type_release(text);
        return status;
    }
    if (model_dataset_committed_type(dataset->object, &committed, error) < 0)
        return -1;
    return type_use_to_hdf5(dataset, model_object_type(dataset->object), committed, type_id, error);
}

static int get_of_store(vol_handle *dataset, H5VL_dataset_get_args_t *arguments,
                        error_report *error)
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

static int set_extent(vol_handle *handle, const hsize_t *extent, error_report *error)
{
    model_object *dataset = handle->object;
    dataset_sources *sources;
    if (handle_check_writable(handle, error) < 0 || sources_of(handle, &sources, error) < 0 ||
        (sources && virtual_check_extent(sources, extent, error) < 0))
        return -1;
    /* Zarr has no maximum shape, so another program's array may take any. */
    bool is_bounded = !model_dataset_is_foreign(dataset);
    if (is_bounded && !sources && model_object_properties(dataset)->layout != LAYOUT_CHUNKED)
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

static int specific_of_store(vol_handle *dataset, H5VL_dataset_specific_args_t *arguments,
                             error_report *error)
{
    switch (arguments->op_type) {
    case H5VL_DATASET_SET_EXTENT:
        return set_extent(dataset, arguments->args.set_extent.size, error);
    case H5VL_DATASET_FLUSH:
        return object_flush(dataset, arguments->args.flush.dset_id, error);
    case H5VL_DATASET_REFRESH:
        return model_object_refresh(dataset->object, error);
    default:
        return error_set(error, ERROR_UNSUPPORTED, "unknown dataset operation %d",
                         arguments->op_type);
    }
}

/* So that the list reads back. Passes on a NULL handle. */
static vol_handle *keep_access_list(vol_handle *handle, hid_t list)
{
    if (!handle || handle->tag == HANDLE_NATIVE || list == H5P_DEFAULT ||
        list == H5P_DATASET_ACCESS_DEFAULT)
        return handle;
    hid_t copy = H5Pcopy(list);
    if (copy < 0) {
        handle_free(handle);
        report_refuse(H5E_DATASET, ERROR_INVALID, "cannot copy the dataset access property list");
        return NULL;
    }
    handle->access_list = copy;
    return handle;
}

static void *on_create(void *object, const H5VL_loc_params_t *location, const char *name,
                       hid_t link_list, hid_t type_id, hid_t space_id, hid_t creation_list,
                       hid_t access_list, hid_t transfer_list, void **request)
{
    (void)location, (void)transfer_list, (void)request;
    create_request dataset = {H5I_DATASET, name,          type_id,    space_id,
                              link_list,   creation_list, access_list};
    return keep_access_list(path_create_object(object, &dataset, create_in_store), access_list);
}

static void *on_open(void *object, const H5VL_loc_params_t *location, const char *name,
                     hid_t access_list, hid_t transfer_list, void **request)
{
    (void)transfer_list, (void)request;
    return keep_access_list(path_open_object(object, location, H5I_DATASET, name, access_list),
                            access_list);
}

static herr_t transfer_in_stores(const transfer_batch *batch)
{
    error_report error;
    return transfer_run(batch, &error) < 0 ? report_push(&error, H5E_DATASET) : 0;
}

static herr_t transfer_natively(const transfer_batch *batch)
{
    size_t count = batch->count;
    void *only;
    void **natives = count == 1 ? &only : calloc(count, sizeof *natives);
    if (!natives)
        return report_refuse(H5E_RESOURCE, ERROR_NO_MEMORY, "out of memory");
    for (size_t i = 0; i < count; i++)
        natives[i] = ((const vol_handle *)batch->datasets[i])->native;
    const H5VL_dataset_class_t *native = &native_vol->dataset_cls;
    herr_t status =
        batch->writing
            ? native->write(count, natives, batch->memory_types, batch->memory_spaces,
                            batch->file_spaces, batch->transfer_list, (const void **)batch->buffers,
                            NULL)
            : native->read(count, natives, batch->memory_types, batch->memory_spaces,
                           batch->file_spaces, batch->transfer_list, batch->buffers, NULL);
    if (natives != &only)
        free(natives);
    return status;
}

static handle_tag tag_at(const transfer_batch *batch, size_t i)
{
    return ((const vol_handle *)batch->datasets[i])->tag;
}

/* For a batch of one. Gives 1 if it is an ordinary dataset after all, or is left to HDF5. */
static herr_t transfer_through_sources(const transfer_batch *one)
{
    error_report error;
    dataset_sources *sources;
    if (sources_of(one->datasets[0], &sources, &error) < 0 ||
        (sources && virtual_transfer(sources, one, &error) < 0))
        return report_push(&error, H5E_DATASET);
    return !sources || sources_are_left_to_hdf5(sources);
}

static bool goes_alone(vol_handle *dataset)
{
    dataset_sources *sources;
    return sources_are_possible(dataset) &&
           (sources_of(dataset, &sources, ERROR_IGNORED) < 0 || sources);
}

/* Each run of ordinary datasets in files of one kind is passed on as one batch. */
herr_t dataset_transfer(const transfer_batch *all)
{
    for (size_t first = 0, end = 1; first < all->count; first = end++) {
        bool is_alone = goes_alone(all->datasets[first]);
        while (!is_alone && end < all->count && tag_at(all, end) == tag_at(all, first) &&
               !goes_alone(all->datasets[end]))
            end++;
        transfer_batch run = {end - first,
                              all->datasets + first,
                              all->memory_types + first,
                              all->memory_spaces + first,
                              all->file_spaces + first,
                              all->transfer_list,
                              all->buffers + first,
                              all->writing};
        herr_t status = is_alone ? transfer_through_sources(&run) : 1;
        if (status > 0)
            status =
                (tag_at(all, first) == HANDLE_STORE ? transfer_in_stores : transfer_natively)(&run);
        if (status < 0)
            return -1;
    }
    return 0;
}

static herr_t on_read(size_t count, void *datasets[], hid_t memory_types[], hid_t memory_spaces[],
                      hid_t file_spaces[], hid_t transfer_list, void *buffers[], void **request)
{
    (void)request;
    return dataset_transfer(&(transfer_batch){count, datasets, memory_types, memory_spaces,
                                              file_spaces, transfer_list, buffers,
                                              .writing = false});
}

static herr_t on_write(size_t count, void *datasets[], hid_t memory_types[], hid_t memory_spaces[],
                       hid_t file_spaces[], hid_t transfer_list, const void *buffers[],
                       void **request)
{
    (void)request;
    return dataset_transfer(&(transfer_batch){count, datasets, memory_types, memory_spaces,
                                              file_spaces, transfer_list, (void **)buffers,
                                              .writing = true});
}

/* Gives 1 for an ordinary dataset, or one that is left to HDF5. */
static herr_t get_space_through_sources(vol_handle *dataset, hid_t *space)
{
    error_report error;
    dataset_sources *sources;
    if (sources_of(dataset, &sources, &error) < 0)
        return report_push(&error, H5E_DATASET);
    int status = sources ? virtual_measure(sources, &error) : 0;
    if (!sources || sources_are_left_to_hdf5(sources))
        return 1;
    if (status < 0 || space_to_hdf5(&sources->space, space, &error) < 0)
        return report_push(&error, H5E_DATASET);
    return 0;
}

static herr_t on_get(void *object, H5VL_dataset_get_args_t *query, hid_t transfer_list,
                     void **request)
{
    vol_handle *dataset = object;
    if (query->op_type == H5VL_DATASET_GET_SPACE && sources_are_possible(dataset)) {
        herr_t status = get_space_through_sources(dataset, &query->args.get_space.space_id);
        if (status <= 0)
            return status;
    }
    if (dataset->tag == HANDLE_NATIVE)
        return native_vol->dataset_cls.get(dataset->native, query, transfer_list, request);
    error_report error;
    return get_of_store(dataset, query, &error) < 0 ? report_push(&error, H5E_DATASET) : 0;
}

/* HDF5 refreshes a dataset by closing its handle. The creation list keeps the first extent. */
static herr_t specific_of_native(vol_handle *dataset, H5VL_dataset_specific_args_t *operation,
                                 hid_t transfer_list, void **request)
{
    dataset_sources *sources = NULL;
    if (operation->op_type == H5VL_DATASET_SET_EXTENT && goes_alone(dataset))
        sources = dataset->sources;
    herr_t status =
        native_vol->dataset_cls.specific(dataset->native, operation, transfer_list, request);
    if (status >= 0 && sources)
        memcpy(sources->space.extent, operation->args.set_extent.size,
               sources->space.rank * sizeof(hsize_t));
    return status;
}

static herr_t on_specific(void *object, H5VL_dataset_specific_args_t *operation,
                          hid_t transfer_list, void **request)
{
    vol_handle *dataset = object;
    error_report error;
    if (operation->op_type == H5VL_DATASET_REFRESH && dataset->sources &&
        sources_refresh(dataset->sources, &error) < 0)
        return report_push(&error, H5E_DATASET);
    if (dataset->tag == HANDLE_NATIVE)
        return specific_of_native(dataset, operation, transfer_list, request);
    return specific_of_store(dataset, operation, &error) < 0 ? report_push(&error, H5E_DATASET) : 0;
}

/* Gives 1 for any other operation or dataset, and for one that is left to HDF5. */
static herr_t optional_through_sources(vol_handle *dataset, H5VL_optional_args_t *operation)
{
    H5VL_native_dataset_optional_args_t *arguments = operation->args;
    bool is_indexed = operation->op_type == OPERATION_READ_INDEXED;
    error_report error;
    dataset_sources *sources;
    if (!is_indexed && operation->op_type != H5VL_NATIVE_DATASET_GET_VLEN_BUF_SIZE)
        return 1;
    if (sources_of(dataset, &sources, &error) < 0 ||
        (sources && (is_indexed ? virtual_read_indexed(sources, operation->args, &error)
                                : virtual_measure_elements(sources, &arguments->get_vlen_buf_size,
                                                           &error)) < 0))
        return report_push(&error, H5E_DATASET);
    return !sources || sources_are_left_to_hdf5(sources);
}

static herr_t on_optional(void *object, H5VL_optional_args_t *operation, hid_t transfer_list,
                          void **request)
{
    vol_handle *dataset = object;
    if (dataset->tag == HANDLE_NATIVE && operation->op_type == OPERATION_READ_INDEXED)
        return report_refuse(
            H5E_DATASET, ERROR_UNSUPPORTED,
            "H5zarr_read_indexed needs a dataset in a Zarr store, and this one is in "
            "an ordinary HDF5 file");
    herr_t status = optional_through_sources(dataset, operation);
    if (status <= 0)
        return status;
    if (dataset->tag == HANDLE_NATIVE)
        return native_vol->dataset_cls.optional(dataset->native, operation, transfer_list, request);
    error_report error;
    herr_t op_result = 0;
    if (dataset_optional(dataset, operation, &op_result, &error) < 0)
        return report_push(&error, H5E_DATASET);
    return op_result;
}

static herr_t on_close(void *object, hid_t transfer_list, void **request)
{
    sources_release(object);
    return handle_close(object, transfer_list, request);
}

const H5VL_dataset_class_t dataset_callbacks = {
    .create = on_create,
    .open = on_open,
    .read = on_read,
    .write = on_write,
    .get = on_get,
    .specific = on_specific,
    .optional = on_optional,
    .close = on_close,
};
