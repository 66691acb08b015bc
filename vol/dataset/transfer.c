/* Reads and writes of datasets in stores. */
#include "vol/dataset/transfer.h"

#include "storage/model/dataset/dataset.h"
#include "storage/model/team/team.h"
#include "vol/translate/conversion/conversion.h"
#include "vol/mpi/parallel.h"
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

static int blame(const vol_handle *dataset, bool writing, error_report *error)
{
    char *path = NULL;
    error_report unused;
    if (model_object_path(dataset->object, &path, &unused) < 0)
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

static int translate(const transfer_batch *batch, size_t i, bool writing, transfer_parts *parts,
                     gather_transfer *transfer, error_report *error)
{
    const vol_handle *dataset = parts->dataset;
    conversion_request request = request_for(dataset, batch->memory_types[i], batch->transfer_list);
    if (selection_of_file(batch->file_spaces[i], batch->transfer_list,
                          model_dataset_space(dataset->object), &parts->file, error) < 0 ||
        select_memory(parts, batch->memory_spaces[i], transfer, error) < 0 ||
        conversion_open(&request, writing, &parts->conversion, &parts->map, error) < 0)
        return -1;
    return attach(parts, writing, transfer, error);
}

static int run_batch(const transfer_batch *batch, void *const buffers[], bool writing,
                     transfer_parts *parts, gather_transfer *transfers, error_report *error)
{
    size_t count = 0;
    int result = 0;
    for (size_t i = 0; i < batch->count && result == 0; i++) {
        begin(&parts[count], batch->datasets[i]);
        transfers[count] = (gather_transfer){.buffer = buffers[i]};
        if (translate(batch, i, writing, &parts[count], &transfers[count], error) < 0)
            result = blame(batch->datasets[i], writing, error);
        if (transfers[count].array)
            count++;
        else
            clear(&parts[count]);
    }
    if (batch->count > 0 && model_file_has_team(handle_model_file(batch->datasets[0])))
        result = parallel_transfer(batch, transfers, count, writing, result, error);
    else if (result == 0)
        result = (writing ? gather_write : gather_read)(transfers, count, error);
    for (size_t i = 0; i < count; i++) {
        if (transfers[i].failed)
            blame(parts[i].dataset, writing, error);
        clear(&parts[i]);
    }
    return result;
}

static int run(const transfer_batch *batch, void *const buffers[], bool writing,
               error_report *error)
{
    if (batch->count <= 1) {
        transfer_parts parts;
        gather_transfer transfer;
        return run_batch(batch, buffers, writing, &parts, &transfer, error);
    }
    transfer_parts *parts = calloc(batch->count, sizeof *parts);
    gather_transfer *transfers = calloc(batch->count, sizeof *transfers);
    int result = parts && transfers ? run_batch(batch, buffers, writing, parts, transfers, error)
                                    : error_no_memory(error);
    free(parts);
    free(transfers);
    return result;
}

int transfer_read(const transfer_batch *batch, void *const buffers[], error_report *error)
{
    return run(batch, buffers, false, error);
}

int transfer_write(const transfer_batch *batch, const void *const buffers[], error_report *error)
{
    return run(batch, (void *const *)buffers, true, error);
}

static int read_dense(transfer_parts *parts, void *buffer, error_report *error)
{
    gather_transfer transfer = {.buffer = buffer};
    if (attach(parts, false, &transfer, error) < 0)
        return -1;
    return transfer.array ? gather_read(&transfer, 1, error) : 0;
}

static int select_axis(vol_selection *selected, unsigned d, const hsize_t *index, hsize_t count,
                       error_report *error)
{
    uint64_t *positions = calloc(count ? count : 1, sizeof *positions);
    if (!positions)
        return error_no_memory(error);
    selected->lists[selected->list_count++] = positions;
    selected->plain.axes[d] = (selection_axis){.count = count, .index = positions};
    for (hsize_t i = 0; i < count; i++) {
        positions[i] = index[i];
        if (index[i] >= selected->plain.extent[d])
            return error_set(error, ERROR_INVALID, "index %llu is outside axis %u, of length %llu",
                             (unsigned long long)index[i], d,
                             (unsigned long long)selected->plain.extent[d]);
    }
    return 0;
}

static int select_lists(const model_space *space, const hsize_t *const index[],
                        const hsize_t count[], vol_selection *selected, error_report *error)
{
    selection *plain = &selected->plain;
    if (space->rank > 0 && !index)
        return error_set(error, ERROR_INVALID, "the array of index lists is NULL");
    selection_set_all(plain, space->rank, space->extent);
    plain->element_count = space->is_null ? 0 : 1;
    for (unsigned d = 0; d < space->rank; d++) {
        if (index[d] && !count)
            return error_set(error, ERROR_INVALID, "the array of counts is NULL");
        if (index[d] && select_axis(selected, d, index[d], count[d], error) < 0)
            return -1;
        if (__builtin_mul_overflow(plain->element_count, plain->axes[d].count,
                                   &plain->element_count))
            return error_set(error, ERROR_INVALID, "the lists select over 2^64 elements");
    }
    return 0;
}

int transfer_read_indexed(const vol_handle *dataset, hid_t memory_type,
                          const hsize_t *const index[], const hsize_t count[], void *buffer,
                          error_report *error)
{
    transfer_parts parts;
    begin(&parts, dataset);
    conversion_request request = request_for(dataset, memory_type, H5P_DEFAULT);
    int result = 0;
    if (select_lists(model_dataset_space(dataset->object), index, count, &parts.file, error) < 0 ||
        conversion_open(&request, false, &parts.conversion, &parts.map, error) < 0 ||
        read_dense(&parts, buffer, error) < 0)
        result = blame(dataset, false, error);
    clear(&parts);
    return result;
}

int transfer_measure(const vol_handle *dataset, hid_t memory_type, hid_t file_space, uint64_t *size,
                     error_report *error)
{
    transfer_parts parts;
    begin(&parts, dataset);
    conversion_request request = request_for(dataset, memory_type, H5P_DEFAULT);
    void *unused = NULL;
    *size = 0;
    int result = selection_of_file(file_space, H5P_DEFAULT, model_dataset_space(dataset->object),
                                   &parts.file, error);
    if (result == 0)
        result = conversion_open_measuring(&request, size, &parts.conversion, &parts.map, error);
    if (result == 0) {
        unused = calloc(parts.file.plain.element_count + 1, 1);
        result = unused ? read_dense(&parts, unused, error) : error_no_memory(error);
    }
    free(unused);
    clear(&parts);
    return result < 0 ? blame(dataset, false, error) : 0;
}
