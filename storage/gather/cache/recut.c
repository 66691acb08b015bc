#include "storage/gather/cache/recut.h"

#include "storage/gather/cache/cache.h"
#include "storage/gather/cache/mask.h"

#include <string.h>

enum {
    MOST_ELEMENTS = 8192, /* since each may get a chunk of its own */
    HEAVY_CHUNK = 16 << 20,
    ENOUGH_LARGE = 3, /* fewer large elements say nothing about those to come */
};

typedef int (*element_visitor)(void *context, const cached_chunk *chunk, size_t index);

static uint64_t most_written(const gather_array *array)
{
    return saturating_product(array->dirty_objects, array->slot_count * array->chunk_elements);
}

bool gather_may_recut(const gather_array *array)
{
    return array->variable && !array->has_stored && !array_has_document(array) &&
           !array->is_inherited && array->chunk_elements > 1 &&
           (array->dirty_objects <= 1 || most_written(array) <= MOST_ELEMENTS);
}

bool recut_is_worth_waiting_for(const gather_array *array)
{
    return gather_may_recut(array) && most_written(array) < MOST_ELEMENTS &&
           array->dirty_objects * array->slot_count * array->heap_bytes < HEAVY_CHUNK;
}

static int visit_chunk(const cached_chunk *chunk, element_visitor visit, void *context)
{
    const gather_array *array = chunk->object->array;
    size_t size = array->element_size, end = array->chunk_bytes;
    /* Such elements are only partly in the cache. */
    if (chunk->fields)
        return -1;
    for (size_t at = 0; at < end; at += size) {
        if (chunk->mask && (at = mask_find_written(chunk->mask, at, end)) == end)
            break;
        if (visit(context, chunk, at / size) < 0)
            return -1;
    }
    return 0;
}

static int visit_written(const gather_array *array, element_visitor visit, void *context)
{
    const cached_object *object;
    for (size_t cursor = 0; (object = map_next(&array->objects, &cursor));)
        for (size_t slot = 0; slot < array->slot_count; slot++) {
            const cached_chunk *chunk = object->chunks[slot];
            if (chunk && chunk->dirty && visit_chunk(chunk, visit, context) < 0)
                return -1;
        }
    return 0;
}

typedef struct census {
    size_t count;
    uint64_t largest[ENOUGH_LARGE]; /* in descending order */
} census;

static int weigh(void *context, const cached_chunk *chunk, size_t index)
{
    census *seen = context;
    size_t count = chunk->object->array->element_size / sizeof(byte_view);
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += ((const byte_view *)chunk->data)[index * count + i].size;
    for (size_t i = 0; i < ENOUGH_LARGE; i++) {
        uint64_t smaller = lesser(size, seen->largest[i]);
        seen->largest[i] = greater(size, seen->largest[i]);
        size = smaller;
    }
    return ++seen->count > MOST_ELEMENTS ? -1 : 0;
}

uint64_t gather_unforeseen_size(gather_array *array, uint64_t count, uint64_t size)
{
    census seen = {0};
    bool will_be_heavy =
        saturating_product(lesser(count, array->chunk_elements), size) > HEAVY_CHUNK;
    /* Looking again only after some growth keeps the cost of a write constant. */
    if (!will_be_heavy && array->heap_bytes <= greater(HEAVY_CHUNK, array->weighed_heap / 8 * 9))
        return 0;
    array->weighed_heap = array->heap_bytes;
    if (visit_written(array, weigh, &seen) < 0)
        return 0;
    size = greater(will_be_heavy ? size : 0, seen.largest[ENOUGH_LARGE - 1]);
    return saturating_product(size, array->chunk_elements) > HEAVY_CHUNK ? size : 0;
}

typedef struct recutter {
    gather_array *to;
    error_report *error;
} recutter;

static int put_element(cached_chunk *chunk, size_t index, const uint8_t *element,
                       error_report *error)
{
    size_t size = chunk->object->array->element_size;
    if (cache_begin_write(chunk, false, error) < 0)
        return -1;
    byte_view *views = memcpy(chunk->data + index * size, element, size);
    if (chunk_adopt_values(chunk, views, size / sizeof *views, error) < 0)
        return -1;
    mask_set(chunk->mask, index * size, size);
    cache_end_write(chunk);
    return 0;
}

static int move_element(void *context, const cached_chunk *old, size_t index)
{
    const recutter *work = context;
    const gather_array *from = old->object->array;
    uint64_t chunk_position[MAX_RANK], position[MAX_RANK];
    size_t new_index = 0;
    array_chunk_position(from, old->object->position, old->slot, chunk_position);
    for (unsigned d = 0; d < from->rank; d++) {
        const array_axis *before = &from->axes[d], *after = &work->to->axes[d];
        uint64_t at =
            chunk_position[d] * before->chunk + index / before->chunk_step % before->chunk;
        chunk_position[d] = at / after->chunk;
        new_index += at % after->chunk * after->chunk_step;
    }
    size_t slot = array_locate(work->to, chunk_position, position);
    cached_object *object = cache_hold(work->to, position, work->error);
    if (!object)
        return -1;
    int status = -1;
    cached_chunk *chunk = cache_claim(object, slot, work->error);
    if (chunk) {
        status = put_element(chunk, new_index, old->data + index * from->element_size, work->error);
        cache_unpin(chunk, true);
    }
    cache_release(object);
    return status;
}

int gather_recut(const gather_array *from, gather_array *to, error_report *error)
{
    return visit_written(from, move_element, &(recutter){to, error});
}
