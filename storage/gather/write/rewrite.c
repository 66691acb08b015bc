#include "storage/gather/write/rewrite.h"

#include "storage/gather/cache/mask.h"
#include "storage/gather/copy/copy.h"

static const gather_array *array_of(const chunk_rewrite *work)
{
    return work->store->object->array;
}

bool rewrite_is_complete(const store_job *store, const chunk_task *task)
{
    if (task->chunk)
        return task->chunk->complete;
    return store->encoded || (store->plan->whole_values && plan_is_whole(store->plan, task));
}

static int blame(const chunk_rewrite *work)
{
    return array_blame(array_of(work), work->store->request.key, work->error);
}

static int make_room(chunk_rewrite *work)
{
    if (work->elements)
        return 0;
    if (workspace_reserve(&work->space->decoded, array_of(work)->chunk_bytes, work->error) < 0)
        return -1;
    work->elements = work->space->decoded.data;
    return 0;
}

/* `current` has no data when the chunk is absent. */
static int decode(chunk_rewrite *work, byte_view current)
{
    if (make_room(work) < 0)
        return -1;
    if (!current.data)
        array_fill(array_of(work), work->elements, array_of(work)->chunk_elements);
    else if (current.data != work->elements &&
             chain_decode(array_of(work)->metadata->chain, current, work->elements,
                          &work->space->decoding, work->error) < 0)
        return blame(work);
    return 0;
}

static int encode(const chunk_rewrite *work, const uint8_t *elements, byte_view *result)
{
    if (chain_encode(array_of(work)->metadata->chain, elements, result, &work->space->encoding,
                     work->error) < 0)
        return error_wrap(work->error, "cannot encode chunk %s", work->store->request.key);
    return 0;
}

int rewrite_change(chunk_rewrite *work, const chunk_task *task, byte_view current,
                   byte_view *result)
{
    const store_job *store = work->store;
    if (store->encoded) {
        *result = *store->encoded;
        return 0;
    }
    bool complete = rewrite_is_complete(store, task);
    if (complete) {
        const uint8_t *ready =
            task->chunk ? task->chunk->data : plan_chunk_in_buffer(store->plan, task);
        if (ready)
            return encode(work, ready, result);
    }
    if ((complete ? make_room(work) : decode(work, current)) < 0)
        return -1;
    if (task->chunk)
        mask_blend(work->elements, task->chunk->data, task->chunk->mask,
                   array_of(work)->chunk_bytes, true);
    else if (copy_from_memory(store->plan, task, work->elements, NULL, work->error) < 0)
        return -1;
    return encode(work, work->elements, result);
}

static void clear_beyond(const gather_array *array, unsigned d, const uint64_t *kept,
                         uint8_t *elements)
{
    const array_axis *axis = &array->axes[d];
    size_t step = axis->chunk_step * array->element_size;
    array_fill(array, elements + kept[d] * step, (axis->chunk - kept[d]) * axis->chunk_step);
    bool cut_inside = false;
    for (unsigned inner = d + 1; inner < array->rank; inner++)
        cut_inside |= kept[inner] < array->axes[inner].chunk;
    for (uint64_t i = 0; cut_inside && i < kept[d]; i++)
        clear_beyond(array, d + 1, kept, elements + i * step);
}

int rewrite_trim(chunk_rewrite *work, size_t slot, byte_view current, byte_view *result)
{
    const gather_array *array = array_of(work);
    uint64_t kept[MAX_RANK];
    uint64_t kept_count = 1;
    array_chunk_position(array, work->store->object->position, slot, kept);
    for (unsigned d = 0; d < array->rank; d++) {
        uint64_t origin = kept[d] * array->axes[d].chunk;
        uint64_t shape = work->store->shape[d];
        kept[d] = shape > origin ? lesser(shape - origin, array->axes[d].chunk) : 0;
        kept_count *= kept[d];
    }
    *result = kept_count == 0 ? (byte_view){0} : current;
    if (!result->data || kept_count == array->chunk_elements)
        return 0;
    if (decode(work, current) < 0)
        return -1;
    clear_beyond(array, 0, kept, work->elements);
    return encode(work, work->elements, result);
}

kv_verdict rewrite_object(const store_job *store, const byte_view *current, byte_buffer *built,
                          workspace *space, byte_view *result, error_report *error)
{
    const gather_array *array = store->object->array;
    chunk_rewrite work = {store, space, error, NULL};
    if (store->shape && !current)
        return KV_CHANGE_KEEP;
    if (array->metadata->shard) {
        kv_verdict verdict = rewrite_shard(store, current, built, error);
        *result = buffer_view(built);
        return verdict;
    }

    /* An uncompressed chunk is put together where it will stay. */
    bool in_place = array->raw && current && current->size == array->chunk_bytes;
    if (in_place) {
        work.elements = (uint8_t *)current->data;
    } else if (array->raw && store->request.operation == KV_UPDATE) {
        if (buffer_reserve(built, array->chunk_bytes, error) < 0)
            return KV_CHANGE_FAILED;
        work.elements = built->data;
    }
    byte_view stored = current ? *current : (byte_view){0};
    if (current && !stored.data)
        stored.data = (const uint8_t *)"";
    if ((store->shape ? rewrite_trim(&work, 0, stored, result)
                      : rewrite_change(&work, store->tasks, stored, result)) < 0)
        return KV_CHANGE_FAILED;
    if (!result->data)
        return KV_CHANGE_DELETE;
    return in_place && result->data == current->data ? KV_CHANGE_EDITED : KV_CHANGE_REPLACE;
}
