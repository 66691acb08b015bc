/* Splits a product axis by axis. A task is one slice of each axis. */
#include "storage/gather/plan/plan.h"

#include <stdlib.h>

typedef struct listed_position {
    uint64_t position;
    uint32_t ordinal;
} listed_position;

static int add_slice(plan_axis *axis, size_t *capacity, axis_slice slice, error_report *error)
{
    if (axis->slice_count == 0) {
        axis->slices[axis->slice_count++] = slice;
        return 0;
    }
    bool spilling = axis->slices == &axis->only_slice;
    axis_slice *slices = spilling ? NULL : axis->slices;
    if (array_reserve(&slices, capacity, axis->slice_count + 1, sizeof *slices, error) < 0)
        return -1;
    if (spilling)
        slices[0] = axis->only_slice;
    axis->slices = slices;
    axis->slices[axis->slice_count++] = slice;
    return 0;
}

/* How many of a regular axis's positions are at or before `last`, ignoring where it ends. */
static uint64_t count_through(const selection_axis *axis, uint64_t last)
{
    uint64_t distance = last - axis->start;
    if (axis->stride == 1)
        return distance + 1;
    return distance / axis->stride * axis->block + lesser(distance % axis->stride + 1, axis->block);
}

static int slice_regular(plan_axis *axis, uint64_t chunk_length, error_report *error)
{
    const selection_axis *selected = &axis->selected;
    uint64_t size = selection_axis_size(selected);
    uint64_t final = selection_axis_position(selected, size - 1);
    size_t capacity = 0;
    for (uint64_t first = 0, end = 0; first < size; first = end) {
        uint64_t chunk = selection_axis_position(selected, first) / chunk_length;
        uint64_t origin = chunk * chunk_length;
        end = final - origin < chunk_length ? size
                                            : count_through(selected, origin + chunk_length - 1);
        if (add_slice(axis, &capacity, (axis_slice){chunk, first, end - first}, error) < 0)
            return -1;
    }
    return 0;
}

static int compare_listed(const void *left, const void *right)
{
    const listed_position *a = left;
    const listed_position *b = right;
    if (a->position != b->position)
        return a->position < b->position ? -1 : 1;
    return (a->ordinal > b->ordinal) - (a->ordinal < b->ordinal);
}

static int sort_list(plan_axis *axis, error_report *error)
{
    const uint64_t *index = axis->selected.index;
    size_t count = axis->selected.count;
    size_t sorted = 1;
    while (sorted < count && index[sorted - 1] <= index[sorted])
        sorted++;
    if (sorted >= count)
        return 0;

    listed_position *listed = malloc(count * sizeof *listed);
    axis->ordinals = malloc(count * sizeof *axis->ordinals);
    if (!listed || !axis->ordinals) {
        free(listed);
        return error_no_memory(error);
    }
    for (size_t i = 0; i < count; i++)
        listed[i] = (listed_position){index[i], (uint32_t)i};
    qsort(listed, count, sizeof *listed, compare_listed);
    for (size_t i = 0; i < count; i++)
        axis->ordinals[i] = listed[i].ordinal;
    free(listed);
    return 0;
}

static int slice_list(plan_axis *axis, uint64_t chunk_length, bool *repeats, error_report *error)
{
    size_t count = axis->selected.count;
    if (count > UINT32_MAX)
        return error_set(error, ERROR_UNSUPPORTED, "an index list holds under 2^32 positions");
    axis->within = malloc(count * sizeof *axis->within);
    if (!axis->within)
        return error_no_memory(error);
    if (sort_list(axis, error) < 0)
        return -1;

    size_t capacity = 0;
    uint64_t origin = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t position = axis->selected.index[axis->ordinals ? axis->ordinals[i] : i];
        if (i > 0 && position - origin < chunk_length) {
            *repeats |= axis->within[i - 1] == position - origin;
            axis->slices[axis->slice_count - 1].count++;
        } else {
            origin = position - position % chunk_length;
            if (add_slice(axis, &capacity, (axis_slice){position / chunk_length, i, 1}, error) < 0)
                return -1;
        }
        axis->within[i] = (uint32_t)(position - origin);
    }
    return 0;
}

