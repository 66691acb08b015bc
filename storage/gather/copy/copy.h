/* Moves a task's elements between a decoded chunk and the caller's buffer, through the transfer's
 * map. With a converter, only on the calling thread. */
#ifndef STORAGE_GATHER_COPY_H
#define STORAGE_GATHER_COPY_H

#include "storage/gather/cache/cache.h"
#include "storage/gather/kernel/kernel.h"
#include "storage/gather/plan/plan.h"

typedef struct copier {
    const transfer_plan *plan;
    uint8_t *elements; /* of the chunk, from `origin` on; NULL reads as fill */
    uint64_t origin;
    cached_chunk *written; /* the cached chunk that a write changes, if any */
    struct converter_batch *batch;
    error_report *error;
} copier;

/* A span_visitor for a copier. A read is done with `elements` when it returns. */
int copier_visit(void *context, const element_span *span);
/* Ends the work, whose status so far is given, and returns the final one. */
MUST_CHECK int copier_finish(copier *work, int status);

MUST_CHECK int copy_to_memory(const transfer_plan *plan, const chunk_task *task,
                              const uint8_t *elements, error_report *error);
MUST_CHECK int copy_from_memory(const transfer_plan *plan, const chunk_task *task,
                                uint8_t *elements, cached_chunk *written, error_report *error);
/* Whether the chunk holds, as written, every element of the task. */
bool copy_needs_no_load(const transfer_plan *plan, const chunk_task *task,
                        const cached_chunk *chunk);

/* The rest is between this folder's files. */
static inline kernel_side copier_chunk_side(const copier *work, const element_span *span)
{
    const gather_array *array = work->plan->array;
    if (!work->elements)
        return (kernel_side){array->fill, 0, NULL};
    /* Where a span has an index list, its `at` may lie before the origin: so this is signed. */
    ptrdiff_t offset = (ptrdiff_t)((span->chunk.at - work->origin) * array->element_size);
    return (kernel_side){work->elements + offset, span->chunk.step * array->element_size,
                         span->chunk.index};
}

static inline kernel_side copier_memory_side(const copier *work, const element_span *span)
{
    const gather_transfer *transfer = work->plan->transfer;
    size_t size = transfer->map->memory_size;
    return (kernel_side){(uint8_t *)transfer->buffer + span->memory.at * size,
                         span->memory.step * size, span->memory.index};
}

/* Records the span's elements in the written chunk's mask. */
void copier_mark(const copier *work, const element_span *span);
MUST_CHECK int convert_span(copier *work, const element_span *span);
MUST_CHECK int convert_finish(copier *work, int status);

#endif
