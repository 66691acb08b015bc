#include "vol/dataset/transfer.h"

#include "vol/dataset/sample.h"
#include "vol/mpi/parallel.h"
#include "vol/translate/conversion/conversion.h"
#include "vol/translate/selection/selection.h"

#include <stdlib.h>

/* What one gather_transfer points at. */
typedef struct transfer_parts {
    const vol_handle *dataset;
    vol_selection file;
    vol_selection memory;
    vol_conversion *conversion;
    element_map map;
} transfer_parts;

static void begin(transfer_parts *parts, const vol_handle *dataset)
{
    parts->dataset = dataset;
    parts->file.list_count = parts->memory.list_count = 0;
    parts->conversion = NULL;
}

static void clear(transfer_parts *parts)
{
    selection_clear(&parts->file);
    selection_clear(&parts->memory);
    conversion_close(parts->conversion);
}

int transfer_name_in_error(const vol_handle *dataset, bool writing, error_report *error)
{
    char *path = NULL;
    if (model_object_path(dataset->object, &path, ERROR_IGNORED) < 0)
        path = NULL;
    error_prepend(error, "cannot %s %s", writing ? "write" : "read", path ? path : "the dataset");
    free(path);
    return -1;
}

static conversion_request request_for(const vol_handle *dataset, hid_t memory_type, hid_t list)
{
    return (conversion_request){dataset->file, model_object_type(dataset->object), memory_type,
                                list};
}

/* Fills in the rest of a transfer that has its buffer and memory selection. */
static int attach(transfer_parts *parts, bool writing, gather_transfer *transfer,
                  error_report *error)
{
    transfer->file = &parts->file.plain;
    transfer->map = &parts->map;
    if (transfer->file->element_count == 0)
        return 0;
    if (!transfer->buffer)
        return error_set(error, ERROR_INVALID, "no %s buffer", writing ? "input" : "output");
    return model_dataset_chunks(parts->dataset->object, writing, &transfer->array, error);
}

static int select_memory(transfer_parts *parts, hid_t space, gather_transfer *transfer,
                         error_report *error)
{
    if (space == H5S_PLIST)
        return error_set(error, ERROR_INVALID, "H5S_PLIST is not allowed for memory dataspace");
    if (space == H5S_ALL || space == H5S_BLOCK) {
        transfer->memory = space == H5S_ALL ? &parts->file.plain : NULL;
        return 0;
    }
    if (selection_of_space(space, &parts->memory, error) < 0)
        return error_wrap(error, "memory dataspace");
    transfer->memory = &parts->memory.plain;
    if (parts->memory.plain.element_count != parts->file.plain.element_count)
        return error_set(error, ERROR_INVALID,
                         "src and dest dataspaces have different number of elements selected");
    return 0;
}

static int translate(const transfer_batch *batch, size_t i, transfer_parts *parts,
                     gather_transfer *transfer, error_report *error)
{
    const vol_handle *dataset = batch->datasets[i];
    begin(parts, dataset);
    *transfer = (gather_transfer){.buffer = batch->buffers[i]};
    conversion_request request = request_for(dataset, batch->memory_types[i], batch->transfer_list);
    if (selection_of_file(batch->file_spaces[i], batch->transfer_list,
                          model_dataset_space(dataset->object), &parts->file, error) < 0 ||
        select_memory(parts, batch->memory_spaces[i], transfer, error) < 0 ||
        conversion_open(&request, batch->writing, &parts->conversion, &parts->map, error) < 0)
        return -1;
    transfer->file = &parts->file.plain;
    if (batch->writing && parts->conversion &&
        sample_write(dataset, &request, transfer, batch->count == 1, error) < 0)
        return -1;
    return attach(parts, batch->writing, transfer, error);
}

/* Keeps the transfers that select something, which the caller clears even after a failure. */
static int translate_all(const transfer_batch *batch, transfer_parts *parts,
                         gather_transfer *transfers, size_t *count, error_report *error)
{
    for (size_t i = 0; i < batch->count; i++) {
        int status = translate(batch, i, &parts[*count], &transfers[*count], error);
        if (transfers[*count].array)
            ++*count;
        else
            clear(&parts[*count]);
        if (status < 0)
            return transfer_name_in_error(batch->datasets[i], batch->writing, error);
    }
    return 0;
}

static const vol_handle *handle_at(const transfer_batch *batch, size_t position)
{
    return batch->datasets[position];
}

static model_object *dataset_at(const void *batch, size_t position)
{
    return handle_at(batch, position)->object;
}

