#include "storage/gather/plan/plan.h"

#include <stdlib.h>

enum {
    NON_TEMPORAL_BUFFER = 16 << 20
};

static bool is_product(const transfer_plan *plan)
{
    return plan->transfer->file->form == SELECTION_PRODUCT;
}

static void describe_map(transfer_plan *plan)
{
    const element_map *map = plan->transfer->map;
    size_t named = 0;
    bool in_place = !map->converter && map->memory_size == plan->array->element_size;
    for (size_t i = 0; i < map->step_count; i++) {
        const element_step *step = &map->steps[i];
        named += step->stored_size;
        in_place &= step->action == STEP_COPY && step->stored_offset == step->memory_offset;
    }
    plan->whole_values =
        map->step_count == 0 || named == plan->array->element_size || plan->array->variable;
    plan->same_bytes = in_place && plan->whole_values;
    plan->non_temporal =
        plan->transfer->file->element_count * map->memory_size >= NON_TEMPORAL_BUFFER;
}

static int check_transfer(const gather_transfer *transfer, error_report *error)
{
    const gather_array *array = transfer->array;
    const element_map *map = transfer->map;
    if (transfer->file->rank != array->rank)
        return error_set(error, ERROR_INVALID, "the selection has %u dimensions, and the array %u",
                         transfer->file->rank, array->rank);
    if (map->converter)
        return 0;
    if (array->variable || (map->step_count == 0 && map->memory_size != array->element_size))
        return error_set(error, ERROR_INVALID, "the stored elements need a conversion");
    return 0;
}

int plan_open(transfer_plan *plan, gather_transfer *transfer, bool writing, error_report *error)
{
    /* The plan is large, and a small transfer should pay only for the axes that it has. */
    plan->transfer = transfer;
    plan->array = transfer->array;
    plan->writing = writing;
    plan->may_repeat = false;
    plan->run_ordinals = NULL;
    plan->lists = (plan_lists){0};
    plan->cursor.started = false;
    for (unsigned d = 0; d < plan->array->rank; d++) {
        plan_axis *axis = &plan->axes[d];
        axis->slices = &axis->only_slice;
        axis->within = axis->ordinals = NULL;
    }
    if (check_transfer(transfer, error) < 0)
        return -1;
    describe_map(plan);
    return is_product(plan) ? product_split(plan, error) : lists_split(plan, error);
}

void plan_close(transfer_plan *plan)
{
    for (unsigned d = 0; d < plan->array->rank; d++) {
        plan_axis *axis = &plan->axes[d];
        if (axis->slices != &axis->only_slice)
            free(axis->slices);
        free(axis->within);
        free(axis->ordinals);
    }
    free(plan->run_ordinals);
    free(plan->lists.buckets);
    free(plan->lists.pieces);
    free(plan->lists.within);
}

static size_t batch_length(const gather_transfer *transfers, size_t count)
{
    static uint64_t batch;
    batch++;
    size_t length = 0;
    for (; length < count && transfers[length].array->last_batch != batch; length++)
        transfers[length].array->last_batch = batch;
    return length;
}

int plan_in_batches(gather_transfer *transfers, size_t count, plan_batch run, error_report *error)
{
    transfer_plan only;
    transfer_plan *plans = count <= 1 ? &only : malloc(count * sizeof *plans);
    if (!plans)
        return error_no_memory(error);
    int status = -1;
    for (size_t first = 0, length = 0; first < count; first += length) {
        length = batch_length(transfers + first, count - first);
        if (run(transfers + first, length, plans, error) < 0)
            goto done;
    }
    status = 0;
done:
    if (plans != &only)
        free(plans);
    return status;
}

bool plan_next_object(transfer_plan *plan, uint64_t *object_position)
{
    return is_product(plan) ? product_next_object(plan, object_position)
                            : lists_next_object(plan, object_position);
}

bool plan_next_task(transfer_plan *plan, chunk_task *task)
{
    *task = (chunk_task){0};
    return is_product(plan) ? product_next_task(plan, task) : lists_next_task(plan, task);
}

int plan_walk(const transfer_plan *plan, const chunk_task *task, span_visitor visit, void *context)
{
    located_walk walk = {plan, visit, context};
    if (plan->located) {
        visit = placement_visit;
        context = &walk;
    }
    return is_product(plan) ? product_walk(plan, task, visit, context)
                            : lists_walk(plan, task, visit, context);
}

bool plan_is_whole(const transfer_plan *plan, const chunk_task *task)
{
    return task->element_count == plan->array->chunk_elements && !plan->may_repeat &&
           task->parts == 0;
}

static int keep_first(void *context, const element_span *span)
{
    *(element_span *)context = *span;
    return 1;
}

uint8_t *plan_chunk_in_buffer(const transfer_plan *plan, const chunk_task *task)
{
    if (!plan->same_bytes || !plan_is_whole(plan, task))
        return NULL;
    element_span first = {0};
    plan_walk(plan, task, keep_first, &first);
    if (first.count != task->element_count || !side_is_contiguous(&first.chunk, first.count) ||
        !side_is_contiguous(&first.memory, first.count))
        return NULL;
    size_t size = plan->array->element_size;
    uint8_t *place = (uint8_t *)plan->transfer->buffer + side_offset(&first.memory, 0) * size;
    /* Codecs that do arithmetic expect aligned elements. */
    size_t alignment = lesser(size & -size, sizeof(uint64_t));
    return (uintptr_t)place % alignment == 0 ? place : NULL;
}
