/* The operations on datasets that only HDF5's native connector defines. */
#include "storage/model/dataset/dataset.h"
#include "vol/dataset/dataset.h"
#include "vol/dataset/direct.h"
#include "vol/dataset/transfer.h"
#include "vol/core/open_file.h"

#include <stdlib.h>
#include <string.h>

/* A chunk is in no one file, so it has no address. HADDR_UNDEF would say that it does not exist. */
static const haddr_t CHUNK_ADDRESS = 0;

/* Each pointer may be NULL. A chunk that does not exist has no offset. */
static int describe_chunk(direct_chunks *direct, const hsize_t *offset, unsigned *filter_mask,
                          haddr_t *address, hsize_t *size, error_report *error)
{
    hsize_t measured = 0;
    uint32_t mask = 0;
    if (offset && (filter_mask || size) && direct_measure(direct, offset, &measured, &mask, error))
        return -1;
    if (filter_mask)
        *filter_mask = mask;
    if (address)
        *address = offset ? CHUNK_ADDRESS : HADDR_UNDEF;
    if (size)
        *size = measured;
    return 0;
}

static int describe_by_element(direct_chunks *direct,
                               const H5VL_native_dataset_get_chunk_info_by_coord_t *query,
                               error_report *error)
{
    hsize_t offset[MAX_RANK];
    for (unsigned axis = 0; axis < direct->grid.rank; axis++)
        offset[axis] = query->offset[axis] - query->offset[axis] % direct->grid.shape[axis];
    bool exists;
    if (chunks_has(direct->dataset->object, offset, &exists, error))
        return -1;
    return describe_chunk(direct, exists ? offset : NULL, query->filter_mask, query->addr,
                          query->size, error);
}

static int get_list(const direct_chunks *direct, const chunk_list **list, error_report *error)
{
    const vol_handle *dataset = direct->dataset;
    return listings_get(&dataset->file->listings, dataset->object, &direct->grid, list, error);
}

static int count_chunks(const direct_chunks *direct, hsize_t *count, error_report *error)
{
    const chunk_list *list;
    if (get_list(direct, &list, error))
        return -1;
    *count = list->count;
    return 0;
}

static int describe_by_index(direct_chunks *direct,
                             const H5VL_native_dataset_get_chunk_info_by_idx_t *query,
                             error_report *error)
{
    const chunk_list *list;
    if (get_list(direct, &list, error))
        return -1;
    if (query->chk_index >= list->count)
        return describe_chunk(direct, NULL, query->filter_mask, query->addr, query->size, error);
    hsize_t offset[MAX_RANK];
    grid_offset(&direct->grid, list->numbers[query->chk_index], offset);
    if (query->offset)
        memcpy(query->offset, offset, direct->grid.rank * sizeof *offset);
    return describe_chunk(direct, offset, query->filter_mask, query->addr, query->size, error);
}

/* Over a list of its own, since the operator may write. */
static int iterate(direct_chunks *direct, H5D_chunk_iter_op_t visit, void *context, herr_t *verdict,
                   error_report *error)
{
    chunk_list list;
    int status = chunks_list(direct->dataset->object, &direct->grid, &list, error);
    for (size_t i = 0; status == 0 && i < list.count && *verdict == H5_ITER_CONT; i++) {
        hsize_t offset[MAX_RANK];
        hsize_t size;
        uint32_t mask;
        grid_offset(&direct->grid, list.numbers[i], offset);
        status = direct_measure(direct, offset, &size, &mask, error);
        if (status == 0)
            *verdict = visit(offset, mask, CHUNK_ADDRESS, size, context);
    }
    free(list.numbers);
    return status;
}

static int check_exists(const direct_chunks *direct, const hsize_t *offset, error_report *error)
{
    bool exists;
    if (chunks_has(direct->dataset->object, offset, &exists, error))
        return -1;
    return exists ? 0 : error_set(error, ERROR_INVALID, "the chunk's storage is not allocated");
}

static int get_chunk_size(direct_chunks *direct,
                          const H5VL_native_dataset_get_chunk_storage_size_t *query,
                          error_report *error)
{
    if (check_exists(direct, query->offset, error))
        return -1;
    return describe_by_element(direct,
                               &(H5VL_native_dataset_get_chunk_info_by_coord_t){
                                   .offset = query->offset, .size = query->size},
                               error);
}

static int read_chunk(direct_chunks *direct, H5VL_native_dataset_chunk_read_t *request,
                      error_report *error)
{
    byte_view encoded;
    if (check_exists(direct, request->offset, error) ||
        direct_read(direct, request->offset, &encoded, &request->filters, error))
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
    if (handle_check_writable(direct->dataset, error))
        return -1;
    return direct_write(direct, request->offset, (byte_view){request->buf, request->size},
                        request->filters, error);
}

static int serve_chunks(direct_chunks *direct, H5VL_optional_args_t *operation, herr_t *verdict,
                        error_report *error)
{
    H5VL_native_dataset_optional_args_t *arguments = operation->args;
    switch (operation->op_type) {
    case H5VL_NATIVE_DATASET_GET_CHUNK_INDEX_TYPE:
        /* Keys are no index of HDF5's. This is the one that any dataset may have. */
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
        return iterate(direct, arguments->chunk_iter.op, arguments->chunk_iter.op_data, verdict,
                       error);
    }
}

static int get_vlen_size(const vol_handle *dataset,
                         const H5VL_native_dataset_get_vlen_buf_size_t *query, error_report *error)
{
    uint64_t size = 0;
    if (transfer_measure(dataset, query->type_id, query->space_id, &size, error))
        return -1;
    *query->size = size;
    return 0;
}

int dataset_optional(const vol_handle *dataset, H5VL_optional_args_t *arguments, herr_t *verdict,
                     error_report *error)
{
    H5VL_native_dataset_optional_args_t *native = arguments->args;
    if (!dataset_optional_flags(arguments->op_type))
        return error_set(error, ERROR_UNSUPPORTED, "a dataset in a Zarr store has no %s",
                         arguments->op_type == H5VL_NATIVE_DATASET_FORMAT_CONVERT
                             ? "HDF5 format version"
                             : "such operation");
    if (arguments->op_type == H5VL_NATIVE_DATASET_GET_OFFSET) {
        *native->get_offset.offset = HADDR_UNDEF;
        return 0;
    }
    if (arguments->op_type == H5VL_NATIVE_DATASET_GET_VLEN_BUF_SIZE)
        return get_vlen_size(dataset, &native->get_vlen_buf_size, error);

    direct_chunks direct;
    int status = direct_open(dataset, &direct, error);
    if (status == 0)
        status = serve_chunks(&direct, arguments, verdict, error);
    direct_close(&direct);
    return status;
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
