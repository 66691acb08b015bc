#include "storage/gather/cache/cache.h"

#include "codecs/filters.h"
#include "common/runtime.h"
#include "storage/gather/cache/log.h"
#include "storage/gather/cache/mask.h"
#include "storage/gather/memory/pages.h"
#include "storage/gather/memory/workspace.h"

#include <stdlib.h>
#include <string.h>

enum {
    BOOKKEEPING = 96, /* what malloc and the hash table spend on each thing kept */
    RESERVE = 16 << 20,
};

static uint64_t capacity;
static unsigned generation;
static uint64_t used;
static uint64_t waiting_bytes;
static uint64_t last_serial;
static uint64_t call_number;
static uint64_t last_write;
static size_t dirty_objects;
static size_t failed_objects;
static list_link arrays = {&arrays, &arrays};
static list_link droppable = {&droppable, &droppable};

static size_t position_size(const gather_array *array)
{
    return array->rank * sizeof(uint64_t);
}

static size_t object_size(const gather_array *array)
{
    return sizeof(cached_object) + position_size(array) + array->slot_count * sizeof(void *);
}

static size_t index_size(const gather_array *array)
{
    return sizeof(shard_index) + array->slot_count * sizeof(shard_entry);
}

static void *out_of_memory(error_report *error)
{
    error_format(error, ERROR_NO_MEMORY, "out of memory");
    return NULL;
}

