/* The dataset callbacks: to the native connector, or to the functions of dataset.h and transfer.h.
 */
#include "vol/core/report.h"
#include "vol/dataset/dataset.h"
#include "vol/dataset/transfer.h"
#include "vol/path/object.h"

#include <stdlib.h>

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
    return keep_access_list(path_create_object(object, &dataset, dataset_create), access_list);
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

/* Each run of datasets in files of one kind is passed on as one batch. */
static herr_t transfer(const transfer_batch *all)
{
    for (size_t first = 0, end = 0; first < all->count; first = end) {
        while (end < all->count && tag_at(all, end) == tag_at(all, first))
            end++;
        transfer_batch run = {end - first,
                              all->datasets + first,
                              all->memory_types + first,
                              all->memory_spaces + first,
                              all->file_spaces + first,
                              all->transfer_list,
                              all->buffers + first,
                              all->writing};
        if ((tag_at(all, first) == HANDLE_STORE ? transfer_in_stores : transfer_natively)(&run) < 0)
            return -1;
    }
    return 0;
}

static herr_t on_read(size_t count, void *datasets[], hid_t memory_types[], hid_t memory_spaces[],
                      hid_t file_spaces[], hid_t transfer_list, void *buffers[], void **request)
{
    (void)request;
    return transfer(&(transfer_batch){count, datasets, memory_types, memory_spaces, file_spaces,
                                      transfer_list, buffers, .writing = false});
}

static herr_t on_write(size_t count, void *datasets[], hid_t memory_types[], hid_t memory_spaces[],
                       hid_t file_spaces[], hid_t transfer_list, const void *buffers[],
                       void **request)
{
    (void)request;
    return transfer(&(transfer_batch){count, datasets, memory_types, memory_spaces, file_spaces,
                                      transfer_list, (void **)buffers, .writing = true});
}

static herr_t on_get(void *object, H5VL_dataset_get_args_t *query, hid_t transfer_list,
                     void **request)
{
    const vol_handle *dataset = object;
    if (dataset->tag == HANDLE_NATIVE)
        return native_vol->dataset_cls.get(dataset->native, query, transfer_list, request);
    error_report error;
    return dataset_get(dataset, query, &error) < 0 ? report_push(&error, H5E_DATASET) : 0;
}

static herr_t on_specific(void *object, H5VL_dataset_specific_args_t *operation,
                          hid_t transfer_list, void **request)
{
    const vol_handle *dataset = object;
    if (dataset->tag == HANDLE_NATIVE)
        return native_vol->dataset_cls.specific(dataset->native, operation, transfer_list, request);
    error_report error;
    return dataset_specific(dataset, operation, &error) < 0 ? report_push(&error, H5E_DATASET) : 0;
}

static herr_t on_optional(void *object, H5VL_optional_args_t *operation, hid_t transfer_list,
                          void **request)
{
    const vol_handle *dataset = object;
    if (dataset->tag == HANDLE_NATIVE && operation->op_type == OPERATION_READ_INDEXED)
        return report_refuse(
            H5E_DATASET, ERROR_UNSUPPORTED,
            "H5zarr_read_indexed needs a dataset in a Zarr store, and this one is in "
            "an ordinary HDF5 file");
    if (dataset->tag == HANDLE_NATIVE)
        return native_vol->dataset_cls.optional(dataset->native, operation, transfer_list, request);
    error_report error;
    herr_t op_result = 0;
    if (dataset_optional(dataset, operation, &op_result, &error) < 0)
        return report_push(&error, H5E_DATASET);
    return op_result;
}

const H5VL_dataset_class_t dataset_callbacks = {
    .create = on_create,
    .open = on_open,
    .read = on_read,
    .write = on_write,
    .get = on_get,
    .specific = on_specific,
    .optional = on_optional,
    .close = handle_close,
};
