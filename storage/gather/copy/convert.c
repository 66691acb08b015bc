/* Packs spans into batches for the transfer's converter. */
#include "storage/gather/copy/copy.h"

#include <stdlib.h>

enum {
    BATCH_BYTES = 96 << 10,
    BATCH_SPANS = 512,
};

struct converter_batch {
    size_t capacity; /* in elements */
    size_t count;
    uint8_t *stored;
    uint8_t *memory;
    size_t span_count;
    element_span spans[BATCH_SPANS];
};

static int open_batch(copier *work)
{
    const gather_transfer *transfer = work->plan->transfer;
    size_t stored_size = work->plan->array->element_size;
    size_t memory_size = transfer->map->memory_size;
    struct converter_batch *batch = work->batch = malloc(sizeof *batch);
    if (!batch)
        return error_no_memory(work->error);
    batch->count = batch->span_count = 0;
    batch->capacity = greater(BATCH_BYTES / greater(stored_size, memory_size), 1);
    batch->capacity = lesser(batch->capacity, transfer->file->element_count);
    /* A converter may leave padding alone, and that must not carry stray bytes into a store. */
    batch->stored = calloc(batch->capacity, stored_size);
    batch->memory = calloc(batch->capacity, memory_size);
    return batch->stored && batch->memory ? 0 : error_no_memory(work->error);
}

static kernel_side packed(uint8_t *elements, size_t first, size_t size)
{
    return (kernel_side){elements + first * size, size, NULL};
}

static void move(kernel_side to, kernel_side from, size_t size, size_t count)
{
    kernel_run(&(kernel_work){KERNEL_COPY, size, count, from, to});
}

static void unpack_to_chunk(const copier *work, const element_span *span, size_t first)
{
    const element_map *map = work->plan->transfer->map;
    size_t size = work->plan->array->element_size;
    const element_step all = {STEP_COPY, 0, size, 0};
    const element_step *steps = work->plan->whole_values ? &all : map->steps;
    for (size_t i = 0; i < (work->plan->whole_values ? 1 : map->step_count); i++) {
        kernel_side to = copier_chunk_side(work, span);
        kernel_side from = packed(work->batch->stored, first, size);
        to.data += steps[i].stored_offset;
        from.data += steps[i].stored_offset;
        move(to, from, steps[i].stored_size, span->count);
    }
    copier_mark(work, span);
}

static int convert_packed(const copier *work)
{
    const struct converter_batch *batch = work->batch;
    const gather_array *array = work->plan->array;
    const element_converter *converter = work->plan->transfer->map->converter;
    if (!work->plan->writing)
        return converter->to_memory(converter->context, batch->stored, batch->memory, batch->count,
                                    work->error);
    if (converter->to_stored(converter->context, batch->memory, batch->stored, batch->count,
                             work->error) < 0)
        return -1;
    if (!array->variable)
        return 0;
    return chunk_adopt_values(work->written, (byte_view *)batch->stored,
                              batch->count * array->element_size / sizeof(byte_view), work->error);
}

static int run_batch(const copier *work)
{
    struct converter_batch *batch = work->batch;
    size_t size = work->plan->transfer->map->memory_size;
    if (batch->count > 0 && convert_packed(work) < 0)
        return -1;
    size_t first = 0;
    for (size_t i = 0; i < batch->span_count; i++) {
        const element_span *span = &batch->spans[i];
        if (work->plan->writing)
            unpack_to_chunk(work, span, first);
        else
            move(copier_memory_side(work, span), packed(batch->memory, first, size), size,
                 span->count);
        first += span->count;
    }
    batch->count = batch->span_count = 0;
    return 0;
}

static void pack(const copier *work, const element_span *span)
{
    struct converter_batch *batch = work->batch;
    const gather_array *array = work->plan->array;
    const element_map *map = work->plan->transfer->map;
    if (!work->plan->writing || (map->converter->partial && array->variable))
        move(packed(batch->stored, batch->count, array->element_size),
             copier_chunk_side(work, span), array->element_size, span->count);
    if (work->plan->writing || map->converter->partial)
        move(packed(batch->memory, batch->count, map->memory_size), copier_memory_side(work, span),
             map->memory_size, span->count);
    batch->spans[batch->span_count++] = *span;
    batch->count += span->count;
}

int convert_span(copier *work, const element_span *span)
{
    if (!work->batch && open_batch(work) < 0)
        return -1;
    const struct converter_batch *batch = work->batch;
    for (uint64_t done = 0; done < span->count;) {
        element_span part =
            span_part(span, done, lesser(span->count - done, batch->capacity - batch->count));
        pack(work, &part);
        done += part.count;
        if ((batch->count == batch->capacity || batch->span_count == BATCH_SPANS) &&
            run_batch(work) < 0)
            return -1;
    }
    return 0;
}

int convert_finish(copier *work, int status)
{
    if (status == 0)
        status = run_batch(work);
    free(work->batch->stored);
    free(work->batch->memory);
    free(work->batch);
    work->batch = NULL;
    return status;
}