cached_object *cache_hold(gather_array *array, const uint64_t *position, error_report *error)
{
    cached_object *object = map_get(&array->objects, position, position_size(array));
    if (!object) {
        object = calloc(1, object_size(array));
        if (!object)
            return out_of_memory(error);
        object->array = array;
        object->chunks = (cached_chunk **)(object->position + array->rank);
        object->index_use.is_index = true;
        memcpy(object->position, position, position_size(array));
        if (map_put(&array->objects, object->position, position_size(array), object, error) < 0) {
            free(object);
            return NULL;
        }
        used += object_size(array) + BOOKKEEPING;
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
    used -= object_size(object->array) + BOOKKEEPING;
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

void gather_drain(gather_array *array)
{
    cache_enter();
    while (array->jobs > 0)
        executor_step(&gather_jobs);
}

static bool is_compact(const cached_chunk *chunk)
{
    return chunk->log.size > 0 || chunk->encoded.size > 0;
}

static void recount(cached_chunk *chunk)
{
    gather_array *array = chunk->object->array;
    size_t bytes = array->chunk_bytes;
    if (chunk->heap_bytes > 0)
        array->heap_bytes = greater(chunk->heap_bytes, array->heap_bytes - array->heap_bytes / 8);
    used -= chunk->counted_bytes;
    chunk->counted_bytes = sizeof *chunk + BOOKKEEPING + chunk->heap_bytes +
                           (chunk->data ? bytes : 0) + (chunk->mask ? mask_size(bytes) : 0);
    if (chunk->fields)
        chunk->counted_bytes += array->chunk_elements * array->fields.set_size;
    size_t compact = chunk->log.capacity + chunk->encoded.capacity;
    chunk->counted_bytes += compact;
    used += chunk->counted_bytes;
    waiting_bytes -= chunk->counted_waiting;
    chunk->counted_waiting = compact > 0 ? compact : chunk->dirty * chunk->counted_bytes;
    waiting_bytes += chunk->counted_waiting;
}

static void drop_mask(cached_chunk *chunk)
{
    free(chunk->mask);
    free(chunk->fields);
    chunk->mask = chunk->fields = NULL;
    chunk->first_gap = 0;
}

static void drop_bytes(cached_chunk *chunk)
{
    pages_give_back(chunk->data, chunk->object->array->chunk_bytes);
    chunk_free_values(chunk);
    drop_mask(chunk);
    chunk->data = NULL;
    chunk->valid = false;
}

static void drop_compact(cached_chunk *chunk)
{
    buffer_free(&chunk->log);
    buffer_free(&chunk->encoded);
}

static void mark_dirty(cached_chunk *chunk)
{
    if (!chunk->dirty && chunk->object->dirty_count++ == 0) {
        chunk->object->array->dirty_objects++;
        dirty_objects++;
    }
    chunk->dirty = true;
    chunk->evict_after_read = false;
}

static void disown(cached_chunk *chunk)
{
    cached_object *object = chunk->object;
    drop_compact(chunk);
    object->complete_count -= chunk->complete;
    if (chunk->dirty && --object->dirty_count == 0) {
        object->array->dirty_objects--;
        dirty_objects--;
    }
    chunk->dirty = chunk->complete = false;
}

static void drop_chunk(cached_chunk *chunk)
{
    cached_object *object = chunk->object;
    disown(chunk);
    object->chunks[chunk->slot] = NULL;
    object->chunk_count--;
    used -= chunk->counted_bytes;
    waiting_bytes -= chunk->counted_waiting;
    list_remove(&chunk->use.link);
    drop_bytes(chunk);
    free(chunk);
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

void cache_touch(cached_chunk *chunk)
{
    if (chunk->use.link.next)
        list_append(&droppable, &chunk->use.link);
}

cached_chunk *cache_claim_compact(cached_object *object, size_t slot, error_report *error)
{
    cached_chunk *chunk = object->chunks[slot];
    if (!chunk) {
        chunk = calloc(1, sizeof *chunk);
        if (!chunk)
            return out_of_memory(error);
        chunk->object = object;
        chunk->slot = slot;
        object->chunks[slot] = chunk;
        object->chunk_count++;
    }
    cache_pin(chunk);
    return chunk;
}

static bool mark_run(void *context, size_t first, size_t count)
{
    const cached_chunk *chunk = context;
    size_t size = chunk->object->array->element_size;
    mask_set(chunk->mask, first * size, count * size);
    return false;
}

size_t chunk_finished_size(const cached_chunk *chunk)
{
    if (!chunk ||
        filters_is_unfinished(chunk->object->array->metadata->chain, buffer_view(&chunk->encoded)))
        return 0;
    return chunk->encoded.size;
}

int chunk_finish_encoded(const cached_chunk *chunk, codec_scratch *scratch, byte_view *stored,
                         error_report *error)
{
    const gather_array *array = chunk->object->array;
    *stored = buffer_view(&chunk->encoded);
    return filters_finish(array->metadata->chain, array->chunk_bytes, stored, scratch, error);
}

/* Even an encoded chunk gets a mask, so that a load which has claimed it changes nothing. */
static int expand(cached_chunk *chunk, error_report *error)
{
    const gather_array *array = chunk->object->array;
    if (!(chunk->mask = calloc(1, mask_size(array->chunk_bytes))))
        return error_no_memory(error);
    log_apply(chunk, chunk->data);
    log_visit(chunk, mark_run, chunk);
    if (chunk->encoded.size == 0)
        return 0;
    char key[ZARR_CHUNK_KEY_SIZE];
    workspace *space = workspace_take();
    array_relative_key(array, chunk->object->position, key);
    byte_view stored;
    int status = space ? chunk_finish_encoded(chunk, &space->encoding, &stored, error)
                       : error_no_memory(error);
    if (status == 0)
        status = array_decode(array, key, stored, chunk->data, &space->decoding, error);
    workspace_give_back(space);
    mark_run(chunk, 0, array->chunk_elements);
    chunk->valid = status == 0;
    return status;
}

cached_chunk *cache_claim(cached_object *object, size_t slot, error_report *error)
{
    const gather_array *array = object->array;
    cached_chunk *chunk = cache_claim_compact(object, slot, error);
    if (!chunk || chunk->data)
        return chunk;
    if (is_compact(chunk))
        cache_make_room(array->chunk_bytes);
    chunk->data = pages_take(array->chunk_bytes);
    if (!chunk->data) {
        cache_unpin(chunk, false);
        return out_of_memory(error);
    }
    if (chunk->valid)
        array_fill(array, chunk->data, array->chunk_elements);
    if (is_compact(chunk) && expand(chunk, error) < 0) {
        drop_bytes(chunk);
        cache_unpin(chunk, false);
        return NULL;
    }
    recount(chunk);
    return chunk;
}

void cache_expand(cached_chunk *chunk)
{
    if (!chunk->data && is_compact(chunk) && cache_claim(chunk->object, chunk->slot, ERROR_IGNORED))
        cache_unpin(chunk, true);
}

void cache_pin(cached_chunk *chunk)
{
    chunk->pins++;
    list_remove(&chunk->use.link);
}

void cache_unpin(cached_chunk *chunk, bool keep)
{
    if (--chunk->pins > 0)
        return;
    recount(chunk);
    if (chunk->data && is_compact(chunk))
        list_append(&droppable, &chunk->use.link);
    if (chunk->dirty)
        return;
    if (keep && (chunk->valid || chunk->mask))
        list_append(&droppable, &chunk->use.link);
    else
        drop_chunk(chunk);
}

void cache_mark_absent(cached_chunk *chunk)
{
    pages_give_back(chunk->data, chunk->object->array->chunk_bytes);
    chunk->data = NULL;
    chunk->valid = true;
}

int cache_begin_write(cached_chunk *chunk, bool whole, error_report *error)
{
    cached_object *object = chunk->object;
    drop_compact(chunk);
    /* A clean chunk has a mask only when a parent process wrote to it. */
    if (whole || !chunk->dirty)
        drop_mask(chunk);
    if (!whole && !chunk->complete && !chunk->mask) {
        chunk->mask = calloc(1, mask_size(object->array->chunk_bytes));
        if (!chunk->mask)
            return error_no_memory(error);
    }
    mark_dirty(chunk);
    return 0;
}

void cache_end_write(cached_chunk *chunk)
{
    size_t size = chunk->object->array->chunk_bytes;
    if (chunk->mask) {
        chunk->first_gap = mask_find_gap(chunk->mask, chunk->first_gap, size);
        if (chunk->first_gap == size)
            drop_mask(chunk);
    }
    if (!chunk->mask && !chunk->complete) {
        chunk->complete = chunk->valid = true;
        chunk->object->complete_count++;
    }
    cache_relist(chunk->object);
}

void cache_end_logging(cached_chunk *chunk)
{
    if (chunk->log.size == 0)
        return;
    chunk->valid = false;
    mark_dirty(chunk);
    cache_relist(chunk->object);
}

void cache_write_encoded(cached_chunk *chunk, byte_buffer *encoded)
{
    drop_compact(chunk);
    drop_bytes(chunk);
    chunk->encoded = *encoded;
    *encoded = (byte_buffer){0};
    mark_dirty(chunk);
    chunk->object->complete_count += !chunk->complete;
    chunk->complete = true;
    cache_relist(chunk->object);
}

void cache_mark_stored(cached_chunk *chunk)
{
    disown(chunk);
    drop_mask(chunk);
}

void cache_discard(cached_object *object)
{
    for (size_t slot = 0; object->chunk_count > 0; slot++)
        if (object->chunks[slot])
            drop_chunk(object->chunks[slot]);
    cache_drop_index(object);
    cache_relist(object);
}

static void set_failed(cached_object *object, bool failed)
{
    failed_objects += failed - object->failed;
    object->array->failed_objects += failed - object->failed;
    object->failed = failed;
}

void cache_relist(cached_object *object)
{
    gather_array *array = object->array;
    if (object->dirty_count == 0)
        set_failed(object, false);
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
    set_failed(object, true);
    cache_relist(object);
}

void cache_retry_failed(gather_array *array)
{
    while (!list_is_empty(&array->failed)) {
        cached_object *object = cache_first_in(&array->failed);
        set_failed(object, false);
        cache_relist(object);
    }
}

void cache_keep_index(cached_object *object, shard_index *index)
{
    cache_drop_index(object);
    if (!cache_make_room(index_size(object->array))) {
        free(index);
        return;
    }
    object->index = index;
    used += index_size(object->array);
    cache_touch_index(object);
}

void cache_touch_index(cached_object *object)
{
    list_append(&droppable, &object->index_use.link);
}

void cache_drop_index(cached_object *object)
{
    if (!object->index)
        return;
    used -= index_size(object->array);
    list_remove(&object->index_use.link);
    free(object->index);
    object->index = NULL;
}

static void drop_oldest(void)
{
    cache_use *use = CONTAINER_OF(droppable.next, cache_use, link);
    cached_chunk *chunk = use->is_index ? NULL : CONTAINER_OF(use, cached_chunk, use);
    cached_object *object = chunk ? chunk->object : CONTAINER_OF(use, cached_object, index_use);
    object->holds++;
    if (!chunk) {
        cache_drop_index(object);
    } else if (chunk->dirty) {
        list_remove(&use->link);
        drop_bytes(chunk);
        recount(chunk);
    } else {
        drop_chunk(chunk);
    }
    cache_release(object);
}

bool cache_make_room(uint64_t bytes)
{
    uint64_t limit = capacity + cache_reserve();
    while (used + bytes > limit && !list_is_empty(&droppable))
        drop_oldest();
    return used + bytes <= limit;
}

uint64_t cache_reserve(void)
{
    return failed_objects > 0 ? RESERVE : 0;
}

bool cache_has_dirty(void)
{
    return dirty_objects > 0;
}

uint64_t cache_waiting_bytes(void)
{
    return waiting_bytes;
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

/* Applies one function to each object, and another to each of its chunks. Objects left unused are
 * freed afterwards, since the table cannot change while it is walked. */
static void visit_all(gather_array *array, void (*object_step)(cached_object *object),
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

static void forget_chunk(cached_chunk *chunk)
{
    if (chunk->dirty)
        chunk->valid = chunk->complete && chunk->data;
    else
        drop_chunk(chunk);
}

void cache_forget(gather_array *array)
{
    visit_all(array, cache_drop_index, forget_chunk);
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
    visit_all(array, cache_drop_index, drop_chunk);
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
        set_failed(object, true);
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
        visit_all(array, inherit_object, inherit_chunk);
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
