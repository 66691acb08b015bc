/* The dataset callbacks: to the native connector, or to those of dataset.h and transfer.h. */
#include "vol/connector.h"
#include "vol/dataset/dataset.h"
#include "vol/dataset/transfer.h"
#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/path/lookup.h"

#include <stdlib.h>

static vol_handle *finish_opening(vol_handle *handle, hid_t access_list)
{
    error_report error;
    if (!handle || handle->tag == HANDLE_NATIVE ||
        dataset_keep_access_list(handle, access_list, &error) == 0)
        return handle;
    handle_free(handle);
    report_push(&error, H5E_DATASET);
    return NULL;
}

static void *on_create(void *object, const H5VL_loc_params_t *location, const char *name,
                       hid_t link_list, hid_t type_id, hid_t space_id, hid_t creation_list,
                       hid_t access_list, hid_t transfer_list, void **request)
{
    (void)location, (void)transfer_list, (void)request;
    create_request dataset = {H5I_DATASET, name,          type_id,    space_id,
                              link_list,   creation_list, access_list};
    return finish_opening(target_create(object, &dataset, dataset_create), access_list);
}

static void *on_open(void *object, const H5VL_loc_params_t *location, const char *name,
                     hid_t access_list, hid_t transfer_list, void **request)
{
    (void)transfer_list, (void)request;
    return finish_opening(target_open(object, location, H5I_DATASET, name, access_list),
                          access_list);
}

/* One H5Dread_multi or H5Dwrite_multi, which has one of the two lists of buffers. */
typedef struct transfer_call {
    size_t count;
    void **datasets;
    hid_t *memory_types;
    hid_t *memory_spaces;
    hid_t *file_spaces;
    hid_t transfer_list;
    void **into;
    const void **from;
} transfer_call;

static herr_t transfer_in_stores(const transfer_call *call)
{
    transfer_batch batch = {call->count,        (vol_handle *const *)call->datasets,
                            call->memory_types, call->memory_spaces,
                            call->file_spaces,  call->transfer_list};
    error_report error;
    for (size_t i = 0; call->from && i < batch.count; i++)
        if (handle_check_writable(batch.datasets[i], &error) < 0)
            return report_push(&error, H5E_DATASET);
    int status = call->from ? transfer_write(&batch, call->from, &error)
                            : transfer_read(&batch, call->into, &error);
    return status < 0 ? report_push(&error, H5E_DATASET) : 0;
}

static herr_t transfer_natively(const transfer_call *call)
{
    void *only;
    void **natives = call->count == 1 ? &only : calloc(call->count, sizeof *natives);
    if (!natives) {
        error_report error;
        error_format(&error, ERROR_NO_MEMORY, "out of memory");
        return report_push(&error, H5E_RESOURCE);
    }
    for (size_t i = 0; i < call->count; i++)
        natives[i] = ((vol_handle *)call->datasets[i])->native;
    const H5VL_dataset_class_t *native = &native_vol->dataset_cls;
    herr_t result =
        call->from ? native->write(call->count, natives, call->memory_types, call->memory_spaces,
                                   call->file_spaces, call->transfer_list, call->from, NULL)
                   : native->read(call->count, natives, call->memory_types, call->memory_spaces,
                                  call->file_spaces, call->transfer_list, call->into, NULL);
    if (natives != &only)
        free(natives);
    return result;
}

static handle_tag tag_at(const transfer_call *call, size_t i)
{
    return ((const vol_handle *)call->datasets[i])->tag;
}

/* Each run of datasets of one kind is one batch. */
static herr_t transfer(const transfer_call *call)
{
    for (size_t first = 0, end = 0; first < call->count; first = end) {
        while (end < call->count && tag_at(call, end) == tag_at(call, first))
            end++;
        transfer_call run = {end - first,
                             call->datasets + first,
                             call->memory_types + first,
                             call->memory_spaces + first,
                             call->file_spaces + first,
                             call->transfer_list,
                             call->into ? call->into + first : NULL,
                             call->from ? call->from + first : NULL};
        if ((tag_at(call, first) == HANDLE_STORE ? transfer_in_stores(&run)
                                                 : transfer_natively(&run)) < 0)
            return -1;
    }
    return 0;
}

static herr_t on_read(size_t count, void *datasets[], hid_t memory_types[], hid_t memory_spaces[],
                      hid_t file_spaces[], hid_t transfer_list, void *buffers[], void **request)
{
    (void)request;
    return transfer(&(transfer_call){count, datasets, memory_types, memory_spaces, file_spaces,
                                     transfer_list, .into = buffers});
}

static herr_t on_write(size_t count, void *datasets[], hid_t memory_types[], hid_t memory_spaces[],
                       hid_t file_spaces[], hid_t transfer_list, const void *buffers[],
                       void **request)
{
    (void)request;
    return transfer(&(transfer_call){count, datasets, memory_types, memory_spaces, file_spaces,
                                     transfer_list, .from = buffers});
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
    if ((operation->op_type == H5VL_DATASET_SET_EXTENT &&
         handle_check_writable(dataset, &error) < 0) ||
        dataset_specific(dataset, operation, &error) < 0)
        return report_push(&error, H5E_DATASET);
    return 0;
}

static int read_indexed(const vol_handle *dataset, const read_indexed_arguments *arguments,
                        error_report *error)
{
    if (dataset->tag == HANDLE_NATIVE)
        return error_set(error, ERROR_UNSUPPORTED,
                         "H5zarr_read_indexed needs a dataset in a Zarr store, and this one is in "
                         "an ordinary HDF5 file");
    return transfer_read_indexed(dataset, arguments->memory_type, arguments->index,
                                 arguments->count, arguments->buffer, error);
}

static herr_t on_optional(void *object, H5VL_optional_args_t *operation, hid_t transfer_list,
                          void **request)
{
    const vol_handle *dataset = object;
    bool is_ours = operation->op_type == OPERATION_READ_INDEXED;
    if (dataset->tag == HANDLE_NATIVE && !is_ours)
        return native_vol->dataset_cls.optional(dataset->native, operation, transfer_list, request);
    error_report error;
    herr_t verdict = 0;
    int status = is_ours ? read_indexed(dataset, operation->args, &error)
                         : dataset_optional(dataset, operation, &verdict, &error);
    return status < 0 ? report_push(&error, H5E_DATASET) : verdict;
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
