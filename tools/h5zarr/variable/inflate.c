#include "variable/inflate.h"

#include "codecs/filters.h"
#include "codecs/shuffle.h"
#include "common/executor.h"
#include "source/part.h"
#include "source/source.h"
#include "vol/core/id.h"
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
    const deflated_chunk *chunk = &queue->list.chunks[index];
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

static void empty(deflated_list *list)
{
    for (; list->count > 0; list->count--)
        free(list->chunks[list->count - 1].bytes);
}

/* Takes over the chunk's bytes, even when it fails. */
static int add(deflated_list *list, deflated_chunk *chunk, error_report *error)
{
    int status =
        array_reserve(&list->chunks, &list->capacity, list->count + 1, sizeof *chunk, error);
    if (status == 0)
        list->chunks[list->count++] = *chunk;
    else
        free(chunk->bytes);
    chunk->bytes = NULL;
    return status;
}

/* What a chunk has past a source's edge must never come to show. */
static bool is_chunk_of_copy(const kept_chunks *kept, const deflated_chunk *chunk)
{
    const dataset_block *block = &chunk->block, *wanted = &chunk->wanted;
    for (unsigned axis = 0; axis < block->rank; axis++)
        if (block->shape[axis] != kept->chunk.shape[axis] ||
            block->start[axis] % block->shape[axis] != 0 ||
            wanted->start[axis] != block->start[axis] ||
            (wanted->shape[axis] != block->shape[axis] &&
             wanted->start[axis] + wanted->shape[axis] != kept->maximum[axis]))
            return false;
    return chunk->is_shuffled == kept->is_shuffled;
}

int inflate_finish(inflate_queue *queue, error_report *error)
{
    kept_chunks *kept = queue->kept;
    int status = executor_for_each(queue->list.count, decode, queue, error);
    for (size_t i = 0; kept && status == 0 && i < queue->list.count; i++)
        if (is_chunk_of_copy(kept, &queue->list.chunks[i])) {
            kept->elements += block_elements(&queue->list.chunks[i].wanted);
            status = add(&kept->list, &queue->list.chunks[i], error);
        }
    empty(&queue->list);
    queue->decoded_size = 0;
    return status;
}

static int enqueue(inflate_queue *queue, deflated_chunk *chunk, error_report *error)
{
    if (add(&queue->list, chunk, error) < 0)
        return -1;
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
    empty(&queue->list);
    free(queue->list.chunks);
}

bool kept_start(kept_chunks *kept, hid_t copy, const block_buffer *buffer)
{
    const model_type *type = buffer->type;
    if (!source_is_store(copy) || (type->kind != TYPE_INTEGER && type->kind != TYPE_FLOAT))
        return false;
    const model_object *dataset = handle_of_id(copy)->object;
    const zarr_array *array = model_dataset_metadata(dataset);
    const model_space *space = model_dataset_space(dataset);
    deflated_chunk form = {.block.rank = space->rank};
    hid_t own_type = H5Dget_type(copy);
    bool fits = array && H5Tequal(own_type, buffer->type_id) > 0 &&
                describe_chunks(copy, type->size, &form);
    id_close(own_type);
    *kept = (kept_chunks){copy, form.block, .is_shuffled = form.is_shuffled};
    for (unsigned axis = 0; fits && axis < space->rank; axis++) {
        kept->maximum[axis] = space->maximum[axis];
        fits = array->chunk_shape[axis] == form.block.shape[axis];
    }
    filter_pipeline filters = {block_elements(&form.block) * type->size, type->size,
                               form.is_shuffled, .compressor = FILTERS_ZLIB};
    return fits && filters_fit_chain(&filters, array->chain);
}

int kept_write(kept_chunks *kept, const dataset_block *block, error_report *error)
{
    int status = kept->elements == block_elements(block) ? 0 : 1;
    for (size_t i = 0; status == 0 && i < kept->list.count; i++) {
        const deflated_chunk *chunk = &kept->list.chunks[i];
        if (H5Dwrite_chunk(kept->copy, H5P_DEFAULT, 0, chunk->block.start, chunk->size,
                           chunk->bytes) < 0)
            status = error_from_hdf5(error, "cannot write its copy");
    }
    empty(&kept->list);
    kept->elements = 0;
    return status;
}

void kept_free(kept_chunks *kept)
{
    empty(&kept->list);
    free(kept->list.chunks);
}
