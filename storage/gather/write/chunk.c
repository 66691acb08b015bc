/* Rewrites one chunk. */
#include "storage/gather/cache/mask.h"
#include "storage/gather/copy/copy.h"
#include "storage/gather/write/rewrite.h"

static const gather_array *array_of(const chunk_rewrite *work)
{
    return work->job->object->array;
}

bool rewrite_is_complete(const write_job *job, const chunk_task *task)
{
    if (task->chunk)
        return task->chunk->complete;
    return job->encoded || (job->plan->whole_values && plan_is_whole(job->plan, task));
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
    if (current.data == work->elements)
        return 0;
    return array_decode(array_of(work), work->job->request.key, current, work->elements,
                        &work->space->decoding, work->error);
}

static int encode(const chunk_rewrite *work, const uint8_t *elements, byte_view *result)
{
    if (chain_encode(array_of(work)->metadata->chain, elements, result, &work->space->encoding,
                     work->error) < 0)
        return error_wrap(work->error, "cannot encode chunk %s", work->job->request.key);
    return 0;
}

int rewrite_change(chunk_rewrite *work, const chunk_task *task, byte_view current,
                   byte_view *result)
{
    const write_job *job = work->job;
    if (job->encoded) {
        *result = *job->encoded;
        return 0;
    }
    bool complete = rewrite_is_complete(job, task);
    if (complete) {
        const uint8_t *ready =
            task->chunk ? task->chunk->data : plan_chunk_in_buffer(job->plan, task);
        if (ready)
            return encode(work, ready, result);
    }
    if ((complete ? make_room(work) : decode(work, current)) < 0)
        return -1;
    if (task->chunk)
        mask_blend(work->elements, task->chunk->data, task->chunk->mask,
                   array_of(work)->chunk_bytes, true);
    else if (copy_from_memory(job->plan, task, work->elements, NULL, work->error) < 0)
        return -1;
    return encode(work, work->elements, result);
}

static bool clear_run(void *context, size_t first, size_t count)
{
    const chunk_rewrite *work = context;
    array_fill(array_of(work), work->elements + first * array_of(work)->element_size, count);
    return false;
}

int rewrite_trim(chunk_rewrite *work, size_t slot, byte_view current, byte_view *result)
{
    const gather_array *array = array_of(work);
    uint64_t kept[MAX_RANK];
    uint64_t kept_count =
        array_clip_chunk(array, work->job->object->position, slot, work->job->shape, kept);
    *result = kept_count == 0 ? (byte_view){0} : current;
    if (!result->data || kept_count == array->chunk_elements)
        return 0;
    if (decode(work, current) < 0)
        return -1;
    array_visit_outside(array, kept, clear_run, work);
    return encode(work, work->elements, result);
}
