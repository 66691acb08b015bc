/* Records in a cached chunk's mask which bytes a write has set. */
#include "storage/gather/cache/fields.h"
#include "storage/gather/cache/mask.h"
#include "storage/gather/copy/copy.h"

static void mark_field(uint8_t *mask, const element_span *span, size_t element_size, size_t offset,
                       size_t size)
{
    const span_side side = span->chunk;
    uint64_t count = span->count;
    for (uint64_t i = 0; i < count; i++)
        mask_set(mask, side_offset(&side, i) * element_size + offset, size);
}

void copier_mark(const copier *work, const element_span *span)
{
    uint8_t *mask = work->written->mask;
    if (!mask)
        return;
    const element_map *map = work->plan->transfer->map;
    size_t size = work->plan->array->element_size;
    if (map->converter && map->converter->fields)
        for (uint64_t i = 0; i < span->count; i++)
            fields_add(work->written, side_offset(&span->chunk, i), map->converter->fields);
    else if (!work->plan->whole_values)
        for (size_t i = 0; i < map->step_count; i++)
            mark_field(mask, span, size, map->steps[i].stored_offset, map->steps[i].stored_size);
    else if (side_is_contiguous(&span->chunk, span->count))
        mask_set(mask, side_offset(&span->chunk, 0) * size, span->count * size);
    else
        mark_field(mask, span, size, 0, size);
}
