/* Rewrites one chunk. */
#include "storage/gather/cache/fields.h"
#include "storage/gather/cache/log.h"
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
    return job->plan->whole_values && plan_is_whole(job->plan, task);
}

void rewrite_apply_waiting(const cached_chunk *chunk, uint8_t *elements)
{
    if (chunk->log.size > 0)
        log_apply(chunk, elements);
    else
        mask_blend(elements, chunk->data, chunk->mask, chunk->object->array->chunk_bytes, true);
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
    array_check_bools(work->job->object->array, (byte_view){elements, array_of(work)->chunk_bytes});
    if (chain_encode(array_of(work)->metadata->chain, elements, result, &work->space->encoding,
                     work->error) < 0)
        return error_wrap(work->error, "cannot encode chunk %s", work->job->request.key);
    return 0;
}

/* Gives the chunk's new elements. */
static int combine(chunk_rewrite *work, const chunk_task *task, byte_view current,
                   const uint8_t **elements)
{
    const write_job *job = work->job;
    bool complete = rewrite_is_complete(job, task);
    *elements = NULL;
    if (complete)
        *elements = task->chunk ? task->chunk->data : plan_chunk_in_buffer(job->plan, task);
    if (*elements)
        return 0;
    if ((complete ? make_room(work) : decode(work, current)) < 0)
        return -1;
    *elements = work->elements;
    if (!task->chunk)
        return copy_from_memory(job->plan, task, work->elements, NULL, work->error);
    rewrite_apply_waiting(task->chunk, work->elements);
    return fields_apply(task->chunk, work->elements, work->error);
}

/* The chunk is decoded apart, since the rewrite may change it where it lies. */
static int check_others_values(const chunk_rewrite *work, const chunk_task *task, byte_view current,
                               byte_view given)
{
    write_job *job = work->job;
    const gather_array *array = array_of(work);
    uint64_t kept[MAX_RANK];
    if (array_clip_chunk(array, job->object->position, task->slot, job->saved, kept) ==
        array->chunk_elements)
        return 0;
    int status = -1;
    chunk_rewrite before = {job, workspace_take(), work->error, NULL};
    chunk_rewrite after = {job, workspace_take(), work->error, NULL};
    const uint8_t *changed = NULL;
    if (!before.space || !after.space) {
        (void)error_no_memory(work->error);
        goto done;
    }
    if (decode(&before, current) < 0 ||
        (given.data ? decode(&after, given) : combine(&after, task, current, &changed)) < 0)
        goto done;
    status =
        rewrite_replaces_values(array, before.elements, changed ? changed : after.elements,
                                task->chunk, kept)
            ? error_set(work->error, ERROR_EXISTS, "another program has added the same elements")
            : 0;
done:
    workspace_give_back(before.space);
    workspace_give_back(after.space);
    return status;
}

int rewrite_change(chunk_rewrite *work, const chunk_task *task, byte_view current,
                   byte_view *result)
{
    const write_job *job = work->job;
    const uint8_t *elements;
    byte_view given = {0};
    if (task->chunk &&
        chunk_finish_encoded(task->chunk, &work->space->encoding, &given, work->error) < 0)
        return -1;
    if (job->stage == STAGE_CAREFUL && current.data &&
        check_others_values(work, task, current, given) < 0)
        return -1;
    if (given.data) {
        *result = given;
        return 0;
    }
    return combine(work, task, current, &elements) < 0 ? -1 : encode(work, elements, result);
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
    *result = current;
    if (!current.data || kept_count == array->chunk_elements)
        return 0;
    if (kept_count > 0 && decode(work, current) < 0)
        return -1;
    if (kept_count > 0 && !rewrite_holds_values(array, work->elements, kept))
        return 0;
    work->job->has_cleared = true;
    if (kept_count == 0) {
        *result = (byte_view){0};
        return 0;
    }
    array_visit_outside(array, kept, clear_run, work);
    return encode(work, work->elements, result);
}