/* Every rank must get here, even one with nothing selected, or whose `status` is a failure. */
static int run_in_parallel(const transfer_batch *batch, gather_transfer *transfers, size_t count,
                           int status, error_report *error)
{
    parallel_transfer call = {.dataset_at = dataset_at,
                              .datasets = batch,
                              .dataset_count = batch->count,
                              .transfers = transfers,
                              .count = count,
                              .writing = batch->writing,
                              .collective = parallel_is_collective(batch->transfer_list)};
    return model_parallel_transfer(&call, status, error);
}

static int read_or_salvage(const transfer_batch *batch, const transfer_parts *parts,
                           gather_transfer *transfers, size_t count, error_report *error)
{
    if (gather_read(transfers, count, error) == 0)
        return 0;
    if (error->kind != ERROR_CORRUPT || !transfer_may_salvage(batch->transfer_list))
        return -1;
    for (size_t i = 0; i < count; i++)
        transfers[i].failed = false;
    for (size_t i = 0; i < count; i++)
        if (transfer_salvage(parts[i].dataset, batch->transfer_list, &transfers[i], error) < 0)
            return -1;
    return 0;
}

static int run(const transfer_batch *batch, transfer_parts *parts, gather_transfer *transfers,
               error_report *error)
{
    size_t count = 0;
    int status = translate_all(batch, parts, transfers, &count, error);
    if (model_file_is_parallel(handle_at(batch, 0)->file->model))
        status = run_in_parallel(batch, transfers, count, status, error);
    else if (status == 0)
        status = batch->writing ? gather_write(transfers, count, error)
                                : read_or_salvage(batch, parts, transfers, count, error);
    for (size_t i = 0; i < count; i++) {
        if (transfers[i].failed)
            transfer_name_in_error(parts[i].dataset, batch->writing, error);
        clear(&parts[i]);
    }
    return status;
}

int transfer_run(const transfer_batch *batch, error_report *error)
{
    for (size_t i = 0; batch->writing && i < batch->count; i++)
        if (handle_check_writable(batch->datasets[i], error) < 0)
            return -1;
    if (batch->count <= 1) {
        transfer_parts parts;
        gather_transfer transfer;
        return run(batch, &parts, &transfer, error);
    }
    transfer_parts *parts = calloc(batch->count, sizeof *parts);
    gather_transfer *transfers = calloc(batch->count, sizeof *transfers);
    int status = parts && transfers ? run(batch, parts, transfers, error) : error_no_memory(error);
    free(parts);
    free(transfers);
    return status;
}

static int read_dense(transfer_parts *parts, void *buffer, error_report *error)
{
    gather_transfer transfer = {.buffer = buffer};
    if (attach(parts, false, &transfer, error) < 0)
        return -1;
    return transfer.array ? gather_read(&transfer, 1, error) : 0;
}

int transfer_read_indexed(const vol_handle *dataset, const read_indexed_arguments *arguments,
                          error_report *error)
{
    transfer_parts parts;
    begin(&parts, dataset);
    conversion_request request = request_for(dataset, arguments->memory_type, H5P_DEFAULT);
    int status = -1;
    if (selection_of_lists(arguments->index, arguments->count, model_dataset_space(dataset->object),
                           &parts.file, error) < 0 ||
        conversion_open(&request, false, &parts.conversion, &parts.map, error) < 0)
        goto done;
    status = read_dense(&parts, arguments->buffer, error);
done:
    clear(&parts);
    return status < 0 ? transfer_name_in_error(dataset, false, error) : 0;
}

int transfer_measure(const vol_handle *dataset,
                     const H5VL_native_dataset_get_vlen_buf_size_t *query, error_report *error)
{
    transfer_parts parts;
    begin(&parts, dataset);
    conversion_request request = request_for(dataset, query->type_id, H5P_DEFAULT);
    void *unused = NULL;
    uint64_t size = 0;
    int status = -1;
    if (selection_of_file(query->space_id, H5P_DEFAULT, model_dataset_space(dataset->object),
                          &parts.file, error) < 0 ||
        conversion_open_measuring(&request, &size, &parts.conversion, &parts.map, error) < 0)
        goto done;
    unused = calloc(parts.file.plain.element_count + 1, 1);
    status = unused ? read_dense(&parts, unused, error) : error_no_memory(error);
    if (status == 0)
        *query->size = size;
done:
    free(unused);
    clear(&parts);
    return status < 0 ? transfer_name_in_error(dataset, false, error) : 0;
}
