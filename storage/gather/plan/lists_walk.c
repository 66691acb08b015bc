/* Gives and walks the tasks of runs or points that have been sorted by chunk. */
#include "storage/gather/plan/plan.h"

bool lists_next_object(transfer_plan *plan, uint64_t *object_position)
{
    plan_lists *lists = &plan->lists;
    lists->next = lists->object_end;
    if (lists->next == plan->task_count)
        return false;
    uint64_t object = lists->buckets[lists->next].object;
    while (lists->object_end < plan->task_count &&
           lists->buckets[lists->object_end].object == object)
        lists->object_end++;
    for (unsigned d = plan->array->rank; d-- > 0;) {
        uint64_t along = lists_objects_along(plan, d);
        object_position[d] = object % along;
        object /= along;
    }
    return true;
}

bool lists_next_task(transfer_plan *plan, chunk_task *task)
{
    plan_lists *lists = &plan->lists;
    if (lists->next == lists->object_end)
        return false;
    task->id = lists->next++;
    task->slot = lists->buckets[task->id].slot;
    task->element_count = lists->buckets[task->id].element_count;
    return true;
}

int lists_walk(const transfer_plan *plan, const chunk_task *task, span_visitor visit, void *context)
{
    const plan_lists *lists = &plan->lists;
    const plan_bucket *bucket = &lists->buckets[task->id];
    uint64_t parts = greater(task->parts, 1);
    size_t first = bucket->first + bucket->count * task->part / parts;
    size_t end = bucket->first + bucket->count * (task->part + 1) / parts;
    span_side memory = {plan->memory_base, lists->memory_step, NULL};
    if (lists->within) {
        memory.index = lists->ordinals + first;
        element_span span = {end - first, {0, 1, lists->within + first}, memory, true};
        return first < end ? visit(context, &span) : 0;
    }
    for (size_t i = first; i < end; i++) {
        const plan_piece *piece = &lists->pieces[i];
        element_span span = {
            piece->length, {piece->within, 1, NULL}, side_skip(memory, piece->ordinal), false};
        int status = visit(context, &span);
        if (status != 0)
            return status;
    }
    return 0;
}
