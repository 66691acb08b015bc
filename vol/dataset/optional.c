/* The operations on datasets that only HDF5's native connector defines. */
#include "vol/core/operations.h"
#include "vol/dataset/dataset.h"
#include "vol/dataset/direct.h"
#include "vol/dataset/transfer.h"

#include <stdlib.h>
#include <string.h>

/* A chunk is in no one file, so it has no address. HADDR_UNDEF would say that it does not exist. */
static const haddr_t CHUNK_ADDRESS = 0;

/* Each pointer may be NULL, and so may the offset, for no chunk. */
static kv_status describe_chunk(direct_chunks *direct, const hsize_t *offset, bool exists,
                                unsigned *filter_mask, haddr_t *address, hsize_t *size,
                                error_report *error)
{
    hsize_t measured = 0;
    uint32_t mask = 0;
    kv_status status = KV_ABSENT;
    if (offset && (filter_mask || size))
        status = direct_measure(direct, offset, exists, &measured, &mask, error);
    else if (offset && !exists && chunks_has(direct->dataset->object, offset, &exists, error) < 0)
        status = KV_FAILED;
    else if (exists)
        status = KV_OK;
    if (status == KV_FAILED)
        return KV_FAILED;
    if (filter_mask)
        *filter_mask = mask;
    if (address)
        *address = status == KV_OK ? CHUNK_ADDRESS : HADDR_UNDEF;
    if (size)
        *size = status == KV_OK ? measured : 0;
    return status;
}

static void align_to_chunk(const chunk_grid *grid, const hsize_t *element, hsize_t *offset)
{
    for (unsigned axis = 0; axis < grid->rank; axis++)
        offset[axis] = element[axis] - element[axis] % grid->shape[axis];
}

static int describe_by_element(direct_chunks *direct,
                               const H5VL_native_dataset_get_chunk_info_by_coord_t *query,
                               error_report *error)
{
    hsize_t offset[MAX_RANK];
    align_to_chunk(&direct->grid, query->offset, offset);
    kv_status status =
        describe_chunk(direct, offset, false, query->filter_mask, query->addr, query->size, error);
    return status == KV_FAILED ? -1 : 0;
}

static int count_chunks(const direct_chunks *direct, hsize_t *count, error_report *error)
{
    const chunk_list *list;
    if (chunks_list_cached(direct->dataset, &direct->grid, &list, error) < 0)
        return -1;
    *count = list->count;
    return 0;
}

static int describe_by_index(direct_chunks *direct,
                             const H5VL_native_dataset_get_chunk_info_by_idx_t *query,
                             error_report *error)
{
    const chunk_list *list;
    if (chunks_list_cached(direct->dataset, &direct->grid, &list, error) < 0)
        return -1;
    hsize_t offset[MAX_RANK];
    bool exists = query->chk_index < list->count;
    if (exists)
        grid_offset(&direct->grid, list->numbers[query->chk_index], offset);
    if (exists && query->offset)
        memcpy(query->offset, offset, direct->grid.rank * sizeof *offset);
    kv_status status = describe_chunk(direct, exists ? offset : NULL, exists, query->filter_mask,
                                      query->addr, query->size, error);
    return status == KV_FAILED ? -1 : 0;
}

/* It has a list of its own, not the cached one, since the operator may write. */
static int iterate(direct_chunks *direct, H5D_chunk_iter_op_t visit, void *context,
                   herr_t *op_result, error_report *error)
{
    chunk_list list;
    int status = -1;
    if (chunks_list(direct->dataset->object, &direct->grid, &list, error) < 0)
        return -1;
    for (size_t i = 0; i < list.count && *op_result == H5_ITER_CONT; i++) {
        hsize_t offset[MAX_RANK];
        hsize_t size;
        uint32_t mask;
        grid_offset(&direct->grid, list.numbers[i], offset);
        kv_status found = direct_measure(direct, offset, true, &size, &mask, error);
        if (found == KV_FAILED)
            goto done;
        if (found == KV_OK)
            *op_result = visit(offset, mask, CHUNK_ADDRESS, size, context);
    }
    status = 0;
done:
    free(list.numbers);
    return status;
}

static int require_chunk(kv_status status, error_report *error)
{
    if (status == KV_ABSENT)
        return error_set(error, ERROR_INVALID, "the chunk's storage is not allocated");
    return status == KV_OK ? 0 : -1;
}

static int get_chunk_size(direct_chunks *direct,
                          const H5VL_native_dataset_get_chunk_storage_size_t *query,
                          error_report *error)
{
    hsize_t offset[MAX_RANK];
    align_to_chunk(&direct->grid, query->offset, offset);
    return require_chunk(describe_chunk(direct, offset, false, NULL, NULL, query->size, error),
                         error);
}

static int read_chunk(direct_chunks *direct, H5VL_native_dataset_chunk_read_t *request,
                      error_report *error)
{
    byte_view encoded;
    if (require_chunk(direct_read(direct, request->offset, &encoded, &request->filters, error),
                      error) < 0)
        return -1;
#if H5_VERSION_GE(2, 0, 0)
    if (request->buf_size) {
        bool fits = request->buf && encoded.size <= *request->buf_size;
        *request->buf_size = encoded.size;
        if (!fits)
            return 0;
    }
#endif
    memcpy(request->buf, encoded.data, encoded.size);
    return 0;
}

