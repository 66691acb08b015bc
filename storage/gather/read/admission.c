/* Which chunks a read leaves in the cache. One that had to be decoded for a part of it is kept at
 * once. One that can be read more cheaply without the cache is kept when doing without has wasted
 * as much as loading it would cost.
 *
 * Neither pays for shuffled reads of more than the cache holds, since a chunk is evicted before it
 * is wanted again. A ghost cache, which holds only names, shows when that is so. A jump to a chunk
 * that it lacks adds to the array's debt, a hit pays a little back, and a scan cancels it. */
#include "storage/gather/read/read.h"

enum {
    REMEMBERED = 4096,
    SMALL_CHUNK = 32 << 10,   /* bytes */
    LOCAL_REQUEST = 64 << 10, /* the cost of one request */
    REMOTE_REQUEST = 2 << 20,
    JUMP_DEBT = 64, /* in hits; one jump is allowed, since a scan may start anywhere */
    MOST_DEBT = 3 * JUMP_DEBT,
    SCAN_STREAK = 8,
};

/* Chunks that reads have missed. A hash collision forgets one, which costs only time. */
static struct missed_chunk {
    uint64_t identity;
    uint64_t waste;
    uint64_t entered; /* `ghost_bytes` just after it was added, or 0 */
} missed[REMEMBERED];

/* All that was ever added to the ghost cache. It holds the last cache_capacity() of them. */
static uint64_t ghost_bytes;

static struct missed_chunk *recall(const gather_array *array, const uint64_t *position, size_t slot)
{
    uint64_t parts[] = {hash_bytes(position, array->rank * sizeof *position), array->serial, slot};
    uint64_t identity = hash_bytes(parts, sizeof parts);
    struct missed_chunk *record = &missed[identity % REMEMBERED];
    if (record->identity != identity)
        *record = (struct missed_chunk){.identity = identity};
    return record;
}

/* Gives the offset of the first element and, of a hyperslab, how far the last lies beyond it. */
static uint64_t find_start(const selection *file, bool *is_listed, uint64_t *length)
{
    *is_listed = file->form != SELECTION_PRODUCT;
    *length = 0;
    if (*is_listed)
        return file->form == SELECTION_POINTS ? file->points[0] : file->runs[0].offset;
    uint64_t first = 0;
    for (unsigned d = 0; d < file->rank; d++) {
        const selection_axis *axis = &file->axes[d];
        *is_listed |= axis->index != NULL;
        first = first * file->extent[d] + (axis->index ? axis->index[0] : axis->start);
        *length = *length * file->extent[d] + (axis->count - 1) * axis->stride + axis->block;
    }
    *length = *is_listed ? 0 : *length;
    return first;
}

static bool is_read_in_part(const gather_array *array)
{
    return array->rank > 0 && (array->raw || pick_is_possible(array));
}

void admission_begin(const gather_transfer *transfer)
{
    gather_array *array = transfer->array;
    read_order *order = &array->order;
    if (!is_read_in_part(array))
        return;
    uint64_t layer = array->axes[0].chunk;
    for (unsigned d = 1; d < array->rank; d++)
        layer = saturating_product(layer, array->axes[d].shape);
    uint64_t length = 0;
    uint64_t first = find_start(transfer->file, &order->is_listed, &length);
    bool is_backward = first < order->first;
    uint64_t step = is_backward ? order->first - first : first - order->first;
    bool follows = is_backward == order->is_backward && (step <= length || step - length <= layer);
    order->streak = follows ? (unsigned)lesser(order->streak + 1, SCAN_STREAK) : 0;
    if (order->streak == SCAN_STREAK)
        order->debt = 0;
    order->first = first;
    order->is_backward = is_backward;
    order->is_weighed = false;
}

bool admission_is_shuffled(const gather_array *array)
{
    return array->order.debt > JUMP_DEBT;
}

static bool fits_cache(const gather_array *array)
{
    uint64_t chunks = 1;
    for (unsigned d = 0; d < array->rank; d++)
        chunks = saturating_product(chunks, divide_up(array->axes[d].shape, array->axes[d].chunk));
    return cache_suits(array, chunks);
}

/* The chunks of one hyperslab are one jump or one hit between them. An array that fits the cache
 * jumps only to a chunk that other arrays have pushed out. */
static void visit_ghost(gather_array *array, struct missed_chunk *record)
{
    read_order *order = &array->order;
    bool is_held = record->entered > 0 && ghost_bytes - record->entered < cache_capacity();
    bool counts = order->is_listed || !order->is_weighed;
    order->is_weighed = true;
    if (is_held) {
        if (counts)
            admission_note_hit(array);
        return;
    }
    bool follows = order->streak >= (order->is_listed ? SCAN_STREAK : 1);
    if (counts && !follows && (record->entered > 0 || !fits_cache(array)))
        order->debt = (unsigned)lesser(order->debt + JUMP_DEBT, MOST_DEBT);
    record->entered = ghost_bytes += array->chunk_bytes + array->heap_bytes;
    record->waste = 0;
}

void admission_pass(const gather_transfer *transfer, const uint64_t *position)
{
    admission_begin(transfer);
    visit_ghost(transfer->array, recall(transfer->array, position, 0));
}

/* On disk, a chunk at the array's edge counts as read whole once all that it holds is. */
static bool takes_all(const transfer_plan *plan, const uint64_t *position, const chunk_task *task)
{
    const gather_array *array = plan->array;
    if (array->capabilities.has_latency || plan->may_repeat || plan->task_count == 1 ||
        task->element_count == array->chunk_elements)
        return plan_is_whole(plan, task);
    uint64_t shape[MAX_RANK];
    uint64_t kept[MAX_RANK];
    for (unsigned d = 0; d < array->rank; d++)
        shape[d] = array->axes[d].shape;
    return task->element_count == array_clip_chunk(array, position, task->slot, shape, kept);
}

bool admission_wanted(const transfer_plan *plan, const uint64_t *position, const chunk_task *task)
{
    gather_array *array = plan->array;
    struct missed_chunk *record = recall(array, position, task->slot);
    if (is_read_in_part(array) && (array->order.is_listed || cache_suits(array, plan->task_count)))
        visit_ghost(array, record);
    if (admission_is_shuffled(array) || !cache_suits(array, plan->task_count))
        return false;
    uint64_t cheap = array->capabilities.has_latency ? REMOTE_REQUEST : SMALL_CHUNK;
    uint64_t bytes = array->chunk_bytes * plan->task_count;
    bool is_whole = takes_all(plan, position, task);
    if (is_whole ? bytes <= cheap : !array->raw)
        return true;
    if (!is_whole && array->chunk_bytes <= cheap &&
        (array->capabilities.has_latency || bytes <= MIB))
        return true;
    return record->waste >= array->chunk_bytes;
}

void admission_note(const gather_array *array, const uint64_t *position, size_t slot,
                    uint64_t waste)
{
    if (admission_is_shuffled(array))
        return;
    recall(array, position, slot)->waste +=
        waste + (array->capabilities.has_latency ? REMOTE_REQUEST : LOCAL_REQUEST);
}
