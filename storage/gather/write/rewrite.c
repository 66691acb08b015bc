/* Makes an object's new bytes from its current ones and a job's changes. Runs on any thread. */
#include "common/pool.h"
#include "storage/gather/cache/mask.h"
#include "storage/gather/copy/copy.h"
#include "storage/gather/write/store.h"

#include <stdlib.h>
#include <string.h>

enum {
    WORTH_SHARING = 1 << 20
};

typedef struct rewrite {
    const store_job *store;
    const gather_array *array;
    workspace *space;
    error_report *error;
    uint8_t *elements; /* where a chunk is put together */
} rewrite;

bool rewrite_is_complete(const store_job *store, const chunk_task *task)
{
    if (task->chunk)
        return task->chunk->complete;
    return store->encoded || (store->plan->whole_values && plan_is_whole(store->plan, task));
}

static int blame(const rewrite *work)
{
    return array_blame(work->array, work->store->request.key, work->error);
}

static int make_room(rewrite *work)
{
    if (work->elements)
        return 0;
    if (workspace_reserve(&work->space->decoded, work->array->chunk_bytes, work->error) < 0)
        return -1;
    work->elements = work->space->decoded.data;
    return 0;
}

/* `current` has no data when the chunk is absent. */
static int decode(rewrite *work, byte_view current)
{
    if (make_room(work) < 0)
        return -1;
    if (!current.data)
        array_fill(work->array, work->elements, work->array->chunk_elements);
    else if (current.data != work->elements &&
             chain_decode(work->array->metadata->chain, current, work->elements,
                          &work->space->decoding, work->error) < 0)
        return blame(work);
    return 0;
}

static int encode(const rewrite *work, const uint8_t *elements, byte_view *result)
{
    if (chain_encode(work->array->metadata->chain, elements, result, &work->space->encoding,
                     work->error) < 0)
        return error_wrap(work->error, "cannot encode chunk %s", work->store->request.key);
    return 0;
}

static int change_chunk(rewrite *work, const chunk_task *task, byte_view current, byte_view *result)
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
        mask_blend(work->elements, task->chunk->data, task->chunk->mask, work->array->chunk_bytes,
                   true);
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

static int trim_chunk(rewrite *work, size_t slot, byte_view current, byte_view *result)
{
    const gather_array *array = work->array;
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

typedef struct shard_rewrite {
    const store_job *store;
    byte_view *chunks;  /* by slot */
    byte_buffer *owned; /* for each change, where its new bytes had to be kept */
} shard_rewrite;

static int change_slot(void *context, size_t index, error_report *error)
{
    const shard_rewrite *shard = context;
    const store_job *store = shard->store;
    const chunk_task *task = store->shape ? NULL : &store->tasks[index];
    byte_view *chunk = &shard->chunks[task ? task->slot : index];
    rewrite work = {store, store->object->array, workspace_take(), error, NULL};
    if (!work.space)
        return error_no_memory(error);
    const uint8_t *lasting = task && task->chunk ? task->chunk->data : chunk->data;
    int result =
        task ? change_chunk(&work, task, *chunk, chunk) : trim_chunk(&work, index, *chunk, chunk);
    if (result == 0 && chunk->data && chunk->data != lasting) {
        result = buffer_append(&shard->owned[index], chunk->data, chunk->size, error);
        chunk->data = shard->owned[index].data;
    }
    workspace_give_back(work.space);
    return result;
}

static int change_slots(shard_rewrite *shard, size_t count, error_report *error)
{
    if (count * shard->store->object->array->chunk_bytes >= WORTH_SHARING)
        return pool_for_each(count, change_slot, shard, error);
    for (size_t i = 0; i < count; i++)
        if (change_slot(shard, i, error) < 0)
            return -1;
    return 0;
}

static kv_verdict rewrite_shard(const rewrite *work, const byte_view *current, byte_buffer *built)
{
    const shard_layout *layout = work->array->metadata->shard;
    size_t slots = work->array->slot_count;
    size_t changes = work->store->shape ? slots : work->store->count;
    shard_rewrite shard = {work->store, calloc(slots, sizeof(byte_view)),
                           calloc(changes, sizeof(byte_buffer))};
    kv_verdict verdict = KV_CHANGE_FAILED;
    if (!shard.chunks || !shard.owned) {
        error_format(work->error, ERROR_NO_MEMORY, "out of memory");
    } else if (current && shard_split(layout, *current, shard.chunks, work->error) < 0) {
        blame(work);
    } else if (change_slots(&shard, changes, work->error) == 0) {
        verdict = KV_CHANGE_DELETE;
        for (size_t slot = 0; slot < slots; slot++)
            if (shard.chunks[slot].data)
                verdict = KV_CHANGE_REPLACE;
    }
    if (verdict == KV_CHANGE_REPLACE && shard_join(layout, shard.chunks, built, work->error) < 0)
        verdict = KV_CHANGE_FAILED;
    for (size_t i = 0; shard.owned && i < changes; i++)
        buffer_free(&shard.owned[i]);
    free(shard.chunks);
    free(shard.owned);
    return verdict;
}

kv_verdict rewrite_object(const store_job *store, const byte_view *current, byte_buffer *built,
                          workspace *space, byte_view *result, error_report *error)
{
    const gather_array *array = store->object->array;
    rewrite work = {store, array, space, error, NULL};
    if (store->shape && !current)
        return KV_CHANGE_KEEP;
    if (array->metadata->shard) {
        kv_verdict verdict = rewrite_shard(&work, current, built);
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
    if ((store->shape ? trim_chunk(&work, 0, stored, result)
                      : change_chunk(&work, store->tasks, stored, result)) < 0)
        return KV_CHANGE_FAILED;
    if (!result->data)
        return KV_CHANGE_DELETE;
    return in_place && result->data == current->data ? KV_CHANGE_EDITED : KV_CHANGE_REPLACE;
}
