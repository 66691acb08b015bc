#include "storage/gather/copy/copy.h"

#include "storage/gather/cache/mask.h"

#include <string.h>

/* Elements whose fields are all moved before the next are, so that they stay in the cache. */
enum {
    FIELD_TILE = 256
};

static void move_field(const copier *work, const element_span *span, const element_step *step)
{
    kernel_side chunk = copier_chunk_side(work, span);
    kernel_side memory = copier_memory_side(work, span);
    chunk.data += step->stored_offset;
    memory.data += step->memory_offset;
    kernel_work kernel = {kernel_action_of(step->action, work->plan->writing), step->stored_size,
                          span->count, work->plan->writing ? memory : chunk,
                          work->plan->writing ? chunk : memory};
    if (work->plan->non_temporal && !work->plan->writing)
        kernel_stream(&kernel);
    else
        kernel_run(&kernel);
}

static void move_fields(const copier *work, const element_span *span)
{
    const element_map *map = work->plan->transfer->map;
    uint64_t tile = map->step_count > 1 ? FIELD_TILE : span->count;
    for (uint64_t done = 0; done < span->count; done += tile) {
        element_span part = span_part(span, done, lesser(tile, span->count - done));
        for (size_t i = 0; i < map->step_count; i++)
            move_field(work, &part, &map->steps[i]);
    }
}

/* The commonest span, and often a short one. */
static void move_row(const copier *work, const element_span *span)
{
    const transfer_plan *plan = work->plan;
    size_t size = plan->array->element_size;
    size_t bytes = span->count * size;
    uint8_t *chunk = work->elements + (span->chunk.at - work->origin) * size;
    uint8_t *memory = (uint8_t *)plan->transfer->buffer + span->memory.at * size;
    if (plan->writing)
        memcpy(chunk, memory, bytes);
    else if (plan->non_temporal && bytes >= KERNEL_STREAM_MINIMUM)
        kernel_copy_non_temporal(memory, chunk, bytes);
    else
        memcpy(memory, chunk, bytes);
}

int copier_visit(void *context, const element_span *span)
{
    copier *work = context;
    const transfer_plan *plan = work->plan;
    if (plan->same_bytes && work->elements && span_is_row(span))
        move_row(work, span);
    else if (plan->same_bytes)
        move_field(work, span, &(element_step){STEP_COPY, 0, plan->array->element_size, 0});
    else if (plan->transfer->map->converter)
        return convert_span(work, span);
    else
        move_fields(work, span);
    if (work->written)
        copier_mark(work, span);
    return 0;
}

int copier_finish(copier *work, int status)
{
    if (work->plan->non_temporal)
        kernel_end_streaming();
    return work->batch ? convert_finish(work, status) : status;
}

int copy_to_memory(const transfer_plan *plan, const chunk_task *task, const uint8_t *elements,
                   error_report *error)
{
    copier work = {.plan = plan, .elements = (uint8_t *)elements, .error = error};
    return copier_finish(&work, plan_walk(plan, task, copier_visit, &work));
}

int copy_from_memory(const transfer_plan *plan, const chunk_task *task, uint8_t *elements,
                     cached_chunk *written, error_report *error)
{
    copier work = {.plan = plan, .written = written, .error = error};
    work.elements = elements;
    return copier_finish(&work, plan_walk(plan, task, copier_visit, &work));
}

static int find_unwritten(void *context, const element_span *span)
{
    const cached_chunk *chunk = context;
    size_t size = chunk->object->array->element_size;
    uint64_t together = side_is_contiguous(&span->chunk, span->count) ? span->count : 1;
    for (uint64_t i = 0; i < span->count; i += together) {
        size_t start = side_offset(&span->chunk, i) * size;
        size_t end = start + together * size;
        if (mask_find_gap(chunk->mask, greater(start, chunk->first_gap), end) != end)
            return 1;
    }
    return 0;
}

bool copy_needs_no_load(const transfer_plan *plan, const chunk_task *task,
                        const cached_chunk *chunk)
{
    return chunk->valid ||
           (chunk->mask && plan_walk(plan, task, find_unwritten, (void *)chunk) == 0);
}
