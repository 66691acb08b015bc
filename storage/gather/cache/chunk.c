/* The states of a cached chunk, and the memory that each takes. */
#include "codecs/filters.h"
#include "storage/gather/cache/internal.h"
#include "storage/gather/cache/log.h"
#include "storage/gather/cache/mask.h"
#include "storage/gather/memory/pages.h"
#include "storage/gather/memory/workspace.h"

#include <stdlib.h>

bool chunk_is_compact(const cached_chunk *chunk)
{
    return chunk->log.size > 0 || chunk->encoded.size > 0;
}

static void recount(cached_chunk *chunk)
{
    gather_array *array = chunk->object->array;
    size_t bytes = array->chunk_bytes;
    array_note_heap(array, chunk->heap_bytes);
    cache_totals.used -= chunk->counted_bytes;
    chunk->counted_bytes = sizeof *chunk + BOOKKEEPING + chunk->heap_bytes +
                           (chunk->data ? bytes : 0) + (chunk->mask ? mask_size(bytes) : 0);
    if (chunk->fields)
        chunk->counted_bytes += array->chunk_elements * array->fields.set_size;
    size_t compact = chunk->log.capacity + chunk->encoded.capacity;
    chunk->counted_bytes += compact;
    cache_totals.used += chunk->counted_bytes;
    cache_totals.waiting_bytes -= chunk->counted_waiting;
    chunk->counted_waiting = compact > 0 ? compact : chunk->dirty * chunk->counted_bytes;
    cache_totals.waiting_bytes += chunk->counted_waiting;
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
        cache_totals.dirty_objects++;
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
        cache_totals.dirty_objects--;
    }
    chunk->dirty = chunk->complete = false;
}

void chunk_drop(cached_chunk *chunk)
{
    cached_object *object = chunk->object;
    disown(chunk);
    object->chunks[chunk->slot] = NULL;
    object->chunk_count--;
    cache_totals.used -= chunk->counted_bytes;
    cache_totals.waiting_bytes -= chunk->counted_waiting;
    list_remove(&chunk->use.link);
    drop_bytes(chunk);
    free(chunk);
}

void cache_touch(cached_chunk *chunk)
{
    if (chunk->use.link.next)
        list_append(&cache_totals.droppable, &chunk->use.link);
}

cached_chunk *cache_claim_compact(cached_object *object, size_t slot, error_report *error)
{
    cached_chunk *chunk = object->chunks[slot];
    if (!chunk) {
        chunk = calloc(1, sizeof *chunk);
        if (!chunk) {
            (void)error_no_memory(error);
            return NULL;
        }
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

int chunk_add_bytes(cached_chunk *chunk, error_report *error)
{
    const gather_array *array = chunk->object->array;
    if (!(chunk->data = pages_take(array->chunk_bytes)))
        return error_no_memory(error);
    if (chunk->valid)
        array_fill(array, chunk->data, array->chunk_elements);
    if (chunk_is_compact(chunk) && expand(chunk, error) < 0) {
        drop_bytes(chunk);
        return -1;
    }
    recount(chunk);
    return 0;
}

void chunk_evict(cached_chunk *chunk)
{
    if (!chunk->dirty) {
        chunk_drop(chunk);
        return;
    }
    list_remove(&chunk->use.link);
    drop_bytes(chunk);
    recount(chunk);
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
    if (chunk->data && chunk_is_compact(chunk))
        list_append(&cache_totals.droppable, &chunk->use.link);
    if (chunk->dirty)
        return;
    if (keep && (chunk->valid || chunk->mask))
        list_append(&cache_totals.droppable, &chunk->use.link);
    else
        chunk_drop(chunk);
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
            chunk_drop(object->chunks[slot]);
    cache_drop_index(object);
    cache_relist(object);
}