static int write_chunk(direct_chunks *direct, const H5VL_native_dataset_chunk_write_t *request,
                       error_report *error)
{
    if (handle_check_writable(direct->dataset, error) < 0)
        return -1;
    return direct_write(direct, request->offset, (byte_view){request->buf, request->size},
                        request->filters, error);
}

static int dispatch_on_chunks(direct_chunks *direct, H5VL_optional_args_t *operation,
                              herr_t *op_result, error_report *error)
{
    H5VL_native_dataset_optional_args_t *arguments = operation->args;
    switch (operation->op_type) {
    case H5VL_NATIVE_DATASET_GET_CHUNK_INDEX_TYPE:
        /* A store has none of HDF5's chunk indexes. A B-tree is the one that suits any dataset. */
        *arguments->get_chunk_idx_type.idx_type = H5D_CHUNK_IDX_BTREE;
        return 0;
    case H5VL_NATIVE_DATASET_GET_CHUNK_STORAGE_SIZE:
        return get_chunk_size(direct, &arguments->get_chunk_storage_size, error);
    case H5VL_NATIVE_DATASET_GET_CHUNK_INFO_BY_COORD:
        return describe_by_element(direct, &arguments->get_chunk_info_by_coord, error);
    case H5VL_NATIVE_DATASET_CHUNK_READ:
        return read_chunk(direct, &arguments->chunk_read, error);
    case H5VL_NATIVE_DATASET_CHUNK_WRITE:
        return write_chunk(direct, &arguments->chunk_write, error);
    case H5VL_NATIVE_DATASET_GET_NUM_CHUNKS:
        return count_chunks(direct, arguments->get_num_chunks.nchunks, error);
    case H5VL_NATIVE_DATASET_GET_CHUNK_INFO_BY_IDX:
        return describe_by_index(direct, &arguments->get_chunk_info_by_idx, error);
    default:
        return iterate(direct, arguments->chunk_iter.op, arguments->chunk_iter.op_data, op_result,
                       error);
    }
}

static int serve_chunks(const vol_handle *dataset, H5VL_optional_args_t *operation,
                        herr_t *op_result, error_report *error)
{
    direct_chunks direct;
    if (direct_open(dataset, &direct, error) < 0)
        return -1;
    int status = dispatch_on_chunks(&direct, operation, op_result, error);
    direct_close(&direct);
    return status;
}

int dataset_optional(const vol_handle *dataset, H5VL_optional_args_t *operation, herr_t *op_result,
                     error_report *error)
{
    H5VL_native_dataset_optional_args_t *arguments = operation->args;
    switch (operation->op_type) {
    case OPERATION_READ_INDEXED:
        return transfer_read_indexed(dataset, operation->args, error);
    case H5VL_NATIVE_DATASET_GET_OFFSET:
        *arguments->get_offset.offset = HADDR_UNDEF;
        return 0;
    case H5VL_NATIVE_DATASET_GET_VLEN_BUF_SIZE:
        return transfer_measure(dataset, &arguments->get_vlen_buf_size, error);
    case H5VL_NATIVE_DATASET_FORMAT_CONVERT:
        return error_set(error, ERROR_UNSUPPORTED,
                         "a dataset in a Zarr store has no HDF5 format version");
    default:
        if (!dataset_optional_flags(operation->op_type))
            return error_set(error, ERROR_UNSUPPORTED,
                             "a dataset in a Zarr store has no such operation");
        return serve_chunks(dataset, operation, op_result, error);
    }
}

uint64_t dataset_optional_flags(int operation)
{
    switch (operation) {
    case H5VL_NATIVE_DATASET_GET_CHUNK_INDEX_TYPE:
    case H5VL_NATIVE_DATASET_GET_CHUNK_STORAGE_SIZE:
    case H5VL_NATIVE_DATASET_GET_NUM_CHUNKS:
    case H5VL_NATIVE_DATASET_GET_CHUNK_INFO_BY_IDX:
    case H5VL_NATIVE_DATASET_GET_CHUNK_INFO_BY_COORD:
    case H5VL_NATIVE_DATASET_GET_OFFSET:
        return H5VL_OPT_QUERY_SUPPORTED | H5VL_OPT_QUERY_QUERY_METADATA;
    case H5VL_NATIVE_DATASET_CHUNK_ITER:
        return H5VL_OPT_QUERY_SUPPORTED | H5VL_OPT_QUERY_QUERY_METADATA | H5VL_OPT_QUERY_NO_ASYNC;
    case H5VL_NATIVE_DATASET_CHUNK_READ:
    case H5VL_NATIVE_DATASET_GET_VLEN_BUF_SIZE:
        return H5VL_OPT_QUERY_SUPPORTED | H5VL_OPT_QUERY_READ_DATA;
    case H5VL_NATIVE_DATASET_CHUNK_WRITE:
        return H5VL_OPT_QUERY_SUPPORTED | H5VL_OPT_QUERY_WRITE_DATA;
    default:
        return 0;
    }
}
