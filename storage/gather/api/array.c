/* The life of an open array. */
#include "storage/gather/cache/fields.h"
#include "storage/gather/cache/log.h"
#include "storage/gather/cache/mask.h"
#include "storage/gather/guard/guard.h"
#include "storage/gather/write/write_back.h"

#include <stdlib.h>
#include <string.h>

int gather_array_open(const gather_source *source, gather_array **opened, error_report *error)
{
    if (source->metadata->unsupported)
        return error_set(error, ERROR_UNSUPPORTED, "%s", source->metadata->unsupported);
    unsigned rank = source->metadata->rank - source->element_axes;
    gather_array *array = calloc(1, sizeof *array + rank * sizeof array->axes[0]);
    if (!array)
        return error_no_memory(error);
    array->rank = rank;
    array->profile = source->profile;
    cache_add_array(array);
    if (array_describe(array, source, error) < 0 ||
        gather_relocate(array, source->store, source->prefix, error) < 0) {
        gather_array_close(array);
        return -1;
    }
    *opened = array;
    return 0;
}

void gather_array_close(gather_array *array)
{
    if (!array)
        return;
    gather_drain(array);
    cache_remove_array(array);
    stores_release(array->store_state);
    growth_end(array);
    zarr_node_clear(&array->guard.latest);
    free(array->guard.failure);
    free(array->failure);
    free(array->fill);
    free(array->prefix);
    free(array);
}

void gather_forget(gather_array *array)
{
    gather_drain(array);
    cache_forget(array);
    array->pattern = (read_pattern){0};
}

void gather_adopt_fill(gather_array *array)
{
    gather_forget(array);
    array_copy_fill(array);
}

void gather_mark_staged(gather_array *array)
{
    array->is_staged = true;
}

bool gather_has_stored(const gather_array *array)
{
    return array->has_stored;
}

bool gather_take_invalid_bool(gather_array *array)
{
    return atomic_exchange(&array->has_invalid_bool, false);
}

void gather_adopt_shape(gather_array *array, const uint64_t *shape)
{
    for (unsigned d = 0; d < array->rank; d++) {
        array_axis *axis = &array->axes[d];
        axis->shape = shape[d];
        axis->clear = lesser(axis->clear, object_end(array, d, shape[d]));
        array->guard.hides_growth |= shape[d] > greater(axis->saved, axis->clear) &&
                                     array_has_document(array) && !array->is_inherited &&
                                     !array->guard.document.is_parallel;
    }
}

void gather_set_document(gather_array *array, const gather_document *document)
{
    array_guard *guard = &array->guard;
    gather_drain(array);
    growth_end(array);
    zarr_node_clear(&guard->latest);
    guard->document = *document;
    guard->document.shape = NULL;
    guard->checked_in = 0;
    guard->hides_growth = false;
    for (unsigned d = 0; d < array->rank; d++)
        array->axes[d].saved = array->axes[d].stored = array->axes[d].clear = document->shape[d];
}

const zarr_node *gather_latest_document(const gather_array *array)
{
    return array && array->guard.latest.document ? &array->guard.latest : NULL;
}

int gather_relocate(gather_array *array, kv_store *store, const char *prefix, error_report *error)
{
    char *copy = strdup(prefix);
    store_state *state = copy ? stores_hold(store) : NULL;
    if (!state) {
        free(copy);
        return error_no_memory(error);
    }
    gather_drain(array);
    growth_move(array);
    store_state *previous = array->store_state;
    free(array->prefix);
    array->prefix = copy;
    array->store = store;
    array->store_state = state;
    array->capabilities = kv_capabilities_of(store);
    /* A copied shard has a new version. This also puts waiting writes on the new store's list. */
    cache_forget(array);
    stores_release(previous);
    if (array->is_staged) {
        array->is_staged = false;
        write_back_all_early(array);
    }
    return 0;
}

static bool is_written(void *context, size_t first, size_t count)
{
    const cached_chunk *chunk = context;
    size_t size = chunk->object->array->element_size;
    size_t end = (first + count) * size;
    for (size_t i = first; chunk->fields && i < first + count; i++)
        if (fields_of(chunk, i))
            return true;
    return chunk->complete || mask_find_written(chunk->mask, first * size, end) < end;
}

typedef struct kept_part {
    const gather_array *array;
    const uint64_t *lengths;
} kept_part;

static bool lies_outside(void *context, size_t first, size_t count)
{
    const kept_part *kept = context;
    for (unsigned d = 0; d < kept->array->rank; d++) {
        const array_axis *axis = &kept->array->axes[d];
        uint64_t start = first / axis->chunk_step, last = (first + count - 1) / axis->chunk_step;
        if (kept->lengths[d] < axis->chunk &&
            start % axis->chunk + last - start >= kept->lengths[d])
            return true;
    }
    return false;
}

bool gather_has_writes_outside(gather_array *array, const uint64_t *shape)
{
    cache_enter();
    const cached_object *object = NULL;
    size_t cursor = 0;
    while (array->dirty_objects > 0 && (object = map_next(&array->objects, &cursor))) {
        for (size_t slot = 0; slot < array->slot_count && object->dirty_count > 0; slot++) {
            cached_chunk *chunk = object->chunks[slot];
            uint64_t kept[MAX_RANK];
            if (!chunk || !chunk->dirty)
                continue;
            array_clip_chunk(array, object->position, slot, shape, kept);
            if (chunk->log.size > 0 ? log_visit(chunk, lies_outside, &(kept_part){array, kept})
                                    : array_visit_outside(array, kept, is_written, chunk))
                return true;
        }
    }
    return false;
}
