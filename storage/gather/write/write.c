/* A write goes through the cache, where parts of a chunk can meet, unless it is too large for that
 * or there is nothing to gain: then jobs store it from the caller's buffer before the call ends. */
#include "common/runtime.h"
#include "storage/gather/cache/fields.h"
#include "storage/gather/cache/log.h"
#include "storage/gather/copy/copy.h"
#include "storage/gather/profile/profile.h"
#include "storage/gather/write/write_back.h"

#include <stdlib.h>

enum {
    LARGE_WRITE = 32 << 20, /* bytes */
    /* From these sizes an uncompressed write is not worth caching: the first where a worker could
     * store it while the program goes on, and the second where there is none. */
    DIRECT_WRITE = 4 << 20,
    DIRECT_ALONE = 256 << 10,
    SMALL_CHUNK = 64 << 10, /* bytes; up to here a log saves too little */
    SHORT_LOG = 32,         /* a share of the chunk, which is cheap to copy a second time */
};

typedef struct write_call {
    write_group group;
    chunk_task *tasks;
    size_t task_capacity;
    chunk_task only_task;
} write_call;

/* A chunk's first few writes are logged. So are later ones, while other chunks' writes take up much
 * of the cache: a log that fills it stores many writes at the cost of one. */
static bool is_worth_logging(const transfer_plan *plan, const cached_object *object,
                             const chunk_task *task)
{
    const gather_array *array = plan->array;
    const cached_chunk *chunk = object->chunks[task->slot];
    if (array->chunk_bytes <= SMALL_CHUNK || !plan->whole_values ||
        plan->transfer->map->converter || (chunk && (chunk->data || chunk->complete)))
        return false;
    bool is_crowded = cache_waiting_bytes() + array->chunk_bytes > cache_capacity() / 2 ||
                      !cache_suits(array, 2 * plan->task_count);
    return (chunk ? chunk->log.size : 0) + task->element_count * array->element_size <
           array->chunk_bytes / (is_crowded ? 2 : SHORT_LOG);
}

typedef struct log_writer {
    copier copy;
    cached_chunk *chunk;
} log_writer;

static int log_span(void *context, const element_span *span)
{
    log_writer *writer = context;
    if (!(writer->copy.elements = log_add(writer->chunk, span, writer->copy.error)))
        return -1;
    element_span packed = {.count = span->count, .chunk.step = 1, .memory = span->memory};
    return copier_visit(&writer->copy, &packed);
}

static int write_to_log(const transfer_plan *plan, cached_object *object, const chunk_task *task,
                        error_report *error)
{
    cached_write write = {.compact_bytes = task->element_count * plan->array->element_size};
    if (cached_write_begin(&write, object, task->slot, error) < 0)
        return -1;
    log_writer writer = {{.plan = plan, .error = error}, write.chunk};
    int status = copier_finish(&writer.copy, plan_walk(plan, task, log_span, &writer));
    return cached_write_end(&write, status, error);
}

static int write_to_cache(const transfer_plan *plan, cached_object *object, const chunk_task *task,
                          error_report *error)
{
    if (is_worth_logging(plan, object, task))
        return write_to_log(plan, object, task, error);
    const element_converter *converter = plan->transfer->map->converter;
    /* A converter may fail halfway, and then only a mask can say what was written. */
    cached_write write = {.is_whole = plan->whole_values && plan_is_whole(plan, task) && !converter,
                          .needs_values = converter && converter->partial && plan->array->variable};
    if (cached_write_begin(&write, object, task->slot, error) < 0)
        return -1;
    bool sets_fields = converter && converter->fields && write.chunk->mask;
    int status = sets_fields && fields_begin(write.chunk, error) < 0
                     ? -1
                     : copy_from_memory(plan, task, write.chunk->data, write.chunk, error);
    return cached_write_end(&write, status, error);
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
        return plan->transfer->file->element_count * array->element_size > cache_capacity() / 2 ||
               !is_worth_logging(plan, object, tasks);
    if (array_is_dear_to_move(array) || !finishes_object(plan, object, tasks, count))
        return false;
    uint64_t bytes = plan->task_count * array->chunk_bytes;
    uint64_t least = runtime_threads() > 1 ? DIRECT_WRITE : DIRECT_ALONE;
    return bytes > cache_capacity() / 2 ||
           (array->raw && !array->capabilities.has_latency && bytes >= least);
}

static int write_past_cache(write_call *call, const transfer_plan *plan, cached_object *object,
                            const chunk_task *tasks, size_t count, error_report *error)
{
    write_job *job = write_job_new(&call->group, object, count, error);
    if (!job)
        return -1;
    job->plan = plan;
    for (size_t i = 0; i < count; i++) {
        cached_chunk *stale = object->chunks[tasks[i].slot];
        if (stale) {
            cache_pin(stale);
            cache_unpin(stale, false);
        }
        job->tasks[i] = tasks[i];
    }
    write_job_start(job);
    return 0;
}

static int collect_tasks(write_call *call, transfer_plan *plan, const chunk_task **tasks,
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
    if (collect_tasks(call, plan, &tasks, &count, error) < 0)
        return -1;
    object->rewritten |= object->stored_early;
    cache_drain_object(object);
    if (route == ROUTE_STORE && goes_past_cache(plan, object, tasks, count))
        return write_past_cache(call, plan, object, tasks, count, error);
    for (size_t i = 0; i < count; i++)
        if (write_to_cache(plan, object, &tasks[i], error) < 0)
            return -1;
    if (route == ROUTE_STORE)
        write_back_early(object);
    return 0;
}

static int write_planned(write_call *call, transfer_plan *plan, error_report *error)
{
    uint64_t position[MAX_RANK];
    while (!call->group.should_stop && plan_next_object(plan, position)) {
        cached_object *object = cache_hold(plan->array, position, error);
        if (!object)
            return -1;
        int status = write_object(call, plan, object, error);
        cache_release(object);
        if (status < 0)
            return -1;
    }
    return 0;
}

static int write_batch(gather_transfer *transfers, size_t count, transfer_plan *plans,
                       error_report *error)
{
    write_call call = {.group.error = error};
    size_t opened = 0;
    for (size_t i = 0; i < count && !call.group.should_stop; i++) {
        if (transfers[i].file->element_count == 0)
            continue;
        transfer_plan *plan = &plans[opened++];
        error_report cause;
        if (plan_open(plan, &transfers[i], true, &cause) < 0 ||
            write_planned(&call, plan, &cause) < 0) {
            transfers[i].failed |= call.group.failures == 0;
            write_group_fail(&call.group, &cause);
            call.group.should_stop = true;
        }
    }
    int status = write_group_wait(&call.group);
    if (call.group.failures > 1 && !call.group.should_stop)
        error_prepend(error, "writes to %zu damaged chunks were not stored", call.group.failures);
    for (size_t i = 0; i < opened; i++)
        plan_close(&plans[i]);
    free(call.tasks);
    return status;
}

int gather_write(gather_transfer *transfers, size_t count, error_report *error)
{
    cache_enter();
    uint64_t start = profile_start(transfers, count);
    int status = plan_in_batches(transfers, count, write_batch, error);
    if (start)
        profile_end_transfers(transfers, count, true, start);
    return status;
}
