/* A write goes through the cache, where parts of a chunk can meet, unless it is too large for that
 * or there is nothing to gain: then jobs store it from the caller's buffer before the call ends. */
#include "storage/gather/copy/copy.h"
#include "storage/gather/read/read.h"
#include "storage/gather/write/store.h"

#include <stdlib.h>

enum {
    LARGE_WRITE = 32 << 20,
    DIRECT_OBJECT = 256 << 10, /* uncompressed and local: a copy would cost as much as the put */
};

typedef struct write_call {
    store_call stores;
    chunk_task *tasks;
    size_t task_capacity;
    chunk_task only_task;
} write_call;

static bool needs_current_values(const transfer_plan *plan)
{
    return plan->array->variable && plan->transfer->map->converter->partial;
}

static void wait_for_jobs(cached_object *object)
{
    while (object->jobs > 0)
        jobs_step();
}

int store_claim(cached_object *object, size_t slot, bool loaded, cached_chunk **chunk,
                error_report *error)
{
    const gather_array *array = object->array;
    const cached_chunk *present = object->chunks[slot];
    if (!present || !present->dirty || array->variable) {
        size_t bytes = present && present->data ? 0 : array->chunk_bytes;
        if (store_make_room(bytes, error) < 0)
            return -1;
    }
    wait_for_jobs(object);
    if (loaded)
        return read_load(object, slot, chunk, error);
    *chunk = cache_claim(object, slot);
    return *chunk ? 0 : error_no_memory(error);
}

static int write_to_cache(const transfer_plan *plan, cached_object *object, const chunk_task *task,
                          error_report *error)
{
    cached_chunk *chunk = NULL;
    if (store_claim(object, task->slot, needs_current_values(plan), &chunk, error) < 0)
        return -1;
    /* A converter may fail halfway, and then only a mask can say what was written. */
    bool whole = plan->whole_values && plan_is_whole(plan, task) && !plan->transfer->map->converter;
    int result = cache_begin_write(chunk, whole, error);
    if (result == 0) {
        result = copy_from_memory(plan, task, chunk->data, chunk, error);
        cache_end_write(chunk);
    }
    cache_unpin(chunk, true);
    return result;
}

/* Whether the tasks leave nothing of the object for a later write to add. An object at the edge
 * may yet grow, which matters only when writes are small. */
static bool finishes_object(const transfer_plan *plan, const cached_object *object,
                            const chunk_task *tasks, size_t count)
{
    const gather_array *array = plan->array;
    bool large = plan->transfer->file->element_count * array->element_size >= LARGE_WRITE;
    uint64_t missing = 1;
    for (unsigned d = 0; d < array->rank; d++) {
        uint64_t length = array->metadata->object_shape[d];
        uint64_t inside = array->axes[d].shape - object->position[d] * length;
        missing *= large ? lesser(length, inside) : length;
    }
    for (size_t i = 0; i < count; i++)
        missing -= tasks[i].element_count;
    return missing == 0 && plan->whole_values && !plan->may_repeat;
}

static bool goes_past_cache(const transfer_plan *plan, const cached_object *object,
                            const chunk_task *tasks, size_t count)
{
    const gather_array *array = plan->array;
    if (plan->transfer->map->converter || object->dirty_count > 0)
        return false;
    if (!cache_suits(array, plan->task_count))
        return true;
    if ((array->is_provisional && array->remote) || !finishes_object(plan, object, tasks, count))
        return false;
    return plan->task_count * array->chunk_bytes > cache_capacity() / 2 ||
           (array->raw && !array->remote && count * array->chunk_bytes >= DIRECT_OBJECT);
}

static void write_past_cache(write_call *call, const transfer_plan *plan, cached_object *object,
                             const chunk_task *tasks, size_t count)
{
    store_job *store = store_new(&call->stores, object, count);
    if (!store)
        return;
    store->plan = plan;
    for (size_t i = 0; i < count; i++) {
        cached_chunk *stale = object->chunks[tasks[i].slot];
        if (stale) {
            cache_pin(stale);
            cache_unpin(stale, false);
        }
        store->tasks[i] = tasks[i];
    }
    store_start(store);
}

static int draw_tasks(write_call *call, transfer_plan *plan, const chunk_task **tasks,
                      size_t *count, error_report *error)
{
    *tasks = &call->only_task;
    *count = 0;
    if (plan->array->slot_count == 1) {
        *count = plan_next_task(plan, &call->only_task);
        return 0;
    }
    for (chunk_task task; plan_next_task(plan, &task); call->tasks[(*count)++] = task)
        if (array_reserve(&call->tasks, &call->task_capacity, *count + 1, sizeof task, error) < 0)
            return -1;
    *tasks = call->tasks;
    return 0;
}

static int write_object(write_call *call, transfer_plan *plan, cached_object *object,
                        error_report *error)
{
    const chunk_task *tasks = NULL;
    size_t count = 0;
    const gather_transfer *transfer = plan->transfer;
    gather_route route =
        transfer->route ? transfer->route(transfer->route_context, object->position) : ROUTE_STORE;
    if (route == ROUTE_SKIP)
        return 0;
    if (draw_tasks(call, plan, &tasks, &count, error) < 0)
        return -1;
    object->rewritten |= object->stored_early;
    wait_for_jobs(object);
    if (route == ROUTE_STORE && goes_past_cache(plan, object, tasks, count)) {
        write_past_cache(call, plan, object, tasks, count);
        return 0;
    }
    for (size_t i = 0; i < count; i++)
        if (write_to_cache(plan, object, &tasks[i], error) < 0)
            return -1;
    if (route == ROUTE_STORE)
        store_early(object);
    return 0;
}

static int write_planned(write_call *call, transfer_plan *plan, error_report *error)
{
    uint64_t position[MAX_RANK];
    int result = 0;
    while (result == 0 && call->stores.failures == 0 && plan_next_object(plan, position)) {
        cached_object *object = cache_hold(plan->array, position);
        if (!object)
            return error_no_memory(error);
        result = write_object(call, plan, object, error);
        cache_release(object);
    }
    return result;
}

static int write_batch(gather_transfer *transfers, size_t count, transfer_plan *plans,
                       error_report *error)
{
    write_call call = {.stores.error = error};
    size_t opened = 0;
    for (size_t i = 0; i < count && call.stores.failures == 0; i++) {
        if (transfers[i].file->element_count == 0)
            continue;
        transfer_plan *plan = &plans[opened++];
        error_report cause;
        if (plan_open(plan, &transfers[i], true, &cause) < 0 ||
            write_planned(&call, plan, &cause) < 0) {
            transfers[i].failed |= call.stores.failures == 0;
            store_fail(&call.stores, &cause);
        }
    }
    store_wait(&call.stores);
    for (size_t i = 0; i < opened; i++)
        plan_close(&plans[i]);
    free(call.tasks);
    return call.stores.failures > 0 ? -1 : 0;
}

int gather_write(gather_transfer *transfers, size_t count, error_report *error)
{
    cache_enter();
    return plan_in_batches(transfers, count, write_batch, error);
}
