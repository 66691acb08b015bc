#include "storage/gather/read/read.h"

#include "common/stats.h"
#include "storage/gather/copy/copy.h"
#include "storage/gather/memory/pages.h"

#include <stdlib.h>

/* The cached chunk, if it can serve the task. Before it gives NULL, it waits until the object is
 * not being stored, so that a fetch sees every write. */
static cached_chunk *find_ready(const transfer_plan *plan, const cached_object *object,
                                const chunk_task *task)
{
    for (;; executor_step(&gather_jobs)) {
        cached_chunk *chunk = object->chunks[task->slot];
        if (chunk && chunk->loading)
            continue;
        if (chunk && !chunk->data && !object->storing)
            cache_expand(chunk);
        if (chunk && copy_needs_no_load(plan, task, chunk))
            return chunk;
        if (!object->storing)
            return NULL;
    }
}

static void read_object(read_call *call, transfer_plan *plan, cached_object *object)
{
    size_t missing = 0;
    chunk_task task;
    while (!call->failed && plan_next_task(plan, &task)) {
        cached_chunk *chunk = find_ready(plan, object, &task);
        stats_add(chunk ? STATS_CACHE_HITS : STATS_CACHE_MISSES, 1);
        error_report error;
        if (chunk) {
            read_cached(call, plan, &task, chunk);
            read_pump(call, false);
        } else if (array_reserve(&call->missing, &call->missing_capacity, missing + 1, sizeof task,
                                 &error) < 0) {
            read_fail(call, plan, &error);
        } else {
            call->missing[missing++] = task;
        }
    }
    if (missing > 0) {
        read_request(call, plan, object, call->missing, missing);
        read_pump(call, false);
    }
}

/* Whether each task fills a long stretch of the buffer. Its pages are then best cleared as they are
 * reached, and overwritten while the processor's cache still has them. */
static bool has_long_stretches(const transfer_plan *plan)
{
    const selection *file = plan->transfer->file;
    if (file->form != SELECTION_PRODUCT)
        return false;
    for (unsigned d = 1; d < file->rank; d++)
        if (plan->axes[d].slice_count > 1)
            return false;
    return file->element_count / plan->task_count * plan->transfer->map->memory_size >= MIB;
}

static void prepare_buffer(transfer_plan *plan, bool is_shared)
{
    const gather_transfer *transfer = plan->transfer;
    const selection *memory = transfer->memory;
    uint64_t room = memory ? 1 : transfer->file->element_count;
    for (unsigned d = 0; memory && d < memory->rank; d++)
        room *= memory->extent[d];
    if (room != transfer->file->element_count || (memory && memory->form != SELECTION_PRODUCT))
        return;
    /* A page that has just been cleared is in the processor's cache. */
    if (pages_prepare(transfer->buffer, room * transfer->map->memory_size, is_shared))
        plan->non_temporal = false;
}

static void read_planned(read_call *call, transfer_plan *plan)
{
    uint64_t position[MAX_RANK];
    band_layout bands;
    admission_begin(plan->transfer);
    bool has_bands = bands_plan(plan, &bands);
    prepare_buffer(plan, !has_bands && !has_long_stretches(plan));
    if (has_bands && bands_read(plan, bands))
        return;
    while (!call->failed && plan_next_object(plan, position)) {
        error_report error;
        cached_object *object = cache_hold(plan->array, position, &error);
        if (!object) {
            read_fail(call, plan, &error);
            return;
        }
        read_object(call, plan, object);
        cache_release(object);
    }
    if (!call->failed)
        read_prefetch(plan, call->window.jobs > 0);
}

static int read_batch(gather_transfer *transfers, size_t count, transfer_plan *plans,
                      error_report *error)
{
    read_call call = {.error = error};
    size_t opened = 0;
    for (size_t i = 0; i < count && !call.failed; i++) {
        if (transfers[i].file->element_count == 0)
            continue;
        transfer_plan *plan = &plans[opened++];
        if (plan_open(plan, &transfers[i], false, error) < 0)
            call.failed = transfers[i].failed = true;
        else
            read_planned(&call, plan);
    }
    read_pump(&call, true);
    for (size_t i = 0; i < opened; i++)
        plan_close(&plans[i]);
    free(call.missing);
    return call.failed ? -1 : 0;
}

int read_transfers(gather_transfer *transfers, size_t count, error_report *error)
{
    if (count == 1 && read_row(transfers))
        return 0;
    return plan_in_batches(transfers, count, read_batch, error);
}

cached_chunk *read_load(cached_object *object, size_t slot, error_report *error)
{
    cached_chunk *chunk = cache_claim(object, slot, error);
    if (!chunk || chunk->valid)
        return chunk;
    read_call call = {.error = error};
    read_request(&call, NULL, object, &(chunk_task){.slot = slot}, 1);
    read_pump(&call, true);
    /* An absent chunk has given its bytes back, and claiming it again fills them. */
    cached_chunk *loaded = call.failed ? NULL : cache_claim(object, slot, error);
    cache_unpin(chunk, true);
    return loaded;
}
