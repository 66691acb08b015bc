#include "convert/inflate.h"

#include "codecs/shuffle.h"
#include "common/executor.h"
#include "source/part.h"
#include "source/source.h"
#include "vol/core/report.h"

#include <libdeflate.h>
#include <stdlib.h>

/* Chunks outside these sizes are left to HDF5, which is as quick with smaller ones, and needs less
 * memory for larger ones. */
enum {
    SMALLEST_CHUNK = 4 << 10,
    QUEUE_SIZE = 32 << 20
};

typedef struct deflated_chunk {
    const char *source;
    dataset_block block;  /* the whole chunk, even past the dataset's extent */
    dataset_block wanted; /* the part of it to deliver */
    bool is_shuffled;
    void *bytes;
    size_t size;
} deflated_chunk;

static bool is_plain_shuffle(hid_t list, size_t element_size)
{
    unsigned width = 0;
    size_t count = 1;
    return H5Pget_filter2(list, 0, NULL, &count, &width, 0, NULL, NULL) == H5Z_FILTER_SHUFFLE &&
           width == element_size;
}

/* Fills in what all of a dataset's chunks share. Gives false if HDF5 must decode them. */
static bool describe_chunks(hid_t dataset, size_t element_size, deflated_chunk *chunk)
{
    hid_t list = H5Dget_create_plist(dataset);
    int filters = H5Pget_layout(list) == H5D_CHUNKED ? H5Pget_nfilters(list) : 0;
    unsigned edge_options = 0;
    chunk->is_shuffled = filters == 2 && is_plain_shuffle(list, element_size);
    bool is_plain = filters == 1 + chunk->is_shuffled &&
                    H5Pget_filter2(list, chunk->is_shuffled, NULL, NULL, NULL, 0, NULL, NULL) ==
                        H5Z_FILTER_DEFLATE &&
                    H5Pget_chunk_opts(list, &edge_options) >= 0 && edge_options == 0 &&
                    H5Pget_chunk(list, MAX_RANK, chunk->block.shape) == (int)chunk->block.rank;
    id_close(list);
    hsize_t count = block_elements(&chunk->block);
    return is_plain && count <= QUEUE_SIZE / element_size && count * element_size >= SMALLEST_CHUNK;
}

/* Gives false for a chunk that is missing, skipped a filter or cannot be fetched. */
static bool fetch(hid_t dataset, const hsize_t *offset, deflated_chunk *chunk)
{
    hsize_t size = 0;
    uint32_t skipped_filters = 0;
    if (H5Dget_chunk_storage_size(dataset, offset, &size) < 0 || size == 0 ||
        size > 2 * (hsize_t)QUEUE_SIZE || !(chunk->bytes = malloc(size)))
        return false;
    chunk->size = size;
#if H5_VERSION_GE(2, 0, 0)
    herr_t status =
        H5Dread_chunk2(dataset, H5P_DEFAULT, offset, &skipped_filters, chunk->bytes, &chunk->size);
#else
    herr_t status = H5Dread_chunk(dataset, H5P_DEFAULT, offset, &skipped_filters, chunk->bytes);
#endif
    if (status >= 0 && skipped_filters == 0)
        return true;
    free(chunk->bytes);
    return false;
}

static int decode(void *context, size_t index, error_report *error)
{
    const inflate_queue *queue = context;
    const deflated_chunk *chunk = &queue->chunks[index];
    size_t size = block_elements(&chunk->block) * queue->into->type->size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    uint8_t *inflated = malloc(chunk->is_shuffled ? 2 * size : size);
    int status = 0;
    if (!inflater || !inflated) {
        status = error_no_memory(error);
    } else if (libdeflate_zlib_decompress(inflater, chunk->bytes, chunk->size, inflated, size,
                                          NULL) != LIBDEFLATE_SUCCESS) {
        status = error_set(error, ERROR_CORRUPT, "a chunk in %s is damaged: it does not inflate",
                           chunk->source);
    } else {
        if (chunk->is_shuffled)
            unshuffle_bytes(inflated + size, inflated, size, queue->into->type->size);
        part_deliver(chunk->is_shuffled ? inflated + size : inflated, &chunk->block, &chunk->wanted,
                     queue->into);
    }
    free(inflated);
    libdeflate_free_decompressor(inflater);
    return status;
}

static void empty(inflate_queue *queue)
{
    for (; queue->count > 0; queue->count--)
        free(queue->chunks[queue->count - 1].bytes);
    queue->decoded_size = 0;
}

int inflate_finish(inflate_queue *queue, error_report *error)
{
    int status = executor_for_each(queue->count, decode, queue, error);
    empty(queue);
    return status;
}

static int enqueue(inflate_queue *queue, const deflated_chunk *chunk, error_report *error)
{
    if (array_reserve(&queue->chunks, &queue->capacity, queue->count + 1, sizeof *chunk, error) <
        0) {
        free(chunk->bytes);
        return -1;
    }
    queue->chunks[queue->count++] = *chunk;
    queue->decoded_size += block_elements(&chunk->block) * queue->into->type->size;
    return queue->decoded_size < QUEUE_SIZE ? 0 : inflate_finish(queue, error);
}

/* The part in the dataset's own coordinates, extended back to the start of its first chunk. */
static dataset_block cover(const placed_dataset *dataset, const dataset_block *part,
                           const hsize_t *chunk_shape)
{
    dataset_block covered = {.rank = part->rank};
    for (unsigned axis = 0; axis < part->rank; axis++) {
        hsize_t start = part->start[axis] - dataset->origin[axis];
        covered.start[axis] = start - start % chunk_shape[axis];
        covered.shape[axis] = start + part->shape[axis] - covered.start[axis];
    }
    return covered;
}

int inflate_read(inflate_queue *queue, const char *source, const placed_dataset *from,
                 const dataset_block *part, error_report *error)
{
    deflated_chunk chunk = {.source = source, .block.rank = part->rank};
    if (source_is_store(from->id) || !describe_chunks(from->id, queue->into->type->size, &chunk))
        return source_read(from, part, queue->into, error);
    const dataset_block covered = cover(from, part, chunk.block.shape);
    dataset_block at = block_first(&covered, chunk.block.shape);
    do {
        for (unsigned axis = 0; axis < at.rank; axis++)
            chunk.block.start[axis] = from->origin[axis] + at.start[axis];
        chunk.wanted = block_overlap(&chunk.block, part);
        if ((fetch(from->id, at.start, &chunk)
                 ? enqueue(queue, &chunk, error)
                 : source_read(from, &chunk.wanted, queue->into, error)) < 0)
            return -1;
    } while (block_next(&covered, chunk.block.shape, &at));
    return 0;
}

void inflate_free(inflate_queue *queue)
{
    empty(queue);
    free(queue->chunks);
}
