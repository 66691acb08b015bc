/* Loads chunks before they are asked for. A guess may be wrong or fail, and then costs only time:
 * a read that wants the chunk asks for it again, and gets the error. */
#include "common/runtime.h"
#include "storage/gather/read/read.h"

enum {
    STEPS_BEFORE_GUESSING = 2,
    REMOTE_CHUNKS = 32,
    WORTH_A_WORKER = 16 << 10, /* decoded bytes */
    CACHE_SHARE = 4,           /* sequential prefetching takes at most a quarter of the cache */
    LEAST_MISSES = 6,          /* before random prefetching starts */
    MISSED_SHARE = 16,         /* and it waits for one miss for so many chunks of the array */
};

static void finish(executor_job *job)
{
    fetch_job *fetch = CONTAINER_OF(job, fetch_job, job);
    fetch_note_outcome(fetch);
    if (fetch->kind == FETCH_INDEX && fetch->request.status == KV_OK) {
        cache_keep_index(fetch->object, fetch->index);
        fetch->index = NULL;
    }
    for (size_t i = 0; i < fetch->count; i++) {
        fetch_end_load(fetch, &fetch->tasks[i]);
        cache_unpin(fetch->tasks[i].chunk, true);
    }
    fetch_free(fetch);
}

static void start(fetch_job *fetch, fetch_kind kind)
{
    fetch->kind = kind;
    fetch->job.finish = finish;
    fetch->job.bytes = fetch->object->array->chunk_bytes;
    fetch_start(fetch);
}

static void load_chunk(cached_object *object, size_t slot, bool evict_after_read)
{
    fetch_job *fetch = fetch_new(object, &(chunk_task){.slot = slot}, 1);
    if (!fetch)
        return;
    chunk_task *task = fetch->tasks;
    if (object->index) {
        task->stored = object->index->entries[slot];
        fetch->located = true;
        fetch->request.version = object->index->version;
        fetch->request.offset = task->stored.offset;
        fetch->request.limit = task->stored.size;
    }
    bool wanted = task->stored.offset != SHARD_ABSENT &&
                  cache_make_room(object->array->chunk_bytes + object->array->heap_bytes);
    task->chunk = wanted ? cache_claim(object, slot, &fetch->request.error) : NULL;
    if (!task->chunk) {
        fetch_free(fetch);
        return;
    }
    task->chunk->loading = true;
    task->chunk->evict_after_read = evict_after_read;
    start(fetch, fetch->located ? FETCH_CHUNKS : FETCH_OBJECT);
}

/* False when the chunk should be asked for again later. */
static bool ask_for(gather_array *array, const uint64_t *chunk_position, bool evict_after_read)
{
    uint64_t position[MAX_RANK];
    size_t slot = array_locate(array, chunk_position, position);
    cached_object *object = cache_hold(array, position, ERROR_IGNORED);
    if (!object)
        return false;
    bool wanted = !object->chunks[slot] && object->dirty_count == 0;
    /* prefetch_random may name a chunk that a job of the current read is about to claim. */
    bool later =
        (array->metadata->shard && !object->index) || (!evict_after_read && object->jobs > 0);
    if (wanted && !later) {
        load_chunk(object, slot, evict_after_read);
    } else if (wanted && object->jobs == 0) {
        fetch_job *fetch = fetch_new(object, NULL, 0);
        if (fetch)
            start(fetch, FETCH_INDEX);
    }
    cache_release(object);
    return !wanted || !later;
}

/* Asks for the chunks at one position along the pattern's axis. */
static bool ask_for_layer(gather_array *array, uint64_t layer)
{
    uint64_t first[MAX_RANK];
    uint64_t end[MAX_RANK];
    uint64_t position[MAX_RANK];
    for (unsigned d = 0; d < array->rank; d++) {
        bool along = d == array->pattern.axis;
        position[d] = first[d] = along ? layer : array->axes[d].read_first;
        end[d] = first[d] + (along ? 1 : array->axes[d].read_count);
    }
    bool asked = true;
    do
        asked &= ask_for(array, position, true);
    while (box_advance(array->rank, first, end, position));
    return asked;
}

