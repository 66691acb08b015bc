/* The smallest reads, for which a plan would cost several times the copy. */
#include "common/stats.h"
#include "storage/gather/read/read.h"

#include <string.h>

/* Whether the elements are neighbours along the last axis. */
static bool is_one_row(const selection *selected)
{
    if (selected->form != SELECTION_PRODUCT)
        return false;
    for (unsigned d = 0; d < selected->rank; d++)
        if (selected->axes[d].index)
            return false;
    if (selected->rank == 0)
        return true;
    const selection_axis *last = &selected->axes[selected->rank - 1];
    return last->stride == 1 && last->block == 1 && last->count == selected->element_count;
}

static bool is_plain_row(const gather_transfer *transfer)
{
    const gather_array *array = transfer->array;
    const element_map *map = transfer->map;
    return !map->converter && map->step_count == 0 && map->memory_size == array->element_size &&
           !array->variable && transfer->file->rank == array->rank &&
           transfer->file->element_count > 0 && is_one_row(transfer->file) &&
           (!transfer->memory || is_one_row(transfer->memory));
}

bool read_cached_row(const gather_transfer *transfer)
{
    if (!is_plain_row(transfer))
        return false;
    const gather_array *array = transfer->array;
    uint64_t position[MAX_RANK];
    uint64_t offset = 0;
    for (unsigned d = 0; d < array->rank; d++) {
        const selection_axis *selected = &transfer->file->axes[d];
        uint64_t within = selected->start % array->axes[d].chunk;
        if (selected->count > array->axes[d].chunk - within)
            return false;
        position[d] = selected->start / array->axes[d].chunk;
        offset += within * array->axes[d].chunk_step;
    }
    size_t size = array->element_size;
    size_t bytes = transfer->file->element_count * size;
    cached_chunk *chunk = bytes <= INLINE_COPY ? cache_find(array, position) : NULL;
    /* Reading a prefetched chunk must prefetch the next ones, which only a planned read does. */
    if (!chunk || chunk->loading || chunk->evict_after_read || !chunk->valid || !chunk->data)
        return false;
    uint64_t place = transfer->memory ? selection_product_offset(transfer->memory, 0) : 0;
    memcpy((uint8_t *)transfer->buffer + place * size, chunk->data + offset * size, bytes);
    cache_touch(chunk);
    stats_add(STATS_CACHE_HITS, 1);
    return true;
}
