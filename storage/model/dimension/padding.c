/* Looks for another program's data between a dataset's extent and its stored shape. */
#include "storage/model/dimension/dimension.h"

#include <stdlib.h>
#include <string.h>

/* More padding than this is checked by listing the chunks, since few or none of them exist. */
enum {
    MOST_CHUNKS_TO_READ = 256,
    MOST_ELEMENTS_TO_READ = 16 << 20
};

typedef struct padding_check {
    gather_array *chunks;
    const zarr_array *metadata;
    const model_space *space;
    bool blank;
} padding_check;

static bool is_fill(const zarr_array *metadata, const uint8_t *element, size_t size)
{
    if (metadata->fill.size > 0)
        return size == metadata->fill.size && memcmp(element, metadata->fill.data, size) == 0;
    for (size_t i = 0; i < size; i++)
        if (element[i] || metadata->type.size == 0)
            return false;
    return true;
}

static int compare_with_fill(void *context, const void *stored, void *memory, size_t count,
                             error_report *error)
{
    padding_check *check = context;
    const zarr_array *metadata = check->metadata;
    const byte_view *views = stored;
    size_t size = metadata->type.size;
    (void)memory;
    (void)error;
    for (unsigned axis = check->space->rank; axis < metadata->rank; axis++)
        count *= metadata->shape[axis];
    for (size_t i = 0; check->blank && i < count; i++)
        check->blank = size ? is_fill(metadata, (const uint8_t *)stored + i * size, size)
                            : is_fill(metadata, views[i].data, views[i].size);
    return 0;
}

static int check_box(padding_check *check, const uint64_t *start, const uint64_t *end,
                     error_report *error)
{
    selection box;
    selection_set_all(&box, check->space->rank, check->metadata->shape);
    box.element_count = 1;
    for (unsigned axis = 0; axis < box.rank; axis++) {
        if (start[axis] >= end[axis])
            return 0;
        box.axes[axis] = (selection_axis){start[axis], 1, end[axis] - start[axis], 1, NULL};
        box.element_count *= box.axes[axis].count;
    }
    element_converter converter = {.to_memory = compare_with_fill, .context = check};
    element_map map = {.memory_size = 1, .converter = &converter};
    gather_transfer transfer = {.array = check->chunks, .file = &box, .map = &map};
    transfer.buffer = malloc(box.element_count);
    int status = transfer.buffer ? gather_read(&transfer, 1, error) : error_no_memory(error);
    free(transfer.buffer);
    return status;
}

/* The padding inside a box is one slab for each padded axis. */
static int check_slabs(padding_check *check, uint64_t *start, uint64_t *end, error_report *error)
{
    for (unsigned axis = 0; check->blank && axis < check->space->rank; axis++) {
        uint64_t extent = check->space->extent[axis];
        uint64_t first = start[axis];
        start[axis] = first > extent ? first : extent;
        if (check_box(check, start, end, error) < 0)
            return -1;
        start[axis] = first;
        end[axis] = end[axis] < extent ? end[axis] : extent;
    }
    return 0;
}

typedef struct chunk_positions {
    unsigned rank;
    const padding_check *check;
    byte_buffer corners;
} chunk_positions;

static int note_chunk(void *context, const uint64_t *position, uint64_t size, error_report *error)
{
    chunk_positions *found = context;
    const zarr_array *metadata = found->check->metadata;
    bool in_padding = false;
    (void)size;
    for (unsigned axis = 0; axis < found->rank; axis++) {
        uint64_t extent = found->check->space->extent[axis];
        in_padding |= extent < metadata->shape[axis] &&
                      position[axis] >= extent / metadata->chunk_shape[axis];
    }
    size_t bytes = in_padding ? found->rank * sizeof *position : 0;
    return buffer_append(&found->corners, position, bytes, error);
}

static int check_stored_chunks(padding_check *check, error_report *error)
{
    const zarr_array *metadata = check->metadata;
    chunk_positions found = {.rank = check->space->rank, .check = check};
    size_t step = found.rank * sizeof(uint64_t);
    int status = -1;
    if (gather_visit_chunks(check->chunks, note_chunk, &found, error) < 0)
        goto done;
    for (size_t at = 0; check->blank && at < found.corners.size; at += step) {
        uint64_t start[MAX_RANK] = {0};
        uint64_t end[MAX_RANK] = {0};
        memcpy(start, found.corners.data + at, step);
        for (unsigned axis = 0; axis < found.rank; axis++) {
            uint64_t length = metadata->chunk_shape[axis];
            start[axis] *= length;
            uint64_t rest = metadata->shape[axis] - start[axis];
            end[axis] = start[axis] + (length < rest ? length : rest);
        }
        if (check_slabs(check, start, end, error) < 0)
            goto done;
    }
    status = 0;
done:
    buffer_free(&found.corners);
    return status;
}

static bool padding_is_small(const zarr_array *metadata, const model_space *space)
{
    double elements = 1;
    double chunks = 1;
    double own_elements = 1;
    double own_chunks = 1;
    for (unsigned axis = 0; axis < space->rank; axis++) {
        uint64_t length = metadata->chunk_shape[axis];
        uint64_t shape = metadata->shape[axis];
        uint64_t across = shape / length + (shape % length > 0);
        uint64_t unpadded = space->extent[axis] == shape ? across : space->extent[axis] / length;
        elements *= (double)shape;
        own_elements *= (double)space->extent[axis];
        chunks *= (double)across;
        own_chunks *= (double)unpadded;
    }
    return elements < 0x1p53 && elements - own_elements <= MOST_ELEMENTS_TO_READ &&
           chunks - own_chunks <= MOST_CHUNKS_TO_READ;
}

int padding_is_blank(gather_array *chunks, const zarr_array *metadata, const model_space *space,
                     bool *blank, error_report *error)
{
    padding_check check = {chunks, metadata, space, true};
    uint64_t start[MAX_RANK] = {0};
    uint64_t end[MAX_RANK];
    memcpy(end, metadata->shape, sizeof end);
    int status = padding_is_small(metadata, space) ? check_slabs(&check, start, end, error)
                                                   : check_stored_chunks(&check, error);
    *blank = check.blank;
    /* Where chunks cannot be listed, the whole shape is shown, so that no data is hidden. */
    if (status < 0 && error->kind == ERROR_UNSUPPORTED) {
        *blank = false;
        return 0;
    }
    return status;
}
