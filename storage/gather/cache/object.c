/* Cached objects: their holds, their jobs, and the lists on which they wait to be stored. */
#include "storage/gather/cache/internal.h"

#include <stdlib.h>
#include <string.h>

struct cache_totals cache_totals = {
    .droppable = {&cache_totals.droppable, &cache_totals.droppable}};
static uint64_t last_write;

static size_t position_size(const gather_array *array)
{
    return array->rank * sizeof(uint64_t);
}

static size_t object_size(const gather_array *array)
{
    return sizeof(cached_object) + position_size(array) + array->slot_count * sizeof(void *);
}

size_t object_index_size(const gather_array *array)
{
    return sizeof(shard_index) + array->slot_count * sizeof(shard_entry);
}

cached_object *cache_hold(gather_array *array, const uint64_t *position, error_report *error)
{
    cached_object *object = map_get(&array->objects, position, position_size(array));
    if (!object) {
        object = calloc(1, object_size(array));
        if (!object) {
            (void)error_no_memory(error);
            return NULL;
        }
        object->array = array;
        object->chunks = (cached_chunk **)(object->position + array->rank);
        object->index_use.is_index = true;
        memcpy(object->position, position, position_size(array));
        if (map_put(&array->objects, object->position, position_size(array), object, error) < 0) {
            free(object);
            return NULL;
        }
        cache_totals.used += object_size(array) + BOOKKEEPING;
    }
    object->holds++;
    return object;
}

static bool is_unused(const cached_object *object)
{
    return object->holds == 0 && object->chunk_count == 0 && !object->index;
}

static void free_object(cached_object *object)
{
    map_remove(&object->array->objects, object->position, position_size(object->array));
    cache_totals.used -= object_size(object->array) + BOOKKEEPING;
    free(object);
}

void cache_release(cached_object *object)
{
    object->holds--;
    if (is_unused(object))
        free_object(object);
}

void cache_begin_job(cached_object *object)
{
    object->holds++;
    object->jobs++;
    object->array->jobs++;
    object->array->store_state->jobs++;
}

void cache_end_job(cached_object *object)
{
    object->jobs--;
    object->array->jobs--;
    object->array->store_state->jobs--;
    cache_release(object);
}

void cache_drain_object(const cached_object *object)
{
    while (object->jobs > 0)
        executor_step(&gather_jobs);
}

cached_chunk *cache_find(const gather_array *array, const uint64_t *chunk_position)
{
    uint64_t position[MAX_RANK];
    bool is_sharded = array->slot_count > 1;
    size_t slot = is_sharded ? array_locate(array, chunk_position, position) : 0;
    const cached_object *object =
        map_get(&array->objects, is_sharded ? position : chunk_position, position_size(array));
    return object ? object->chunks[slot] : NULL;
}

void object_set_failed(cached_object *object, bool failed)
{
    cache_totals.failed_objects += failed - object->failed;
    object->array->failed_objects += failed - object->failed;
    object->failed = failed;
}

void cache_relist(cached_object *object)
{
    gather_array *array = object->array;
    if (object->dirty_count == 0)
        object_set_failed(object, false);
    if (object->dirty_count == 0 || object->storing) {
        list_remove(&object->link_in_store);
        list_remove(&object->link_in_array);
    } else if (object->failed) {
        list_remove(&object->link_in_store);
        list_append(&array->failed, &object->link_in_array);
    } else {
        object->written_at = ++last_write;
        list_append(&array->store_state->waiting, &object->link_in_store);
        list_append(&array->waiting, &object->link_in_array);
    }
}

void cache_mark_failed(cached_object *object, const error_report *cause)
{
    gather_array *array = object->array;
    if (list_is_empty(&array->failed)) {
        if (!array->failure)
            array->failure = malloc(sizeof *array->failure);
        if (array->failure)
            *array->failure = *cause;
    }
    object_set_failed(object, true);
    cache_relist(object);
}

void cache_retry_failed(gather_array *array)
{
    while (!list_is_empty(&array->failed)) {
        cached_object *object = cache_first_in(&array->failed);
        object_set_failed(object, false);
        cache_relist(object);
    }
}

void cache_touch_index(cached_object *object)
{
    list_append(&cache_totals.droppable, &object->index_use.link);
}

void cache_drop_index(cached_object *object)
{
    if (!object->index)
        return;
    cache_totals.used -= object_index_size(object->array);
    list_remove(&object->index_use.link);
    free(object->index);
    object->index = NULL;
}

/* Objects left unused are freed afterwards, since the table cannot change while it is walked. */
void objects_visit(gather_array *array, void (*object_step)(cached_object *object),
                   void (*chunk_step)(cached_chunk *chunk))
{
    list_link unused = {&unused, &unused};
    cached_object *object = NULL;
    for (size_t cursor = 0; (object = map_next(&array->objects, &cursor));) {
        object_step(object);
        for (size_t slot = 0; slot < array->slot_count && object->chunk_count > 0; slot++)
            if (object->chunks[slot])
                chunk_step(object->chunks[slot]);
        cache_relist(object);
        if (is_unused(object))
            list_append(&unused, &object->link_in_store);
    }
    for (list_link *link = unused.next; link != &unused;) {
        object = CONTAINER_OF(link, cached_object, link_in_store);
        link = link->next;
        free_object(object);
    }
}
