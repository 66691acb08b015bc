/* The cache's budget, and the arrays that share it. */
#include "common/runtime.h"
#include "storage/gather/cache/internal.h"

#include <stdlib.h>

enum {
    RESERVE = 16 << 20
};

static uint64_t capacity;
static unsigned generation;
static uint64_t last_serial;
static uint64_t call_number;
static list_link arrays = {&arrays, &arrays};

void gather_drain(gather_array *array)
{
    cache_enter();
    while (array->jobs > 0)
        executor_step(&gather_jobs);
}

cached_chunk *cache_claim(cached_object *object, size_t slot, error_report *error)
{
    cached_chunk *chunk = cache_claim_compact(object, slot, error);
    if (!chunk || chunk->data)
        return chunk;
    if (chunk_is_compact(chunk))
        cache_make_room(object->array->chunk_bytes);
    if (chunk_add_bytes(chunk, error) == 0)
        return chunk;
    cache_unpin(chunk, false);
    return NULL;
}

void cache_expand(cached_chunk *chunk)
{
    if (!chunk->data && chunk_is_compact(chunk) &&
        cache_claim(chunk->object, chunk->slot, ERROR_IGNORED))
        cache_unpin(chunk, true);
}

void cache_keep_index(cached_object *object, shard_index *index)
{
    cache_drop_index(object);
    if (!cache_make_room(object_index_size(object->array))) {
        free(index);
        return;
    }
    object->index = index;
    cache_totals.used += object_index_size(object->array);
    cache_touch_index(object);
}

static void drop_oldest(void)
{
    cache_use *use = CONTAINER_OF(cache_totals.droppable.next, cache_use, link);
    cached_chunk *chunk = use->is_index ? NULL : CONTAINER_OF(use, cached_chunk, use);
    cached_object *object = chunk ? chunk->object : CONTAINER_OF(use, cached_object, index_use);
    object->holds++;
    if (chunk)
        chunk_evict(chunk);
    else
        cache_drop_index(object);
    cache_release(object);
}

bool cache_make_room(uint64_t bytes)
{
    uint64_t limit = capacity + cache_reserve();
    while (cache_totals.used + bytes > limit && !list_is_empty(&cache_totals.droppable))
        drop_oldest();
    return cache_totals.used + bytes <= limit;
}

uint64_t cache_reserve(void)
{
    return cache_totals.failed_objects > 0 ? RESERVE : 0;
}

bool cache_has_dirty(void)
{
    return cache_totals.dirty_objects > 0;
}

uint64_t cache_waiting_bytes(void)
{
    return cache_totals.waiting_bytes;
}

uint64_t cache_capacity(void)
{
    return capacity;
}

bool cache_suits(const gather_array *array, uint64_t chunk_count)
{
    /* One chunk is in memory while it is worked on in any case, however large. */
    return saturating_product(chunk_count, array->chunk_bytes + array->heap_bytes + BOOKKEEPING) <=
               capacity ||
           (chunk_count == 1 && capacity > 0);
}

static void forget_chunk(cached_chunk *chunk)
{
    if (chunk->dirty)
        chunk->valid = chunk->complete && chunk->data;
    else
        chunk_drop(chunk);
}

void cache_forget(gather_array *array)
{
    objects_visit(array, cache_drop_index, forget_chunk);
}

void cache_add_array(gather_array *array)
{
    cache_enter();
    array->serial = ++last_serial;
    list_init(&array->waiting);
    list_init(&array->failed);
    list_append(&arrays, &array->link);
}

void cache_remove_array(gather_array *array)
{
    objects_visit(array, cache_drop_index, chunk_drop);
    map_free(&array->objects);
    list_remove(&array->link);
}

/* In a forked child the parent's waiting writes count as failed ones, so they can be read, and are
 * neither evicted nor stored. */
static void inherit_object(cached_object *object)
{
    object->holds = object->jobs = 0;
    object->storing = false;
    if (object->dirty_count > 0)
        object_set_failed(object, true);
    cache_relist(object);
}

static void inherit_chunk(cached_chunk *chunk)
{
    bool keep = !chunk->loading;
    chunk->loading = false;
    chunk->pins = 0;
    cache_pin(chunk);
    cache_unpin(chunk, keep);
}

static void inherit_arrays(void)
{
    generation = runtime_generation();
    for (list_link *link = arrays.next; link != &arrays; link = link->next) {
        gather_array *array = CONTAINER_OF(link, gather_array, link);
        array->jobs = array->store_state->jobs = 0;
        array->is_inherited = true;
        array->guard.hides_growth = false;
        objects_visit(array, inherit_object, inherit_chunk);
    }
}

uint64_t cache_call_number(void)
{
    return call_number;
}

void cache_enter(void)
{
    call_number++;
    if (generation != runtime_generation())
        inherit_arrays();
    if (capacity != runtime_cache_size()) {
        capacity = runtime_cache_size();
        cache_make_room(0);
    }
}