int product_split(transfer_plan *plan, error_report *error)
{
    const selection *file = plan->transfer->file;
    uint64_t sizes[MAX_RANK];
    uint64_t steps[MAX_RANK];
    unsigned rank = file->rank;
    plan->task_count = 1;
    for (unsigned d = 0; d < rank; d++) {
        plan_axis *axis = &plan->axes[d];
        uint64_t length = plan->array->axes[d].chunk;
        axis->selected = selection_axis_simplify(&file->axes[d]);
        axis->slice_count = 0;
        if ((axis->selected.index ? slice_list(axis, length, &plan->may_repeat, error)
                                  : slice_regular(axis, length, error)) < 0)
            return -1;
        sizes[d] = selection_axis_size(&axis->selected);
        plan->task_count *= axis->slice_count;
    }
    if (placement_fit(plan, rank, rank ? sizes : NULL, steps, error) < 0)
        return -1;
    for (unsigned d = 0; d < rank; d++)
        plan->axes[d].memory_step = steps[d];
    return 0;
}

/* Moves an axis to the slices, from `first` on, that lie in one object. */
static void enter_object(transfer_plan *plan, unsigned d, uint64_t first)
{
    const plan_axis *axis = &plan->axes[d];
    uint64_t per_object = plan->array->axes[d].per_object;
    uint64_t end = first + 1;
    while (per_object > 1 && end < axis->slice_count &&
           axis->slices[end].chunk / per_object == axis->slices[first].chunk / per_object)
        end++;
    plan->cursor.first[d] = first;
    plan->cursor.end[d] = end;
}

static bool advance_object(transfer_plan *plan)
{
    for (unsigned d = plan->array->rank; d-- > 0;) {
        bool more = plan->cursor.end[d] < plan->axes[d].slice_count;
        enter_object(plan, d, more ? plan->cursor.end[d] : 0);
        if (more)
            return true;
    }
    return false;
}

bool product_next_object(transfer_plan *plan, uint64_t *object_position)
{
    plan_cursor *cursor = &plan->cursor;
    if (cursor->started && !advance_object(plan))
        return false;
    for (unsigned d = 0; d < plan->array->rank; d++) {
        if (!cursor->started)
            enter_object(plan, d, 0);
        cursor->at[d] = cursor->first[d];
        object_position[d] =
            plan->axes[d].slices[cursor->at[d]].chunk / plan->array->axes[d].per_object;
    }
    cursor->started = cursor->has_task = true;
    return true;
}

bool product_next_task(transfer_plan *plan, chunk_task *task)
{
    plan_cursor *cursor = &plan->cursor;
    if (!cursor->has_task)
        return false;
    task->element_count = 1;
    for (unsigned d = 0; d < plan->array->rank; d++) {
        const axis_slice *slice = &plan->axes[d].slices[cursor->at[d]];
        uint64_t per_object = plan->array->axes[d].per_object;
        task->id = task->id * plan->axes[d].slice_count + cursor->at[d];
        task->element_count *= slice->count;
        if (per_object > 1)
            task->slot = task->slot * per_object + slice->chunk % per_object;
    }
    cursor->has_task = box_advance(plan->array->rank, cursor->first, cursor->end, cursor->at);
    return true;
}

chunk_task plan_task_at(const transfer_plan *plan, uint64_t id, uint64_t *object_position)
{
    chunk_task task = {.id = id, .element_count = 1};
    for (unsigned d = plan->array->rank; d-- > 0; id /= plan->axes[d].slice_count) {
        const axis_slice *slice = &plan->axes[d].slices[id % plan->axes[d].slice_count];
        object_position[d] = slice->chunk;
        task.element_count *= slice->count;
    }
    return task;
}