/* Compares the chunks that a read touches with the last read's. True when they have moved on. */
static bool update_pattern(const transfer_plan *plan)
{
    gather_array *array = plan->array;
    unsigned moved = 0;
    unsigned axis = 0;
    bool forward = true;
    bool dense = true;
    for (unsigned d = 0; d < array->rank; d++) {
        array_axis *last = &array->axes[d];
        uint64_t first = plan->axes[d].slices[0].chunk;
        uint64_t count = plan->axes[d].slice_count;
        dense &= plan->axes[d].slices[count - 1].chunk == first + count - 1;
        if (first != last->read_first || count != last->read_count) {
            uint64_t last_end = last->read_first + last->read_count;
            forward &= last->read_count > 0 && first >= last->read_first && first <= last_end &&
                       first + count >= last_end;
            moved++;
            axis = d;
        }
        last->read_first = first;
        last->read_count = count;
    }
    if (moved == 0)
        return false;
    read_pattern *pattern = &array->pattern;
    bool stepped = moved == 1 && forward && dense;
    if (!stepped || axis != pattern->axis)
        *pattern = (read_pattern){
            .axis = axis, .misses = pattern->misses, .next_random = pattern->next_random};
    pattern->streak += stepped;
    return true;
}

static void prefetch_sequential(const transfer_plan *plan)
{
    gather_array *array = plan->array;
    read_pattern *pattern = &array->pattern;
    const array_axis *axis = &array->axes[pattern->axis];
    uint64_t layer_chunks = plan->task_count / axis->read_count;
    uint64_t chunks = array->capabilities.has_latency
                          ? lesser(REMOTE_CHUNKS, UINT64_C(1) << lesser(pattern->streak, 8))
                          : 2 * (runtime_threads() - 1);
    uint64_t fitting =
        cache_capacity() / CACHE_SHARE / (array->chunk_bytes + array->heap_bytes) / layer_chunks;
    uint64_t next = axis->read_first + axis->read_count;
    uint64_t layers = chunks ? greater(divide_up(chunks, layer_chunks), axis->read_count) : 0;
    uint64_t end = lesser(next + lesser(layers, fitting), divide_up(axis->shape, axis->chunk));
    executor_poll(&gather_jobs);
    for (pattern->prefetched = greater(pattern->prefetched, next); pattern->prefetched < end;
         pattern->prefetched++)
        if (!ask_for_layer(array, pattern->prefetched))
            break;
}

/* A program that keeps missing here and there in an array that fits the cache will come to want all
 * of it. So while it waits for one chunk, each idle worker loads another. The benchmark's `windows`
 * row takes nearly twice as long without this, on two cores. */
static void prefetch_random(const transfer_plan *plan)
{
    gather_array *array = plan->array;
    read_pattern *pattern = &array->pattern;
    uint64_t grid[MAX_RANK];
    uint64_t total = 1;
    for (unsigned d = 0; d < array->rank; d++) {
        grid[d] = divide_up(array->axes[d].shape, array->axes[d].chunk);
        total = saturating_product(total, grid[d]);
    }
    if (!cache_suits(array, total) ||
        ++pattern->misses < greater(LEAST_MISSES, total / MISSED_SHARE))
        return;
    for (size_t most = 2 * runtime_threads() - 1;
         pattern->next_random < total && array->jobs < most; pattern->next_random++) {
        uint64_t position[MAX_RANK];
        uint64_t rest = pattern->next_random;
        for (unsigned d = array->rank; d-- > 0; rest /= grid[d])
            position[d] = rest % grid[d];
        if (!ask_for(array, position, false))
            break;
    }
}

static bool may_pay(const transfer_plan *plan)
{
    const gather_array *array = plan->array;
    if (admission_is_shuffled(array))
        return false;
    /* The operating system reads ahead in an uncompressed local file. */
    if (!array->capabilities.has_latency)
        return !array->raw && array->chunk_bytes >= WORTH_A_WORKER;
    uint64_t wanted = plan->transfer->file->element_count / plan->task_count;
    return !array->raw || array->chunk_bytes <= 2 * MIB || wanted >= array->chunk_elements / 2;
}

void read_prefetch(const transfer_plan *plan, bool missed)
{
    if (plan->transfer->file->form != SELECTION_PRODUCT || !may_pay(plan) || !update_pattern(plan))
        return;
    if (plan->array->pattern.streak >= STEPS_BEFORE_GUESSING)
        prefetch_sequential(plan);
    else if (missed && !plan->array->capabilities.has_latency)
        prefetch_random(plan);
}
